// The stores in Redis and PostgreSQL meet the same contract in spec/interop/stores.spec.ts.
import { McpSyncClient } from 'rx-mcp';
import { fileStore, memoryStore, oauth, postgresStore, redisStore, webStore } from 'rx-mcp/auth';
import { keepsEntries, locks } from './store-contract.js';
import { tempFile } from './world.js';

describe('memoryStore', () => keepsEntries(() => Array(2).fill(memoryStore())));

describe('fileStore', () => {
  const open = (file = tempFile()) => [fileStore(file), fileStore(file)];
  keepsEntries(open);
  locks(open);
});

// Its lock is the browser's own, which Node 20 lacks.
describe('webStore', () =>
  keepsEntries(() => {
    const items = new Map();
    const storage = {
      getItem: (key) => items.get(key) ?? null,
      setItem: (key, text) => items.set(key, text),
      removeItem: (key) => items.delete(key),
    };
    return Array(2).fill(webStore(storage));
  }));

describe('making a store in a database', () => {
  const used = [];
  const client = { eval: (...command) => used.push(command) };
  const pool = { query: (query) => used.push(query) };
  const prefix = 'alice';

  test('does no I/O', async () => {
    redisStore(client, { prefix });
    postgresStore(pool, { prefix });
    await new Promise((resolve) => setTimeout(resolve, 20));
    expect(used).toEqual([]);
  });

  test.each([
    [() => redisStore('redis://:hush@localhost', { prefix }), /takes a client of the package "redis" or "ioredis"\.$/],
    [() => redisStore(Promise.resolve(client), { prefix }), /takes a client/],
    [() => postgresStore(undefined, { prefix }), /takes a pool of the package "pg"/],
    [() => redisStore(client), /prefix must be a string that is not empty/],
    [() => redisStore(client, { prefix: '' }), /prefix must be/],
    [() => postgresStore(pool, { prefix: undefined }), /prefix must be/],
    [() => postgresStore(pool, { prefix: 7 }), /prefix must be/],
    [() => postgresStore(pool, { prefix, tabel: 't' }), /"tabel" is not an option.*Did you mean "table"/],
    ...['', 'a.', 'a.b.c', 'a\0', 'é'.repeat(32), null].map((table) => [
      () => postgresStore(pool, { prefix, table }),
      /table"? must be/,
    ]),
  ])('refuses bad arguments (%#)', (make, message) => {
    expect(make).toThrow(expect.objectContaining({ kind: 'config', message: expect.stringMatching(message) }));
  });

  test.each([redisStore(client, { prefix }), postgresStore(pool, { prefix })])(
    'is of no use to the sync client (%#)',
    (store) => {
      expect(() => new McpSyncClient({ url: 'http://127.0.0.1:1/mcp' }, { auth: oauth({ store }) })).toThrow(
        /"store" is neither fileStore\(\) nor memoryStore\(\).* use the async client/,
      );
    },
  );
});

test.each([
  ['08P01', 'SASL authentication failed', { kind: 'config' }],
  ['XX000', 'Tenant or user not found', { kind: 'config' }],
  ['08P01', 'no more connections allowed (max_client_conn)', { transient: true }],
  ['XX000', 'Max client connections reached', { transient: true }],
])("a pooler's %s is told by its words: %s", async (code, message, expected) => {
  const pool = { query: () => Promise.reject(Object.assign(new Error(message), { code, severity: 'FATAL' })) };
  await expect(postgresStore(pool, { prefix: 'ann' }).get('key')).rejects.toMatchObject(expected);
});
