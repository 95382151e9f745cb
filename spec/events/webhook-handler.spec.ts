import { jest } from '@jest/globals';
import { createHmac } from 'node:crypto';
import { of, Subject, throwError } from 'rxjs';
import { createWebhookHandler, createWebhookSecret } from 'rx-mcp/events';
import { until } from '../support/harness.js';

const [SECRET, OTHER] = [createWebhookSecret(), createWebhookSecret()];
const LIMIT = 256 * 1024;
const EVENT = { eventId: 'e1', name: 'tick', timestamp: '2026-08-01T00:00:00Z', data: { n: 1 }, cursor: 'c1' };
const secretOf = (size) => `whsec_${Buffer.alloc(size, 7).toString('base64')}`;

/** A delivery, signed with Node's own HMAC. `header` rewrites the signature, and `sent` replaces the body after signing. */
function post(message = EVENT, options = {}) {
  const { secret = SECRET, id = 'm1', subscription = 's1', age = 0, header = (own) => own, path = '/' } = options;
  const body = typeof message === 'string' ? message : JSON.stringify(message);
  const timestamp = options.timestamp ?? String(Math.floor(Date.now() / 1000) - age);
  const hmac = createHmac('sha256', Buffer.from(secret.slice(6), 'base64')).update(`${id}.${timestamp}.${body}`);
  const headers = {
    'webhook-id': id,
    'webhook-timestamp': timestamp,
    'webhook-signature': header(`v1,${hmac.digest('base64')}`),
    'x-mcp-subscription-id': subscription,
    ...options.headers,
  };
  return new Request(`https://127.0.0.1${path}`, {
    method: 'POST',
    headers,
    body: options.sent ?? body,
    duplex: 'half',
  });
}

function receiver(options = {}) {
  const [updates, errors] = [[], []];
  const handle = createWebhookHandler({
    secret: SECRET,
    onError: (error) => errors.push(error),
    ...options,
    onUpdate(update, request) {
      updates.push(update);
      return options.onUpdate?.(update, request);
    },
  });
  return { updates, errors, handle, status: async (...args) => (await handle(post(...args))).status };
}

/** Each call of `onUpdate` lasts until the spec settles it. */
function slowReceiver() {
  const calls = [];
  return { calls, ...receiver({ onUpdate: () => new Promise((resolve, reject) => calls.push({ resolve, reject })) }) };
}

const freezeClock = () => jest.spyOn(Date, 'now').mockReturnValue(1_800_000_000_000);

describe('messages', () => {
  test('an event is verified on its exact bytes, however they are split', async () => {
    const { status, updates } = receiver();
    const text = JSON.stringify({ ...EVENT, data: { word: 'größer ✓' } }, null, 3);
    const sent = ReadableStream.from([...Buffer.from(text)].map((byte) => Uint8Array.of(byte)));
    expect(await status(text, { sent })).toBe(204);
    expect(updates).toEqual([{ ...EVENT, type: 'event', subscriptionId: 's1', data: { word: 'größer ✓' } }]);
  });

  test('an event gets what it lacks, and cannot name another subscription', async () => {
    const { status, updates } = receiver();
    await status({ name: 'tick', subscriptionId: 's2' });
    expect(updates).toEqual([
      { type: 'event', name: 'tick', eventId: 'm1', subscriptionId: 's1', data: {}, cursor: null },
    ]);
  });

  test('a gap is passed on once', async () => {
    const { status, updates } = receiver();
    const gap = { type: 'gap', cursor: 'c9' };
    expect([await status(gap), await status(gap)]).toEqual([204, 204]);
    expect(updates).toEqual([{ ...gap, subscriptionId: 's1' }]);
  });

  test('the end of a subscription comes with its reason, without the secret', async () => {
    const { status, updates } = receiver();
    await status({ type: 'terminated', error: { code: -32024, message: `${SECRET} leaked`, data: { SECRET } } });
    const message = 'the server ended the subscription: whsec_[redacted] leaked';
    expect(updates).toMatchObject([
      { type: 'terminated', error: { kind: 'remote', code: -32024, message, data: { SECRET: 'whsec_[redacted]' } } },
    ]);
  });

  test('a challenge is echoed each time, and only if it is signed', async () => {
    const { handle, updates } = receiver();
    const ask = (options) => handle(post({ type: 'verification', challenge: 'nonce' }, options));
    for (const answer of [await ask(), await ask()]) expect(await answer.json()).toEqual({ challenge: 'nonce' });
    const refused = await ask({ secret: OTHER });
    expect([refused.status, await refused.text(), updates]).toEqual([401, 'No signature matches', []]);
  });

  test.each([
    [{ type: 'later-invention' }, 204],
    [{ type: 'verification' }, 400],
    [{ eventId: 'e1' }, 400],
    ['[]', 400],
    ['{', 400],
    ['', 400],
  ])('%j is not passed on, and gets %i', async (message, expected) => {
    const { status, updates } = receiver();
    expect([await status(message), updates]).toEqual([expected, []]);
  });
});

