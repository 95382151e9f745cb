import { mkdir, readFile, unlink, writeFile } from 'node:fs/promises';

const ONE_DAY = 24 * 3600;

/** The calls that wait for their users, where every replica finds them. Only one `take` gets a call, so a second click runs nothing. */
export function pausedCalls(redis, folder) {
  if (redis)
    return {
      put: (key, call) => redis.set(`paused:${key}`, JSON.stringify(call), { EX: ONE_DAY }),
      take: async (key) => JSON.parse(await redis.getDel(`paused:${key}`)),
    };
  const fileOf = (key) => `${folder}/paused-${encodeURIComponent(key)}.json`;
  return {
    async put(key, call) {
      await mkdir(folder, { recursive: true });
      await writeFile(fileOf(key), JSON.stringify(call), { mode: 0o600 });
    },
    async take(key) {
      try {
        const call = JSON.parse(await readFile(fileOf(key), 'utf8'));
        await unlink(fileOf(key));
        return call;
      } catch (error) {
        if (error.code !== 'ENOENT') throw error;
      }
    },
  };
}
