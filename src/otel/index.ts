import {
  context,
  isSpanContextValid,
  propagation,
  SpanKind,
  SpanStatusCode,
  trace,
  type Attributes,
  type Context,
  type TracerProvider,
} from '@opentelemetry/api';
import { Observable, tap } from 'rxjs';
import type { Interceptor, McpRequest } from '../client/options.js';
import { badOption, checkOptions, hasMethods } from '../protocol/check-options.js';
import { McpError } from '../protocol/errors.js';
import { fieldsOf, isObject, messageOf } from '../support/objects.js';

export interface TracingOptions {
  /** Default: the global one. */
  tracerProvider?: TracerProvider;
}

/** The keys of `_meta` that MCP reserves for trace context. */
const CONTEXT_KEYS = ['traceparent', 'tracestate', 'baggage'];

/** An interceptor that records a span for each request, and passes its context to the server in `_meta`. */
export function tracing(options: TracingOptions = {}): Interceptor {
  if (isObject(options) && 'method' in options) throw badOption('interceptors', '[tracing()], not [tracing]');
  checkOptions(options, { tracerProvider: hasMethods('an OpenTelemetry TracerProvider', 'getTracer') });
  const provider = options.tracerProvider ?? trace;

  return (request, next) =>
    new Observable((subscriber) => {
      const { name, attributes } = describeRequest(request);
      const { meta } = request.options;
      // A caller that passes on a trace context by hand has named the parent.
      const parent = propagation.extract(context.active(), { ...(request.params?._meta as object), ...meta });
      const span = provider.getTracer('rx-mcp').startSpan(name, { kind: SpanKind.CLIENT, attributes }, parent);
      const active = trace.setSpan(parent, span);

      let ended = false;
      function end(failure?: Attributes, message?: string): void {
        if (ended) return;
        ended = true;
        if (failure) span.setAttributes(failure).setStatus({ code: SpanStatusCode.ERROR, message });
        span.end();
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

const RESOURCE_METHODS = ['resources/read', 'resources/subscribe', 'resources/unsubscribe'];

/** Arguments and results are left out: they may hold anything. */
function describeRequest({ method, params, server }: McpRequest): { name: string; attributes: Attributes } {
  const attributes: Attributes = { 'mcp.method.name': method, 'rx_mcp.server': server, ...describeServer(server) };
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

function withoutCredentials(uri: string): string {
  return uri.replace(/[?#].*/s, '').replace(/^([^/]*\/\/)[^/]*@/, '$1');
}
