import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { inspect } from 'node:util';
import { Cluster } from 'ioredis';
import { createClient, createCluster, RESP_TYPES } from 'redis';
import * as auth from 'rx-mcp/auth';
import { FORMAT_1, hold, isFree, keepsEntries, locks, never, ODD_TEXTS } from '../auth/store-contract.js';
import { call, connect, failure, gate, login, world } from '../auth/world.js';
import { cleanUp, until } from '../support/harness.js';
import { CLIENTS } from './fixtures/store-clients.mjs';
import { freePort } from './programs.js';
import { startPostgres, startRedis } from './store-servers.js';
import { valve } from './valve.js';

const KINDS = Object.keys(CLIENTS);
const fixture = (name) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));
// Every release has to open what earlier ones stored. Never edit this file: a new layout gets a new one.
const LAYOUT_1 = JSON.parse(readFileSync(fixture('store-layout-v1.json'), 'utf8'));
const UNAVAILABLE = {
  kind: 'auth',
  transient: true,
  message: expect.stringMatching(/auth store in .* is unavailable/),
};
const mistake = (message) => ({ kind: 'config', transient: false, message: expect.stringMatching(message) });
const everythingIn = (error) => inspect(error, { depth: null, showHidden: true });

// Some tests run side by side, so what they open is closed at the very end.
const opened = [];
const closeLater = (thing) => opened[opened.push(thing) - 1];
let redis, postgres;
beforeAll(async () => {
  redis = closeLater(await startRedis());
  postgres = closeLater(await startPostgres());
}, 120_000);
afterAll(async () => {
  for (const thing of opened.reverse()) await thing.close();
});

const serverFor = (kind) => (kind === 'pg' ? postgres : redis);

async function open(kind, url = serverFor(kind).url, options?) {
  const { client, factory } = closeLater(await CLIENTS[kind](url, options));
  return { client, store: (prefix = randomUUID(), more?) => auth[factory](client, { prefix, ...more }) };
}

/** One store, reached directly and through a valve. */
async function twoWays(kind) {
  const prefix = randomUUID();
  const way = closeLater(await valve(serverFor(kind).url));
  const far = (await open(kind, way.url)).store(prefix);
  await far.get('key');
  return { way, far, near: (await open(kind)).store(prefix) };
}

/** A user who has logged in. `expire()` ends the access token, for the store and the server alike. */
async function loggedIn(kind) {
  const { idp, url } = await world();
  const prefix = randomUUID();
  const store = (await open(kind)).store(prefix);
  const client = connect(url, login({ store }));
  await call(client);
  const key = `tokens oauth - ${url}`;
  const expire = async () => {
    idp.accessTokens.clear();
    await store.set(key, { ...(await store.get(key)), expiresAt: 1, renewAt: 1 });
  };
  return { kind, idp, url, prefix, store, key, client, expire };
}

async function replica({ kind, prefix, url }) {
  const args = [fixture('store-user.mjs'), kind, serverFor(kind).url, prefix, url];
  const child = spawn(process.execPath, args, { stdio: ['pipe', 'pipe', 'inherit'] });
  cleanUp(() => child.kill('SIGKILL'));
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const answer = async () => JSON.parse((await lines.next()).value ?? '"ended"');
  expect(await answer()).toBe('ready');
  const calls = (count) => {
    child.stdin.write(`${count}\n`);
    return answer();
  };
  return { child, calls };
}

describe.each(KINDS)('with %s', (kind) => {
  let ends;
  beforeAll(async () => (ends = [await open(kind), await open(kind)]));
  const pair = (prefix = randomUUID()) => ends.map(({ store }) => store(prefix));

  keepsEntries(pair);
  locks(pair);

  test('no prefix runs into another', async () => {
    const disguised = ['user:1:rx-mcp:v1:entry:', 'user:1:rx-mcp:v1:lock'];
    const prefixes = ['user:', 'user:1', 'user:11', 'user:1:', 'user:1:1', ...disguised, ...ODD_TEXTS];
    const places = prefixes.flatMap((prefix) =>
      ['', '1', ':1', '1:1', ':rx-mcp:v1:entry:1'].map((key) => ({ prefix, key })),
    );
    for (const place of places) await ends[0].store(place.prefix).set(place.key, place);
    for (const place of places) expect(await ends[1].store(place.prefix).get(place.key)).toEqual(place);
    const { finish } = await hold(ends[0].store('user:1'), '1');
    expect(await isFree(ends[1].store('user:11'), '', 3000)).toBe(true);
    await finish();
  });

  test('two processes and 50 calls on an expired, rotating token make one refresh', async () => {
    const user = await loggedIn(kind);
    const replicas = await Promise.all([replica(user), replica(user)]);
    await user.expire();
    // Slow enough that every call finds the old token.
    user.idp.on('/token', () => sleep(500));
    const results = await Promise.all(replicas.map(({ calls }) => calls(25)));
    expect(results.flat()).toEqual(Array(50).fill('echo'));
    expect(user.idp.grants()).toEqual(['authorization_code', 'refresh_token']);
    // No timer of the store keeps a process alive.
    const exits = replicas.map(({ child }) => once(child, 'exit'));
    replicas.forEach(({ child }) => child.stdin.end());
    expect((await Promise.all(exits)).map(([code]) => code)).toEqual([0, 0]);
  });

  test('a write that its holder does not wait for still ends within the lock', async () => {
    const [one, other] = pair();
    let writing;
    const work = async () => {
      writing = one.set('key', { done: true });
    };
    await one.lock('key', work, never());
    expect([await other.get('key'), await isFree(other, 'key', 3000)]).toEqual([{ done: true }, true]);
    await writing;
  });
});

