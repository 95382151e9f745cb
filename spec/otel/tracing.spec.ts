import { context, propagation, ROOT_CONTEXT, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { filter, firstValueFrom } from 'rxjs';
import { McpAsyncClient } from 'rx-mcp';
import { McpHub } from 'rx-mcp/hub';
import { tracing } from 'rx-mcp/otel';
import { startEverything } from '../support/everything.js';
import { fake } from '../support/harness.js';

const LAB = { command: process.execPath, args: ['spec/frameworks/fixtures/lab.mjs'] };
const exporter = new InMemorySpanExporter();
const tracerProvider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
const interceptors = [tracing({ tracerProvider })];
const spansNamed = (name) => exporter.getFinishedSpans().filter((span) => span.name === name);
const metaOf = async (source, name = 'meta', options = {}) =>
  JSON.parse((await firstValueFrom(source.callTool({ name }, options))).content[0].text);
const opened = [];
const open = (source) => {
  opened.push(source);
  return source;
};
const lab = open(new McpAsyncClient(LAB, { interceptors }));

/** Runs `work` in a trace of its own. */
const inTrace = (work) =>
  tracerProvider
    .getTracer('spec')
    .startActiveSpan('step', async (span) => ({ ...span.spanContext(), value: await work() }));

beforeAll(() => context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable()));
beforeEach(() => exporter.reset());
afterEach(() => {
  propagation.disable();
  trace.disable();
});
afterAll(() => Promise.all(opened.map((source) => firstValueFrom(source.closeGracefully()))));

test('a call is a client span under the active one, and the server gets its context', async () => {
  const { traceId, spanId, value } = await inTrace(() => metaOf(lab, 'meta', { meta: { tenant: 'a' } }));
  const [span] = spansNamed('tools/call meta');
  expect(span).toMatchObject({
    kind: SpanKind.CLIENT,
    status: { code: SpanStatusCode.UNSET },
    parentSpanContext: { spanId },
  });
  expect(span.attributes).toEqual({
    'mcp.method.name': 'tools/call',
    'gen_ai.operation.name': 'execute_tool',
    'gen_ai.tool.name': 'meta',
    'rx_mcp.server': process.execPath,
  });
  expect(value).toMatchObject({ tenant: 'a', traceparent: `00-${traceId}-${span.spanContext().spanId}-01` });
});

test.each([
  ['a client that has yet to connect', () => new McpAsyncClient(LAB, { interceptors }), 'meta'],
  [
    'the queue of a hub',
    () => new McpHub({ mcpServers: { lab: LAB } }, { interceptors, maxConcurrency: 1 }),
    'lab__meta',
  ],
])('calls that wait together for %s each stay in their own trace', async (_what, create, name) => {
  const source = open(create());
  const calls = await Promise.all([1, 2, 3].map(() => inTrace(() => metaOf(source, name))));
  expect(calls.map(({ value }) => value.traceparent.split('-')[1])).toEqual(calls.map(({ traceId }) => traceId));
});

test('a request that is made from the result of another has the same parent', async () => {
  const { spanId } = await inTrace(
    () => new Promise((resolve) => lab.callTool({ name: 'pid' }).subscribe(() => resolve(metaOf(lab)))),
  );
  expect(spansNamed('tools/call meta')[0].parentSpanContext.spanId).toBe(spanId);
});

test('each way to fail ends the span with its error.type', async () => {
  const failure = async (request$, name) => {
    await firstValueFrom(request$).catch(() => {});
    const { attributes, status } = spansNamed(name).at(-1);
    expect(status.code).toBe(SpanStatusCode.ERROR);
    return [attributes['error.type'], attributes['rpc.status_code']];
  };
  const wait = (options) => failure(lab.callTool({ name: 'wait' }, options), 'tools/call wait');
  expect(await failure(lab.callTool({ name: 'fail' }), 'tools/call fail')).toEqual(['tool_error', undefined]);
  expect(await failure(lab.request('no/such'), 'no/such')).toEqual(['-32601', '-32601']);
  expect(await wait({ timeout: 20 })).toEqual(['timeout', undefined]);
  const controller = new AbortController();
  const sent = firstValueFrom(lab.traffic$.pipe(filter(({ message }) => message.params?.name === 'wait')));
  void sent.then(() => controller.abort());
  expect(await wait({ signal: controller.signal })).toEqual(['cancelled', undefined]);
});

