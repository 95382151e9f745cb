import { inspect } from 'node:util';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { EventsError, EventsExtension } from '@modelcontextprotocol/server/ext/events';
import { createServer } from 'node:http';
import { once } from 'node:events';
import {
  createWebhookHandler,
  createWebhookSecret,
  keepWebhookSubscribed,
  subscribeWebhook,
  unsubscribeWebhook,
  watchEvents,
} from 'rx-mcp/events';
import * as z from 'zod';
import { connect, reply, serveExtensions } from '../support/extension-server.js';
import { cleanUp, collect, failure, get, until } from '../support/harness.js';

const secret = createWebhookSecret();

/** An official server, and a receiver on loopback that shares nothing with the client but the secret. */
async function start(definition = {}, options = {}) {
  const [updates, statuses] = [[], []];
  let handle;
  /** Puts a new replica behind the URL. */
  const deploy = (own) => (handle = createWebhookHandler({ secret, onUpdate: (each) => updates.push(each), ...own }));
  deploy();
  const hook = createServer(toNodeHandler({ fetch: (request) => handle(request) }));
  await once(hook.listen(0, '127.0.0.1'), 'listening');
  cleanUp(() => hook.close().closeAllConnections());

  const extension = new EventsExtension({
    webhookTtlMs: 600_000,
    webhookRetryDelaysMs: [1, 1],
    getPrincipal: () => 'ada',
    onerror: () => {},
    // As a proxy that ends TLS would.
    async webhookSender({ url, headers, body }) {
      const response = await fetch(url.replace('https:', 'http:'), { method: 'POST', headers, body });
      statuses.push(response.status);
      return { status: response.status, body: await response.text() };
    },
    ...options,
  });
  const type = extension.registerEvent('tick', {
    emitOnly: true,
    payloadSchema: z.object({ n: z.number() }),
    ...definition,
  });
  const server = await serveExtensions([extension]);
  const client = connect(server);
  const target = { name: 'tick', url: `https://127.0.0.1:${hook.address().port}/hooks/a` };
  async function emit(...numbers) {
    for (const n of numbers) {
      await type.emit({ eventId: `id-${n}`, data: { n } });
      await extension.settled();
    }
  }
  const subscribe = (own) => get(subscribeWebhook(client, target, { secret, ...own }));
  const story = () => updates.map((update) => update.data?.n ?? update.type);
  return { extension, type, server, client, target, updates, statuses, deploy, emit, subscribe, story };
}

test('events reach any replica after the subscriber has gone, until another client unsubscribes', async () => {
  const { server, client, target, updates, statuses, deploy, emit, subscribe, story } = await start();
  const { id, refreshBefore, truncated } = await subscribe();
  expect([Date.parse(refreshBefore) > Date.now(), truncated]).toEqual([true, false]);
  client.close();
  await emit(1);
  deploy();
  await emit(2);
  const unsubscribe = () => get(unsubscribeWebhook(connect(server), target));
  expect([await unsubscribe(), await unsubscribe()]).toEqual([true, false]);
  await emit(3);
  expect([story(), statuses]).toEqual([
    [1, 2],
    [200, 204, 204],
  ]);
  expect(updates[0]).toMatchObject({ subscriptionId: id, eventId: 'id-1', name: 'tick', cursor: expect.any(String) });
});

test('subscribing again refreshes, and tells how deliveries fare', async () => {
  const { emit, subscribe, story } = await start();
  const first = await subscribe({ ttl: 60_000.5 });
  await emit(1);
  const second = await subscribe({ cursor: first.cursor, ttl: 300_000 });
  await emit(2);
  expect(second).toMatchObject({ id: first.id, deliveryStatus: { active: true, lastError: null } });
  expect(Date.parse(second.refreshBefore) - Date.parse(first.refreshBefore)).toBeGreaterThan(200_000);
  expect(story()).toEqual([1, 2]);
});

test('a cursor brings what was missed, and what comes twice is handled once', async () => {
  const { extension, client, target, statuses, emit, subscribe, story } = await start();
  const { cursor } = await subscribe();
  await emit(1);
  await get(unsubscribeWebhook(client, target));
  await emit(2);
  await subscribe({ cursor });
  await extension.settled();
  expect([story(), statuses.filter((status) => status === 204).length]).toEqual([[1, 2], 3]);
});

test('what the server no longer has is told', async () => {
  const { client, target, emit, subscribe } = await start({}, { emitBuffer: { maxEvents: 1 } });
  const { cursor } = await subscribe();
  await get(unsubscribeWebhook(client, target));
  await emit(1, 2, 3);
  expect(await subscribe({ cursor })).toMatchObject({ truncated: true });
});

test('the server retries what failed, and reports a gap for what it gave up', async () => {
  const { updates, deploy, emit, subscribe, story } = await start();
  const failures = { 1: 2, 2: Infinity };
  deploy({
    onUpdate: (update) => (failures[update.data?.n]-- > 0 ? Promise.reject(new Error('no')) : updates.push(update)),
  });
  await subscribe();
  await emit(1, 2, 3);
  expect(story()).toEqual([1, 3, 'gap']);
});

test('the handler hears that the server has ended a subscription', async () => {
  const { extension, type, updates, subscribe } = await start();
  const { id } = await subscribe();
  await type.terminate(new EventsError('forbidden', 'access revoked'));
  await extension.settled();
  expect(updates).toMatchObject([
    { type: 'terminated', subscriptionId: id, error: { code: -32024, message: expect.stringContaining('revoked') } },
  ]);
});