// These wait for real clocks in the servers, so the three clients go side by side.
const withEachClient = (name, check) => test(`${name}, with ${KINDS.join(', ')}`, () => sideBySide(check), 60_000);
async function sideBySide(check) {
  const results = await Promise.allSettled(KINDS.map(check));
  const index = results.findIndex(({ status }) => status === 'rejected');
  if (index >= 0) throw new Error(`With ${KINDS[index]}`, { cause: results[index].reason });
}

withEachClient('a call outlives the killed holder of the lock', async (kind) => {
  const user = await loggedIn(kind);
  const holder = await replica(user);
  await user.expire();
  const refreshing = gate();
  user.idp.on('/token', () => {
    if (user.idp.grants().length > 2) return undefined;
    refreshing.open();
    return gate();
  });
  void holder.calls(1);
  await refreshing;
  expect(await isFree(user.store, user.key)).toBe(false);
  holder.child.kill('SIGKILL');
  // It has the default timeout, and makes no second try.
  expect(await call(user.client)).toBe('echo');
  expect(user.idp.grants()).toEqual(['authorization_code', 'refresh_token', 'refresh_token']);
});

test('a store that is down gives a clear error and loses no token, with every client', async () => {
  const users = await Promise.all(KINDS.map(loggedIn));
  for (const { expire } of users) await expire();
  const secrets = [redis.password, postgres.password, ...users.flatMap(({ idp }) => [...idp.refreshTokens.keys()])];
  const start = () => Promise.all([redis.start(), postgres.start()]);
  cleanUp(start);
  await Promise.all([redis.stop(), postgres.stop()]);

  // One client has its tokens in memory, and one has yet to read them.
  const clients = users.flatMap(({ client, url, store }) => [client, connect(url, login({ store }))]);
  const errors = await Promise.all([
    ...clients.map((client) => failure(call(client))),
    ...users.map(({ store, key }) => failure(store.set(key, { refreshToken: secrets.at(-1) }))),
    ...users.map(({ store, key }) => failure(store.delete(key))),
  ]);
  for (const error of errors) {
    expect(error).toMatchObject(UNAVAILABLE);
    for (const secret of secrets) expect(everythingIn(error)).not.toContain(secret);
  }
  expect(users.map(({ idp }) => idp.grants())).toEqual(KINDS.map(() => ['authorization_code']));

  await start();
  for (const { store, key } of users) await until(() => store.get(key).catch(() => false));
  expect(await Promise.all(clients.map((client) => call(client)))).toEqual(clients.map(() => 'echo'));
  expect(users.map(({ idp }) => idp.grants())).toEqual(KINDS.map(() => ['authorization_code', 'refresh_token']));
}, 60_000);