describe('verification', () => {
  const wrong = `v1,${Buffer.alloc(32).toString('base64')}`;

  test.each([
    ['another secret', { secret: OTHER }, 401],
    ['a changed body', { sent: JSON.stringify({ ...EVENT, data: {} }) }, 401],
    ['a changed id', { headers: { 'webhook-id': 'm2' } }, 401],
    ['a changed timestamp', { age: 9, headers: { 'webhook-timestamp': '1800000000' } }, 401],
    ['only a signature of another version', { header: (own) => own.replace('v1', 'v2') }, 401],
    ['a signature that is cut short', { header: (own) => own.slice(0, 23) }, 401],
    ['a signature that is no base64', { header: () => 'v1,!!!! v1, v1,A===' }, 401],
    ['too many signatures', { header: (own) => `${wrong} `.repeat(8) + own }, 401],
    ['its signature among others', { header: (own) => `v1a,AAAA v1,? ${wrong} ${own}` }, 204],
    ['an age of 300 s', { age: 300 }, 204],
    ['an age of 301 s', { age: 301 }, 401],
    ['a time 301 s ahead', { age: -301 }, 401],
    ['a timestamp that is no integer', { timestamp: '1.8e9' }, 401],
  ])('a delivery with %s', async (_what, options, expected) => {
    freezeClock();
    const { status, updates } = receiver();
    expect([await status(EVENT, options), updates.length]).toEqual([expected, expected === 204 ? 1 : 0]);
  });

  test.each(['webhook-id', 'webhook-timestamp', 'webhook-signature', 'x-mcp-subscription-id'])(
    '%s is required',
    async (name) => {
      const request = post();
      request.headers.delete(name);
      expect((await receiver().handle(request)).status).toBe(400);
    },
  );

  test('only POST is taken', async () => {
    const { status, headers } = await receiver().handle(new Request('https://127.0.0.1/'));
    expect([status, headers.get('allow')]).toEqual([405, 'POST']);
  });

  test('any secret of a list will do', async () => {
    const secret = [secretOf(24), secretOf(64)];
    const { status } = receiver({ secret });
    const statuses = await Promise.all([...secret, OTHER].map((each) => status(EVENT, { secret: each })));
    expect(statuses).toEqual([204, 204, 401]);
  });

  test.each([
    ['at once', (found) => found],
    ['by a promise', async (found) => found && [found]],
    ['by an Observable', (found) => (found ? of(found) : of())],
  ])('a secret that is found %s holds for its subscription alone', async (_how, give) => {
    const { status, updates } = receiver({ secret: (id) => give({ s1: SECRET, s2: OTHER }[id]) });
    const statuses = await Promise.all(['s1', 's2', 's3'].map((subscription) => status(EVENT, { subscription })));
    expect([statuses, updates.length]).toEqual([[204, 401, 503], 1]);
  });
});

describe('the body', () => {
  test('may have 256 KiB and no more', async () => {
    const { status } = receiver();
    const sized = (size) => status(JSON.stringify(EVENT).padEnd(size));
    expect([await sized(LIMIT), await sized(LIMIT + 1)]).toEqual([204, 413]);
  });

  test('is left unread if it is declared too large', async () => {
    const request = post(EVENT, { headers: { 'content-length': String(LIMIT + 1) } });
    expect([(await receiver().handle(request)).status, request.bodyUsed]).toEqual([413, false]);
  });

  test('is cancelled if it has no end', async () => {
    const cancel = jest.fn();
    const sent = new ReadableStream({ pull: (stream) => stream.enqueue(new Uint8Array(65_536)), cancel });
    expect([await receiver().status(EVENT, { sent }), cancel.mock.calls.length]).toEqual([413, 1]);
  });

  test('is refused if it breaks off', async () => {
    const sent = new ReadableStream({ pull: (stream) => stream.error(new Error('reset')) });
    expect(await receiver().status(EVENT, { sent })).toBe(400);
  });

  test('must not have been read before', async () => {
    const { handle, errors } = receiver();
    const request = post();
    await request.json();
    expect((await handle(request)).status).toBe(500);
    expect(errors).toMatchObject([{ kind: 'config', message: expect.stringContaining('must be unread') }]);
  });
});