test('a secret is rotated without a refused delivery', async () => {
  const { statuses, deploy, emit, subscribe } = await start();
  const next = createWebhookSecret();
  await subscribe();
  deploy({ secret: [next, secret] });
  await emit(1);
  await subscribe({ secret: next });
  await emit(2);
  deploy({ secret: next });
  await emit(3);
  expect(statuses).toEqual([200, 204, 204, 204]);
});

test('a secret that is found by the URL answers the challenge, which comes before the id is known', async () => {
  const { statuses, deploy, emit, subscribe } = await start();
  deploy({ secret: (_id, { url }) => (url.endsWith('/hooks/a') ? secret : undefined) });
  await subscribe();
  await emit(1);
  expect(statuses).toEqual([200, 204]);
});

test('a handler with another secret fails the subscription', async () => {
  const { subscribe } = await start();
  const error = await failure(subscribe({ secret: createWebhookSecret() }));
  expect(error).toMatchObject({ kind: 'remote', code: -32027, data: { reason: 'challenge_failed' } });
});

test('options and mirrored arguments go with each request', async () => {
  const inputSchema = z.object({ region: z.string().meta({ 'x-mcp-header': 'Region' }) });
  const { server, client, target } = await start({ inputSchema });
  const regional = { ...target, arguments: { region: 'eu' } };
  const options = { headers: { 'x-tenant': 'a' }, meta: { trace: 't' } };
  await get(subscribeWebhook(client, regional, { ...options, secret, ttl: Infinity, maxAge: 5 }));
  expect(await get(unsubscribeWebhook(client, regional, options))).toBe(true);
  const requests = ['subscribe', 'unsubscribe', 'list'].map((name) => server.received(`events/${name}`)[0]);
  for (const each of requests)
    expect(each).toMatchObject({ headers: options.headers, params: { _meta: options.meta } });
  expect(requests.map(({ headers }) => headers['mcp-param-region'])).toEqual(['eu', 'eu', undefined]);
  expect([requests[0].params.ttlMs, requests[0].params.maxAgeMs]).toEqual([null, undefined]);
});

test('a request that breaks is repeated', async () => {
  const { server, subscribe } = await start();
  const tries = () => server.received('events/subscribe').length;
  server.intercept = ({ method }, response) => method === 'events/subscribe' && tries() === 1 && response.destroy();
  expect([(await subscribe()).id, tries()]).toEqual([expect.stringMatching(/^sub_/), 2]);
});

test('neither the traffic nor an error that quotes the secret shows it', async () => {
  const { server, client, subscribe } = await start();
  const traffic = collect(client.traffic$);
  server.intercept = (body, response) =>
    body.method === 'events/subscribe' &&
    reply(response, body, { error: { code: -32602, message: `bad: ${secret}`, data: body.params } });
  const error = await failure(subscribe());
  expect(error.message).toContain('bad: whsec_[redacted]');
  expect(traffic.map(({ message }) => message.method)).toContain('events/subscribe');
  expect(inspect([error, traffic], { depth: null })).not.toContain(secret.slice(6));
});

test.each([
  [{ refreshBefore: null }, '"id"'],
  [{ id: 's' }, '"refreshBefore"'],
  [{ id: 's', refreshBefore: 'soon' }, '"refreshBefore"'],
])('the result %j is a protocol error', async (result, words) => {
  const { server, subscribe } = await start();
  server.intercept = (body, response) => body.method === 'events/subscribe' && reply(response, body, { result });
  expect(await failure(subscribe())).toMatchObject({ kind: 'protocol', message: expect.stringContaining(words) });
});

describe.each([subscribeWebhook, keepWebhookSubscribed])('%p', (subscribe) => {
  test.each([
    [{ name: 'tock' }, {}, 'unsupported', 'It offers: tick'],
    [{}, {}, 'unsupported', 'not delivered by webhook'],
    [{ name: undefined }, {}, 'config', 'target must be an object'],
    [{ arguments: 'x' }, {}, 'config', 'target.arguments'],
    [{ url: 'http://127.0.0.1/' }, {}, 'config', 'target.url must be an https URL'],
    [{ url: '/hooks' }, {}, 'config', 'target.url'],
    [{}, { secret: undefined }, 'config', 'createWebhookSecret()'],
    [{}, { secret: 'whsec_c2hvcnQ=' }, 'config', '24 to 64 bytes'],
    [{}, { ttl: 0 }, 'config', 'ttl'],
    [{}, { cursor: 1 }, 'config', 'cursor'],
  ])('%j with %j is an error', async (change, options, kind, words) => {
    const { client, target } = await start({ delivery: { webhook: false } });
    const error = await failure(subscribe(client, { ...target, ...change }, { secret, ...options }));
    expect(error).toMatchObject({ kind, message: expect.stringContaining(words) });
  });
});

test('watchEvents points to the way to webhooks', async () => {
  const { client } = await start();
  const error = await failure(watchEvents(client, { name: 'tick' }, { delivery: 'webhook' }));
  expect(error).toMatchObject({ kind: 'config', message: expect.stringContaining('subscribeWebhook') });
});

test('a subscription that is kept up delivers, and outlives its keeper', async () => {
  const { client, target, emit, story } = await start();
  const seen = collect(keepWebhookSubscribed(client, target, { secret }));
  await until(() => seen.length > 0);
  await emit(1);
  seen.stop();
  await emit(2);
  expect([seen.map(({ type }) => type), story()]).toEqual([['checkpoint'], [1, 2]]);
});