test('spans of an HTTP server have its address, and no credential or argument', async () => {
  const server = await startEverything('http');
  const client = new McpAsyncClient({ url: `${server.url}?key=hunter2` }, { interceptors });
  try {
    await firstValueFrom(client.getPrompt({ name: 'args-prompt', arguments: { city: 'hunter2' } }));
    await firstValueFrom(client.readResource({ uri: 'db://me:hunter2@host/table?token=hunter2' })).catch(() => {});
  } finally {
    await firstValueFrom(client.closeGracefully());
    await server.stop();
  }
  expect(spansNamed('prompts/get args-prompt')[0].attributes).toMatchObject({
    'gen_ai.prompt.name': 'args-prompt',
    'network.transport': 'tcp',
    'server.address': '127.0.0.1',
    'server.port': server.port,
  });
  expect(spansNamed('resources/read')[0].attributes['mcp.resource.uri']).toBe('db://host/table');
  expect(JSON.stringify(exporter.getFinishedSpans().map(({ attributes }) => attributes))).not.toContain('hunter2');
});

test('a propagator adds the keys that MCP reserves, and reads a parent that the caller names', async () => {
  const remote = { traceId: 'a'.repeat(32), spanId: 'b'.repeat(16), traceFlags: 1 };
  propagation.setGlobalPropagator({
    inject: (_context, carrier) => Object.assign(carrier, { baggage: 'user=a', 'x-b3-traceid': '1' }),
    extract: (active, carrier) => (carrier.traceparent ? trace.setSpanContext(ROOT_CONTEXT, remote) : active),
    fields: () => [],
  });
  const meta = await metaOf(lab, 'meta', { meta: { traceparent: `00-${remote.traceId}-${remote.spanId}-01` } });
  expect(meta).toMatchObject({ baggage: 'user=a', traceparent: expect.stringContaining(remote.traceId) });
  expect(meta).not.toHaveProperty('x-b3-traceid');
  expect(spansNamed('tools/call meta')[0].parentSpanContext).toMatchObject(remote);
});

test('nothing is sent until an SDK is registered, which may happen later', async () => {
  const client = open(new McpAsyncClient(LAB, { interceptors: [tracing()] }));
  expect(await metaOf(client)).not.toHaveProperty('traceparent');
  trace.setGlobalTracerProvider(tracerProvider);
  expect(await metaOf(client)).toHaveProperty('traceparent');
});

test('the factory given in place of an interceptor is refused', async () => {
  const client = open(new McpAsyncClient(LAB, { interceptors: [tracing] }));
  await expect(firstValueFrom(client.ping())).rejects.toThrow('[tracing()], not [tracing]');
});

test("the duration metric names each of a hub's servers as the hub does, and no resource", async () => {
  const reader = new (class extends MetricReader {
    onShutdown = async () => {};
    onForceFlush = async () => {};
  })();
  const meterProvider = new MeterProvider({ readers: [reader] });
  const server = fake({ tools: { slip: () => Promise.reject(new Error('no')) }, resources: { 'file:///a': '' } });
  const url = await server.listen();
  const options = { interceptors: [tracing({ tracerProvider, meterProvider })] };
  const hub = open(new McpHub({ mcpServers: { prod: { url }, staging: { url } } }, options));
  await hub.promises.callTool({ name: 'prod__slip' });
  await hub.promises.readResource({ uri: 'file:///a', server: 'staging' });

  const [{ descriptor, dataPoints }] = (await reader.collect()).resourceMetrics.scopeMetrics[0].metrics;
  expect(descriptor).toMatchObject({ name: 'mcp.client.operation.duration', unit: 's' });
  const pointOf = (method) => dataPoints.find(({ attributes }) => attributes['mcp.method.name'] === method);
  const { attributes, value } = pointOf('tools/call');
  expect(attributes).toEqual(spansNamed('tools/call slip')[0].attributes);
  expect(attributes).toMatchObject({
    'rx_mcp.server': 'prod',
    'server.address': '127.0.0.1',
    'error.type': 'tool_error',
  });
  expect([value.count, value.buckets.boundaries.at(-1)]).toEqual([1, 300]);
  expect(pointOf('resources/read').attributes['rx_mcp.server']).toBe('staging');
  expect(JSON.stringify(dataPoints)).not.toContain('file:');
});

test('an option of the wrong type is named', () => {
  expect(() => tracing(null)).toThrow(/the options must be/);
  expect(() => tracing({ tracerProvider: {} })).toThrow(/tracerProvider must be/);
});