describe('failures', () => {
  const error = new Error('the database is down');
  const raise = () => {
    throw error;
  };

  test.each([
    ['onUpdate throws', { onUpdate: raise }],
    ['onUpdate rejects', { onUpdate: async () => raise() }],
    ["onUpdate's Observable fails", { onUpdate: () => throwError(() => error) }],
    ['secret() throws', { secret: raise }],
  ])('if %s, only onError learns why', async (_what, options) => {
    const printers = ['log', 'warn', 'error'].map((name) => jest.spyOn(console, name));
    const { handle, errors } = receiver(options);
    const response = await handle(post());
    expect([response.status, await response.text(), errors]).toEqual([500, 'The delivery was not handled', [error]]);
    for (const printer of printers) expect(printer).not.toHaveBeenCalled();
  });

  test.each([undefined, raise, async () => raise()])(
    'an onError that is absent or fails changes nothing (%#)',
    async (onError) => {
      expect(await receiver({ onUpdate: raise, onError }).status()).toBe(500);
    },
  );

  test('a malformed secret that is found is a config error which does not show it', async () => {
    const { status, errors } = receiver({ secret: () => 'hunter2' });
    expect(await status()).toBe(500);
    expect(errors).toMatchObject([
      { kind: 'config', message: expect.stringMatching(/^the result of secret\(\) must/) },
    ]);
    expect(errors[0].message).not.toContain('hunter2');
  });

  test('an Observable is awaited to its end', async () => {
    const work = new Subject();
    const status = receiver({ onUpdate: () => work }).status();
    await until(() => work.observed);
    work.next('half done');
    work.error(error);
    expect(await status).toBe(500);
  });

  test.each([
    [undefined, 'the options'],
    [{ onUpdate: raise }, 'secret'],
    [{ secret: SECRET }, 'onUpdate'],
    [{ secret: SECRET, onUpdate: raise, onError: true }, 'onError'],
    ...[[], [SECRET, undefined], SECRET.slice(6), SECRET.slice(0, -1), secretOf(23), secretOf(65)].map((secret) => [
      { secret, onUpdate: raise },
      'secret',
    ]),
  ])('bad options are a config error (%#)', (options, name) => {
    const failure = { kind: 'config', message: expect.stringMatching(`^${name} must be`) };
    expect(() => createWebhookHandler(options)).toThrow(expect.objectContaining(failure));
  });
});

describe('duplicates', () => {
  test('an event is handled once, also under a new webhook-id', async () => {
    const { status, updates } = receiver();
    expect([await status(), await status(), await status(EVENT, { id: 'm2' })]).toEqual([204, 204, 204]);
    expect(updates).toHaveLength(1);
  });

  test('each subscription gets its own copy of an event', async () => {
    const { status, updates } = receiver();
    for (const subscription of ['s1', 's2']) await status(EVENT, { subscription });
    expect(updates.map(({ subscriptionId }) => subscriptionId)).toEqual(['s1', 's2']);
  });

  test('two servers that use the same ids do not hide each other’s events', async () => {
    const paths = [];
    const { status } = receiver({
      secret: (_id, { url }) => (url.endsWith('/a') ? SECRET : OTHER),
      onUpdate: (_update, { url }) => paths.push(new URL(url).pathname),
    });
    await status(EVENT, { path: '/a' });
    await status(EVENT, { path: '/b', secret: OTHER });
    expect(paths).toEqual(['/a', '/b']);
  });

  test('one that comes meanwhile is put off, and is handled only if the first fails', async () => {
    const { status, calls } = slowReceiver();
    const first = status();
    await until(() => calls.length === 1);
    expect(await status()).toBe(503);
    calls[0].reject(new Error('no'));
    expect(await first).toBe(500);
    const second = status();
    await until(() => calls.length === 2);
    calls[1].resolve();
    expect([await second, await status(), calls.length]).toEqual([204, 204, 2]);
  });

  test('work that hangs holds retries off for a minute only', async () => {
    const clock = freezeClock();
    const { status, calls } = slowReceiver();
    const first = status();
    await until(() => calls.length === 1);
    clock.mockReturnValue(Date.now() + 60_000);
    const second = status();
    await until(() => calls.length === 2);
    calls[1].resolve();
    expect(await second).toBe(204);
    calls[0].reject(new Error('late'));
    expect([await first, await status(), calls.length]).toEqual([500, 204, 2]);
  });

  test('only the last 10,000 are remembered', async () => {
    const { status, updates } = receiver();
    const send = (n) => status({ ...EVENT, eventId: `e${n}` });
    await send(0);
    await send(1);
    for (let from = 2; from <= 10_000; from += 99)
      await Promise.all(Array.from({ length: 99 }, (_, n) => send(from + n)));
    await send(1);
    await send(0);
    expect(updates.slice(10_001).map(({ eventId }) => eventId)).toEqual(['e0']);
  }, 120_000);
});
