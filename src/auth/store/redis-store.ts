import { configError } from '../../protocol/errors.js';
import { fieldsOf, messageOf } from '../../support/objects.js';
import { textOf } from '../encoding.js';
import { checkStoreOptions, databaseStore, escaped, kindOf, type Command, type Fault } from './database.js';
import type { AuthStore } from './store.js';

interface NodeRedisClient {
  eval(script: string, options: { keys: string[]; arguments: string[] }): Promise<unknown>;
}

interface IoRedisClient {
  defineCommand: unknown;
  eval(script: string, keyCount: number, ...keysAndArguments: string[]): Promise<unknown>;
}

// Each script has one key, as a cluster demands. Reading is a script too, so that no replica or cache answers it.
const NOW = `local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)`;
const SCRIPTS = {
  read: `${NOW}
    return {now, redis.call('GET', KEYS[1]) or nil}`,
  write: `${NOW}
    if now >= tonumber(ARGV[1]) then return 0 end
    redis.call('SET', KEYS[1], ARGV[2])
    return 1`,
  remove: `${NOW}
    if now >= tonumber(ARGV[1]) then return 0 end
    redis.call('DEL', KEYS[1])
    return 1`,
  take: `local holder = redis.call('GET', KEYS[1])
    if holder and holder ~= ARGV[1] then return 0 end
    redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
    return 1`,
  extend: `if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
    return redis.call('PEXPIRE', KEYS[1], ARGV[2])`,
  release: `if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
    return redis.call('DEL', KEYS[1])`,
};

/**
 * Keeps credentials in Redis, through a client or cluster of `redis` or `ioredis`, and locks across machines.
 * `prefix` says whose they are. Making a store does no I/O.
 */
export function redisStore(client: NodeRedisClient | IoRedisClient, options: { prefix: string }): AuthStore {
  if (typeof client?.eval !== 'function') {
    throw configError('redisStore() takes a client of the package "redis" or "ioredis".');
  }
  checkStoreOptions(options);
  const prefix = escaped(options.prefix);

  async function send(command: Command | 'read', key: string, ...given: unknown[]) {
    // The last part has no colon, so no prefix can run into another.
    const name = `${prefix}:rx-mcp:v1:${kindOf(command)}:${encodeURIComponent(escaped(key))}`;
    const values = given.map(String);
    return 'defineCommand' in client
      ? client.eval(SCRIPTS[command], 1, name, ...values)
      : client.eval(SCRIPTS[command], { keys: [name], arguments: values });
  }

  // A client may be set to give numbers as strings, and strings as buffers.
  return databaseStore({
    name: 'Redis',
    async read(key) {
      const [now, value] = (await send('read', key)) as unknown[];
      return { now: Number(now), text: value?.toString() };
    },
    run: async (...command) => Number(await send(...command)) === 1,
    diagnose,
  });
}

const MISTAKES: [RegExp, string][] = [
  [/^(NOAUTH|WRONGPASS)\b/, 'the user name or password is missing or wrong'],
  [/^(NOPERM|ERR ACL failure|ERR The user executing)\b/, 'the user may not use these keys or commands'],
  [/^WRONGTYPE\b/, 'one of its keys holds a value of another type'],
  [/^ERR unknown command\b/, 'the server lacks a command that is needed, such as EVAL'],
  [/^MOVED\b/, 'the server is part of a cluster, which takes a cluster client'],
  [/^(The client|Connection) is closed/, 'the client is closed. Connect it, and let it reconnect'],
];

function diagnose(error: unknown): Fault {
  const message = messageOf(error);
  const mistake = MISTAKES.find(([pattern]) => pattern.test(message));
  if (mistake) return { reason: mistake[1], isMistake: true };
  // Redis puts the arguments that it repeats in quotes, so only the plain words before them are kept.
  const words = /^[\w -]*(?:'t[\w -]*)?/.exec(message)?.[0].trim();
  return { reason: textOf(fieldsOf(error).code) || words || 'the connection failed', isMistake: false };
}
