// What the specs of the core share. Importing it closes their clients and servers after each test.
import { jest } from '@jest/globals';
import { createServer } from 'node:http';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { firstValueFrom, isObservable } from 'rxjs';
import { McpAsyncClient } from 'rx-mcp';
import { FakeServer } from 'rx-mcp/testing';
import './time-apart.js';

export const HANDSHAKE = '2025-11-25';
export const STATELESS = '2026-07-28';
export const ERAS = [HANDSHAKE, STATELESS];

const cleanups = [];
export const cleanUp = (cleanup) => void cleanups.push(cleanup);
afterEach(async () => {
  jest.useRealTimers();
  jest.restoreAllMocks();
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

export const get = firstValueFrom;
export const textOf = (result) => result.content[0].text;
export const call = (client, name, input?, options?) => get(client.callTool({ name, arguments: input }, options));

/** The error that a request or promise ends with. */
export function failure(work) {
  return (isObservable(work) ? get(work) : work).then(
    (value) => Promise.reject(new Error(`expected a failure, and got ${JSON.stringify(value)}`)),
    (error) => error,
  );
}

/** The values of a stream so far. `error` and `completed` are not enumerable, so it equals a plain array. */
export function collect(stream$) {
  const values = [];
  const note = (name, value) => Object.defineProperty(values, name, { value });
  const subscription = stream$.subscribe({
    next: (value) => values.push(value),
    error: (error) => note('error', error),
    complete: () => note('completed', true),
  });
  return note('stop', () => subscription.unsubscribe());
}

export async function until(condition) {
  for (const end = Date.now() + 20_000; !(await condition()); await sleep(5))
    if (Date.now() > end) throw new Error(`this never came true: ${condition}`);
}

export function connect(server, options?) {
  const client = new McpAsyncClient(server, options);
  cleanUp(() => get(client.closeGracefully()));
  return client;
}

export function fake(options?) {
  const server = new FakeServer(options);
  cleanUp(() => server.stop());
  return server;
}

/** A hand-written HTTP server on a loopback port. The handler finds the parsed body in `request.message`. */
export async function serve(handle) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const body = await text(request).catch(() => '');
    requests.push(Object.assign(request, { message: body ? JSON.parse(body) : undefined }));
    handle(request, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanUp(() => {
    server.close();
    server.closeAllConnections();
  });
  const origin = `http://127.0.0.1:${server.address().port}`;
  return { origin, url: `${origin}/mcp`, requests, server };
}

export const reply = (id, result) => JSON.stringify({ jsonrpc: '2.0', id, result });
export const said = (words) => ({ content: [{ type: 'text', text: words }] });
export const sendJson = (response, body, status = 200, headers = {}) =>
  response
    .writeHead(status, { 'content-type': 'application/json', ...headers })
    .end(typeof body === 'string' ? body : JSON.stringify(body));
export const startEvents = (response) => {
  response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
  return response;
};