describe('over time', () => {
  test.concurrent.each(KINDS)('a lock outlasts slow work, with %s', async (kind) => {
    const { near, far } = await twoWays(kind);
    const { finish } = await hold(far, 'key');
    expect(await isFree(near, 'key', 7000)).toBe(false);
    await finish();
    expect(await isFree(near, 'key', 3000)).toBe(true);
  });

  test.concurrent.each(KINDS)('a holder that was cut off harms no later one, with %s', async (kind) => {
    const { way, near, far } = await twoWays(kind);
    const keys = ['taken', 'changed', 'untouched'];
    for (const key of keys) await near.set(key, { by: 'nobody' });
    const lost = await Promise.all(keys.map((key) => hold(far, key)));
    way.shut();
    const [taken, changed, untouched] = await Promise.all(keys.map((key) => hold(near, key)));
    await near.set('changed', { by: 'near' });
    await Promise.all([changed.finish(), untouched.finish()]);
    way.open();
    await until(() => far.get('taken').catch(() => false));

    await lost[0].finish();
    expect(await isFree(far, 'taken')).toBe(false);
    const overtaken = { kind: 'auth', transient: true, message: expect.stringMatching(/lost its lock/) };
    expect(await failure(far.set('changed', { by: 'far' }))).toMatchObject(overtaken);
    expect(await failure(far.delete('changed'))).toMatchObject(overtaken);
    // What it has been given may be the only good tokens.
    await far.set('untouched', { by: 'far' });
    expect([await near.get('changed'), await near.get('untouched')]).toEqual([{ by: 'near' }, { by: 'far' }]);
    await Promise.all([taken, ...lost].map(({ finish }) => finish()));
  });

  test.concurrent.each(KINDS)('a write or a removal that arrives late does nothing, with %s', async (kind) => {
    const late = async (text, change) => {
      const { way, near, far } = await twoWays(kind);
      way.shut(text);
      const error = await failure(change(far));
      expect(error).toMatchObject(UNAVAILABLE);
      await near.set('key', { token: 'newer' });
      way.open();
      // This is answered after the late command, on the same connection.
      expect(await far.get('key')).toEqual({ token: 'newer' });
    };
    await Promise.all([
      late('older', (far) => far.set('key', { token: 'older' })),
      late('DEL', (far) => far.delete('key')),
    ]);
  });

  test.concurrent.each(KINDS)('a lock that is granted late is given back, with %s', async (kind) => {
    const { way, near, far } = await twoWays(kind);
    way.shut();
    let worked = false;
    expect(await failure(far.lock('key', async () => (worked = true), never()))).toMatchObject(UNAVAILABLE);
    way.open();
    await far.get('key');
    expect([await isFree(near, 'key', 3000), worked]).toEqual([true, false]);
  });
});

