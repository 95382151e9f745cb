import { createHash } from 'node:crypto';
import { mkdir, readFile, realpath } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, resolve } from 'node:path';
import { checkOptions } from '../../protocol/check-options.js';
import { configError } from '../../protocol/errors.js';
import { replaceFile, unlessMissing, withFileLock } from '../../support/files.js';
import { isObject, parseObject } from '../../support/objects.js';
import { withRecipe } from '../portable.js';
import type { AuthStore } from './store.js';

const VERSION = 1;

/** Keeps credentials in a file that only its owner can read. Processes may share it. A leading `~/` is the home folder. */
export function fileStore(path: string): AuthStore;
export function fileStore(path: string, options = {}): AuthStore {
  checkOptions(options, {});
  if (typeof path !== 'string' || path === '') throw configError('fileStore() needs the path of a file.');
  const given = resolve(path.replace(/^~(?=[/\\])/, () => homedir()));

  /** Follows links, so that a link is not replaced and all names of the file share its locks. */
  const locate = async () => {
    await mkdir(dirname(given), { recursive: true, mode: 0o700 });
    return (await unlessMissing(realpath(given))) ?? given;
  };
  const change = async (edit: (entries: Map<string, unknown>) => void) => {
    const file = await locate();
    const rewrite = async () => {
      const entries = await read(file);
      edit(entries);
      const content = { version: VERSION, entries: Object.fromEntries(entries) };
      await replaceFile(file, `${JSON.stringify(content, null, 2)}\n`);
    };
    await withFileLock(`${file}.lock`, rewrite, { giveUp: configError });
  };

  const store: AuthStore = {
    get: async (key) => (await read(given)).get(key),
    set: (key, value) => change((entries) => entries.set(key, value)),
    delete: (key) => change((entries) => entries.delete(key)),
    // A lock for each key, so that one slow authorization server does not hold up the others.
    async lock(key, work, signal) {
      const name = createHash('sha256').update(key).digest('hex').slice(0, 16);
      return withFileLock(`${await locate()}.${name}.lock`, work, { signal, giveUp: configError });
    },
  };
  return withRecipe(store, { factory: 'fileStore', value: given });
}

async function read(file: string): Promise<Map<string, unknown>> {
  const text = await unlessMissing(readFile(file, 'utf8'));
  if (!text) return new Map();
  const refuse = (fault: string, advice: string) =>
    configError(`The credentials file ${file} ${fault}, and was left as it is. ${advice}.`);
  const content = parseObject(text);
  if (typeof content?.version === 'number' && content.version > VERSION) {
    throw refuse(`has format version ${content.version}`, `This rx-mcp reads version ${VERSION}: upgrade it`);
  }
  if (content?.version !== VERSION || !isObject(content.entries)) {
    throw refuse('is damaged or of another kind', 'Repair it, or remove it and log in again');
  }
  return new Map(Object.entries(content.entries));
}
