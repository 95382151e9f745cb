// What every store must do. `open()` gives two handles on one new, empty store, as two processes would have.
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import { call, connect, failure, gate, login, world } from './world.js';

export const FORMAT_1 = JSON.parse(readFileSync(new URL('credentials-v1.json', import.meta.url), 'utf8')).entries;

/** Random, so that no database can compress it. */
const LONG = randomBytes(10_000).toString('hex');
export const ODD_TEXTS = [
  ...['a', 'A', 'a ', 'a:b', 'a%3Ab', 'a\0', 'a\\u0000', '\ud800', '\ud801', '\ufffd', '🔑', '__proto__', '{a}', '*'],
  `'; DROP TABLE rx_mcp_auth; --"$1`,
  'a\r\nFLUSHALL\r\n',
  `${LONG}x`,
  `${LONG}y`,
];

export const never = () => new AbortController().signal;

/** Resolves once the lock is held. `finish()` lets go of it. */
export async function hold(store, key) {
  const [entered, done] = [gate(), gate()];
  const held = store.lock(key, () => Promise.resolve(entered.open()).then(() => done), never());
  await Promise.race([entered, held]);
  return { finish: () => Promise.resolve(done.open()).then(() => held) };
}

/** Waits for the lock for `patience` ms at most. */
export function isFree(store, key, patience = 300) {
  const signal = AbortSignal.timeout(patience);
  return store.lock(key, async () => true, signal).catch((error) => (signal.aborted ? false : Promise.reject(error)));
}

export function keepsEntries(open) {
  test('gives back what was set, until it is replaced or deleted', async () => {
    const [one, other] = await open();
    expect(await one.get('key')).toBeUndefined();
    await one.set('key', { first: 1 });
    await one.set('beside', { stays: true });
    await other.set('key', { second: [2.5, null, { deep: '' }] });
    expect(await one.get('key')).toEqual({ second: [2.5, null, { deep: '' }] });
    await one.delete('key');
    await one.delete('key');
    expect([await other.get('key'), await other.get('beside')]).toEqual([undefined, { stays: true }]);
  });

  test('keeps odd and long keys apart, and values as they are', async () => {
    const [one, other] = await open();
    await Promise.all(ODD_TEXTS.map((text) => one.set(text, { text })));
    expect(await Promise.all(ODD_TEXTS.map((text) => other.get(text)))).toEqual(ODD_TEXTS.map((text) => ({ text })));
  });

  test('keeps the records of format 1', async () => {
    const [one, other] = await open();
    for (const [key, value] of Object.entries(FORMAT_1)) await one.set(key, value);
    for (const [key, value] of Object.entries(FORMAT_1)) expect(await other.get(key)).toEqual(value);
  });

  test('lets providers share one login, one refresh and the logout', async () => {
    const { idp, url } = await world();
    const stores = await open();
    const providers = stores.map((store) => login({ store }));
    const clients = providers.map((auth) => connect(url, auth));
    for (const client of clients) await call(client);
    idp.accessTokens.clear();
    expect(await Promise.all(clients.map((client) => call(client)))).toEqual(['echo', 'echo']);
    expect(idp.grants()).toEqual(['authorization_code', 'refresh_token']);
    await providers[0].logout(url);
    expect(await stores[1].get(`tokens oauth - ${url}`)).toBeUndefined();
  });

  test('has a damaged entry named, and not quoted', async () => {
    const { url } = await world();
    const [store] = await open();
    await store.set(`tokens oauth - ${url}`, { accessToken: ['hush'] });
    const error = await failure(call(connect(url, login({ store }))));
    expect(error).toMatchObject({ kind: 'config', message: expect.stringMatching(/entry "tokens .* is damaged/) });
    expect(inspect(error)).not.toContain('hush');
  });
}

export function locks(open) {
  test('lets one holder in at a time, whose work reads and writes', async () => {
    const stores = await open();
    const increment = (store) => async () => {
      const { count = 0 } = (await store.get('key')) ?? {};
      await sleep(2);
      await store.set('key', { count: count + 1 });
      return count;
    };
    const turns = Array.from({ length: 12 }, (_, index) => index);
    const counts = await Promise.all(turns.map((n) => stores[n % 2].lock('key', increment(stores[n % 2]), never())));
    expect(counts.sort((a, b) => a - b)).toEqual(turns);
  });

  test('holds many locks at once, and one within another', async () => {
    const [store] = await open();
    const keys = ['a', 'b', 'a:b', '🔑', ...ODD_TEXTS.slice(-4)];
    const everyone = gate();
    let inside = 0;
    const work = (key) => async () => {
      if (++inside === keys.length) everyone.open();
      await everyone;
      await store.lock(`inner ${key}`, async () => store.set(key, { key }), never());
      return (await store.get(key)).key;
    };
    expect(await Promise.all(keys.map((key) => store.lock(key, work(key), never())))).toEqual(keys);
  });

  test('passes on the error of the work, and lets go', async () => {
    const [one, other] = await open();
    const error = new Error('the work failed');
    expect(await failure(one.lock('key', () => Promise.reject(error), never()))).toBe(error);
    expect(await isFree(other, 'key', 3000)).toBe(true);
  });

  test('stops waiting when the signal aborts, and leaves the lock to its holder', async () => {
    const [one, other] = await open();
    const { finish } = await hold(one, 'key');
    expect([await isFree(other, 'key', 100), await isFree(other, 'key', 100)]).toEqual([false, false]);
    await finish();
    expect(await isFree(other, 'key', 3000)).toBe(true);
  });
}