describe.each(['redis', 'ioredis'])('in Redis, with %s', (kind) => {
  let raw;
  beforeAll(async () => (raw = (await open('redis')).client));

  test('layout 1 is written and read as pinned', async () => {
    const store = (await open(kind, `${redis.url}/1`)).store('user:1');
    const { client } = await open('redis', `${redis.url}/1`);
    await client.flushDb();
    for (const [key, value] of Object.entries(FORMAT_1)) await store.set(key, value);
    const names = await client.keys('*');
    const values = await client.mGet(names);
    expect(Object.fromEntries(names.map((name, index) => [name, values[index]]))).toEqual(LAYOUT_1.redis.entries);

    await client.flushDb();
    await client.mSet(LAYOUT_1.redis.entries);
    for (const [key, value] of Object.entries(FORMAT_1)) expect(await store.get(key)).toEqual(value);
    const lockNames = () => client.keys('*:lock:*');
    expect([await store.lock('logins -', lockNames, never()), await lockNames()]).toEqual([[LAYOUT_1.redis.lock], []]);
  });

  test("the client's keyPrefix comes first, and an ACL on it is enough", async () => {
    const commands = ['eval', 'get', 'set', 'del', 'pexpire', 'time', 'info'].map((name) => `+${name}`);
    await raw.aclSetUser('narrow', ['on', '>hush', '~app:*', ...commands]);
    const url = `redis://narrow:hush@127.0.0.1:${redis.port}`;
    const store = (await open(kind, url, { keyPrefix: 'app:' })).store(kind);
    await store.lock('key', () => store.set('key', { a: 1 }), never());
    expect(await raw.get(`app:${kind}:rx-mcp:v1:entry:key`)).toBe('{"a":1}');
    expect(await failure((await open(kind, url)).store().get('key'))).toMatchObject(mistake(/may not use these keys/));
  });

  test('a value that is no JSON is damaged, and a logout removes it', async () => {
    const { url } = await world();
    const provider = login({ store: (await open(kind)).store('broken') });
    const name = `broken:rx-mcp:v1:entry:${encodeURIComponent(`tokens oauth - ${url}`)}`;
    await raw.set(name, Buffer.from('{"accessToken":hush\xff', 'latin1'));
    const error = await failure(call(connect(url, provider)));
    expect(error).toMatchObject(mistake(/entry "tokens .* is damaged/));
    expect(everythingIn(error)).not.toContain('hush');
    await provider.logout(url);
    expect(await raw.exists(name)).toBe(0);
  });

  test('a refused write does not show the value', async () => {
    const store = (await open(kind)).store();
    cleanUp(() => raw.configSet('min-replicas-to-write', '0'));
    await raw.configSet('min-replicas-to-write', '1');
    const error = await failure(store.set('key', { token: 'hush' }));
    expect(error).toMatchObject({ ...UNAVAILABLE, message: expect.stringContaining('NOREPLICAS') });
    expect(everythingIn(error)).not.toContain('hush');
  });
});

describe('in Redis', () => {
  test('mistakes in the set-up are named', async () => {
    const wrong = await failure((await open('ioredis', redis.url.replace(redis.password, 'hush'))).store().get('key'));
    expect(wrong).toMatchObject(mistake(/password is missing or wrong/));
    expect(everythingIn(wrong)).not.toContain('hush');
    const unconnected = auth.redisStore(createClient({ url: redis.url }), { prefix: 'a' });
    expect(await failure(unconnected.get('key'))).toMatchObject(mistake(/Connect it/));
    const { client, store } = await open('redis');
    await client.lPush('list:rx-mcp:v1:entry:key', 'item');
    expect(await failure(store('list').get('key'))).toMatchObject(mistake(/another type/));
  });

  test('clients may map the replies, and speak either protocol', async () => {
    const mapping = { [RESP_TYPES.BLOB_STRING]: Buffer, [RESP_TYPES.NUMBER]: String };
    const clients = [
      (await open('redis')).client.withTypeMapping(mapping),
      (await open('redis', redis.url, { RESP: 2 })).client,
      (await open('ioredis', redis.url, { stringNumbers: true, protocol: 2 })).client,
    ];
    for (const client of clients) {
      const store = auth.redisStore(client, { prefix: randomUUID() });
      await store.lock('key', () => store.set('key', { a: 'é' }), never());
      expect([await store.get('key'), await store.get('other')]).toEqual([{ a: 'é' }, undefined]);
    }
  });

  describe('as a cluster, with a client of each package', () => {
    let clients;
    beforeAll(async () => {
      const settings = ['--cluster-enabled', 'yes', '--cluster-announce-ip', '127.0.0.1'];
      const { url, port, password } = closeLater(
        await startRedis(...settings, '--cluster-port', `${await freePort()}`),
      );
      const { client } = await open('redis', url);
      await client.clusterAddSlotsRange({ start: 0, end: 16383 });
      await until(async () => (await client.clusterInfo()).includes('cluster_state:ok'));
      clients = [
        await createCluster({ rootNodes: [{ url }], defaults: { password } }).connect(),
        new Cluster([{ host: '127.0.0.1', port }], { redisOptions: { password } }),
      ];
      closeLater({ close: () => Promise.all([clients[0].destroy(), clients[1].disconnect()]) });
    });
    const pair = (prefix = randomUUID()) => clients.map((client) => auth.redisStore(client, { prefix }));
    keepsEntries(pair);
    locks(pair);
  });
});

describe('in PostgreSQL', () => {
  let pool, store;
  beforeAll(async () => ({ client: pool, store } = await open('pg')));
  const rowsOf = async (query, values?) => (await pool.query(query, values)).rows;
  const as = (user) => postgres.url.replace('//postgres:', `//${user}:`);

  test('layout 1 is written as pinned', async () => {
    const written = store('user:1', { table: 'written' });
    for (const [key, value] of Object.entries(FORMAT_1)) await written.set(key, value);
    const lockRows = () => rowsOf("SELECT id, version, kind, prefix, key FROM written WHERE kind = 'lock'");
    expect(await written.lock('logins -', lockRows, never())).toEqual([LAYOUT_1.postgres.lock]);
    expect(await rowsOf('SELECT * FROM written ORDER BY key')).toEqual(LAYOUT_1.postgres.rows);
  });

  test('layout 1 is read in the table that the docs give, by a role that may create none', async () => {
    const [, statements] = /```sql\n(.*?)```/s.exec(readFileSync('docs/stores.md', 'utf8'));
    await pool.query(`CREATE ROLE my_service LOGIN PASSWORD '${postgres.password}'; CREATE SCHEMA migrated`);
    await pool.query(
      `GRANT USAGE ON SCHEMA migrated TO my_service; BEGIN; SET LOCAL search_path = migrated; ${statements} COMMIT`,
    );
    await pool.query(
      'INSERT INTO migrated.rx_mcp_auth SELECT * FROM json_populate_recordset(NULL::migrated.rx_mcp_auth, $1)',
      [JSON.stringify(LAYOUT_1.postgres.rows)],
    );
    const limited = await open('pg', as('my_service'));
    const found = limited.store('user:1', { table: 'migrated.rx_mcp_auth' });
    for (const [key, value] of Object.entries(FORMAT_1)) expect(await found.get(key)).toEqual(value);
    await found.lock('key', () => found.set('key', { a: 1 }), never());
    expect(await found.get('key')).toEqual({ a: 1 });
    const missing = limited.store('user:1', { table: 'migrated.missing' });
    expect(await failure(missing.get('key'))).toMatchObject(mistake(/"migrated"."missing".*permission denied/));
  });

  test('many pools may create the table at once, and each tries once at most', async () => {
    const pools = await Promise.all(Array.from({ length: 4 }, () => open('pg')));
    for (const table of ['raced1', 'raced2', 'raced3', 'raced4']) {
      const creations = pools.map(() => 0);
      const write = async ({ client }, index) => {
        const query = (statement) => {
          if (statement.text.includes('CREATE')) creations[index]++;
          return client.query(statement);
        };
        const counting = { query };
        const set = () => auth.postgresStore(counting, { table, prefix: randomUUID() }).set('key', {});
        await Promise.all([set(), set(), set()]);
        await set();
      };
      await Promise.all(pools.map(write));
      expect([Math.max(...creations), (await rowsOf(`SELECT FROM ${table}`)).length]).toEqual([1, 16]);
    }
  });

  test.each(['Mixed Case', 'select', 'x"; DROP TABLE written; --', "$1'\\"])(
    'a table may be named %s',
    async (table) => {
      const named = store('a', { table });
      await named.lock('key', () => named.set('key', { table }), never());
      expect(await named.get('key')).toEqual({ table });
      expect(await rowsOf('SELECT FROM pg_tables WHERE tablename = $1', [table])).toHaveLength(1);
    },
  );

  test('a value that is no JSON is damaged, and a newer version is left as it is', async () => {
    const { url } = await world();
    const [broken, key] = [store('broken'), `tokens oauth - ${url}`];
    await broken.set(key, {});
    await pool.query("UPDATE rx_mcp_auth SET value = '{hush' WHERE prefix = 'broken'");
    const error = await failure(call(connect(url, login({ store: broken }))));
    expect(error).toMatchObject(mistake(/entry "tokens .* is damaged/));
    expect(everythingIn(error)).not.toContain('hush');

    await pool.query("UPDATE rx_mcp_auth SET version = 2 WHERE prefix = 'broken'");
    for (const method of ['get', 'set', 'delete']) {
      expect(await failure(broken[method](key, {}))).toMatchObject(mistake(/format version 2.*upgrade/));
    }
    expect(await rowsOf("SELECT value FROM rx_mcp_auth WHERE prefix = 'broken'")).toEqual([{ value: '{hush' }]);
  });

  test('mistakes in the set-up are named, without the password or the value', async () => {
    await store('a', { table: 'picky' }).get('key');
    await pool.query('CREATE TABLE foreign_shape (id text); ALTER TABLE picky ADD CHECK (length(value) < 3)');
    const at = async (url) => (await open('pg', url)).store();
    for (const [wrong, message] of [
      [await at(postgres.url.replace(postgres.password, 'hush')), /password authentication failed/],
      [await at(`${postgres.url}_not`), /database "postgres_not" does not exist/],
      [store('a', { table: 'nowhere.auth' }), /schema "nowhere" does not exist/],
      [store('a', { table: 'foreign_shape' }), /"foreign_shape".*column .* does not exist/],
      [store('a', { table: 'picky' }), /SQLSTATE 23514/],
    ]) {
      const error = await failure(wrong.set('key', { token: 'hush' }));
      expect(error).toMatchObject(mistake(message));
      expect(everythingIn(error)).not.toContain('hush');
    }
  });

  describe('where every transaction is serializable, and one pool uses no connection twice', () => {
    let ends;
    beforeAll(async () => {
      const options = '-c default_transaction_isolation=serializable';
      ends = [
        await open('pg', postgres.url, { options, max: 4 }),
        await open('pg', postgres.url, { options, maxUses: 1 }),
      ];
    });
    locks((prefix = randomUUID()) => ends.map((end) => end.store(prefix)));

    test('writes that collide all succeed', async () => {
      const contested = ends[0].store();
      for (let round = 0; round < 20; round++) {
        await Promise.all([1, 2, 3, 4].map(() => contested.set('key', { round })));
        expect(await contested.get('key')).toEqual({ round });
      }
    });
  });
});
