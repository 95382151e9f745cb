import {
  context,
  isSpanContextValid,
  metrics,
  propagation,
  SpanKind,
  SpanStatusCode,
  trace,
  type Attributes,
  type Context,
  type Histogram,
  type Meter,
  type MeterProvider,
  type TracerProvider,
} from '@opentelemetry/api';
import { Observable, tap } from 'rxjs';
import type { Interceptor, McpRequest } from '../client/options.js';
import { badOption, checkOptions, hasMethods } from '../protocol/check-options.js';
import { McpError } from '../protocol/errors.js';
import { fieldsOf, isObject, messageOf, remembered } from '../support/objects.js';
import { withoutCredentials } from '../support/secrets.js';

export interface TracingOptions {
  /** Default: the global one. */
  tracerProvider?: TracerProvider;
  /** Default: the global one. */
  meterProvider?: MeterProvider;
}

/** The keys of `_meta` that MCP reserves for trace context. */
const CONTEXT_KEYS = ['traceparent', 'tracestate', 'baggage'];

/** An interceptor that records a span and the duration of each request, and passes its context to the server in `_meta`. */
export function tracing(options: TracingOptions = {}): Interceptor {
  if (isObject(options) && 'method' in options) throw badOption('interceptors', '[tracing()], not [tracing]');
  checkOptions(options, {
    tracerProvider: hasMethods('an OpenTelemetry TracerProvider', 'getTracer'),
    meterProvider: hasMethods('an OpenTelemetry MeterProvider', 'getMeter'),
  });
  const { tracerProvider: provider = trace, meterProvider = metrics } = options;

  return (request, next) =>
    new Observable((subscriber) => {
      const { name, attributes } = describeRequest(request);
      const { meta } = request.options;
      // A caller that passes on a trace context by hand has named the parent.
      const parent = propagation.extract(context.active(), { ...(request.params?._meta as object), ...meta });
      const span = provider.getTracer('rx-mcp').startSpan(name, { kind: SpanKind.CLIENT, attributes }, parent);
      const active = trace.setSpan(parent, span);

      const startedAt = performance.now();
      let ended = false;
      function end(failure?: Attributes, message?: string): void {
        if (ended) return;
        ended = true;
        if (failure) span.setAttributes(failure).setStatus({ code: SpanStatusCode.ERROR, message });
        span.end();
        // Each URI would be a time series of its own.
        const { 'mcp.resource.uri': uri, ...dimensions } = { ...attributes, ...failure } as Attributes;
        durationIn(meterProvider).record((performance.now() - startedAt) / 1000, dimensions, active);
      }

      const carried = carrierOf(active);
      const traced = carried ? { ...request, options: { ...request.options, meta: { ...meta, ...carried } } } : request;
      const outcome = tap({
        next: (result) => end(fieldsOf(result).isError === true ? { 'error.type': 'tool_error' } : undefined),
        error: (error: unknown) => end(describeFailure(error), messageOf(error)),
        finalize: () => end({ 'error.type': 'cancelled' }),
      });
      return context.with(active, () => next(traced).pipe(outcome).subscribe(subscriber));
    });
}

/** MCP wants the W3C format, whichever propagator the application has registered, if any. */
function carrierOf(active: Context): Record<string, string> | undefined {
  const carrier: Record<string, string> = {};
  propagation.inject(active, carrier);
  const span = trace.getSpanContext(active);
  if (span && isSpanContextValid(span)) {
    carrier.traceparent ??= `00-${span.traceId}-${span.spanId}-${span.traceFlags.toString(16).padStart(2, '0')}`;
    carrier.tracestate ??= span.traceState?.serialize() ?? '';
  }
  const entries = Object.entries(carrier).filter(([key, value]) => value && CONTEXT_KEYS.includes(key));
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

// Names and values from the OpenTelemetry semantic conventions for MCP.

const BUCKETS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300];
const histograms = new WeakMap<Meter, Histogram>();

/** It is looked up each time, since the global provider may be registered after `tracing()`. */
function durationIn(provider: MeterProvider): Histogram {
  const meter = provider.getMeter('rx-mcp');
  return remembered(histograms, meter, () =>
    meter.createHistogram('mcp.client.operation.duration', {
      description: 'How long an MCP request took, as the client saw it.',
      unit: 's',
      advice: { explicitBucketBoundaries: BUCKETS },
    }),
  );
}

const RESOURCE_METHODS = ['resources/read', 'resources/subscribe', 'resources/unsubscribe'];

/** Arguments and results are left out: they may hold anything. */
function describeRequest({ method, params, server, address }: McpRequest): { name: string; attributes: Attributes } {
  const attributes: Attributes = { 'mcp.method.name': method, 'rx_mcp.server': server, ...describeServer(address) };
  const target = typeof params?.name === 'string' ? params.name : undefined;
  if (method === 'tools/call') {
    Object.assign(attributes, { 'gen_ai.operation.name': 'execute_tool', 'gen_ai.tool.name': target });
  } else if (method === 'prompts/get') {
    attributes['gen_ai.prompt.name'] = target;
  } else {
    if (RESOURCE_METHODS.includes(method)) attributes['mcp.resource.uri'] = withoutCredentials(String(params?.uri));
    return { name: method, attributes };
  }
  return { name: target ? `${method} ${target}` : method, attributes };
}

function describeFailure(error: unknown): Attributes {
  if (!(error instanceof McpError)) {
    return { 'error.type': isObject(error) && typeof error.name === 'string' ? error.name : '_OTHER' };
  }
  const { code, status = 0, kind } = error;
  if (code !== undefined) return { 'error.type': String(code), 'rpc.status_code': String(code) };
  return { 'error.type': status >= 400 ? String(status) : kind };
}

/** A transport of the user's has a label too, so one that is no URL does not prove stdio. */
function describeServer(label: string): Attributes {
  if (!/^https?:\/\//.test(label) || !URL.canParse(label)) return {};
  const { hostname, port, protocol } = new URL(label);
  return {
    'network.transport': 'tcp',
    'network.protocol.name': 'http',
    'server.address': hostname.replace(/^\[|\]$/g, ''),
    'server.port': Number(port || (protocol === 'https:' ? 443 : 80)),
  };
}
