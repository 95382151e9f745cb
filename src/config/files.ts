import { mkdir, readFile, readlink, realpath, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { configError, McpError } from '../protocol/errors.js';
import { replaceFile, unlessMissing, withFileLock } from '../support/files.js';
import { messageOf, noop } from '../support/objects.js';
import { decodeText, encodeLike, NotUnicode } from '../support/text-file.js';
import { machine } from './machine.js';
import { parseConfig } from './parse-config.js';
import { renderConfig, type SavableConfig } from './saving/save.js';
import type { ConfigOptions, McpConfig } from './types.js';
import { withHome } from './variables.js';

const REASONS: Record<string, string> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder',
  EACCES: 'permission was denied',
  ENOSPC: 'the disk is full',
};

/** Reads a config file, as `parseConfig` reads a text. */
export async function loadConfig(path: string | URL, options?: Omit<ConfigOptions, 'file'>): Promise<McpConfig> {
  return loadConfigSync(path, options);
}

/** `loadConfig`, for a script that does not `await`. */
export function loadConfigSync(path: string | URL, options: Omit<ConfigOptions, 'file'> = {}): McpConfig {
  const file = fileOf(path);
  let text: string;
  try {
    text = machine.readText(file);
  } catch (error) {
    throw explained(error, `${file} cannot be read`);
  }
  return parseConfig(text, { ...options, env: options.env ?? process.env, file });
}

/** The saves of this process keep their order; the lock orders those of several. */
let lastSave: Promise<unknown> = Promise.resolve();

/** Writes the servers of a config into a file, atomically. All else in the file stays, and so do `${VAR}` references. */
export function saveConfig(path: string | URL, config: SavableConfig): Promise<void> {
  const save = lastSave.then(() => {
    const file = fileOf(path);
    return saveInTurn(file, config).catch((error: unknown) =>
      Promise.reject(explained(error, `${file} was not saved`)),
    );
  });
  lastSave = save.catch(noop);
  return save;
}

async function saveInTurn(file: string, config: SavableConfig): Promise<void> {
  // A link stays a link, even one whose target is yet to be made.
  const target = await realpath(file).catch(async () =>
    resolve(dirname(file), await readlink(file).catch(() => basename(file))),
  );
  const rewrite = async () => {
    const bytes = (await unlessMissing(readFile(target))) ?? Buffer.alloc(0);
    const present = decodeText(bytes);
    const { text, saved } = renderConfig(config, file, present);
    if (text !== present) await replaceFile(target, encodeLike(bytes, text), await unlessMissing(stat(target)));
    saved();
  };
  await mkdir(dirname(target), { recursive: true });
  // Not `FILE.lock`, which a host may use in a way of its own.
  await withFileLock(join(dirname(target), `.${basename(target)}.rx-mcp-lock`), rewrite, {
    giveUp: (message) => configError(`${file} was not saved. ${message}`),
  });
}

function fileOf(path: string | URL): string {
  if (typeof path === 'string' && path !== '') return withHome(path);
  if (typeof path === 'object' && path?.protocol === 'file:') return fileURLToPath(path.href);
  throw configError('The path of a config file must be a string or a file: URL.');
}

function explained(cause: unknown, what: string): McpError {
  if (cause instanceof McpError) return cause;
  const { code } = cause as { code?: string };
  const reason = code ? (REASONS[code] ?? code) : `${cause instanceof NotUnicode ? 'it ' : ''}${messageOf(cause)}`;
  return configError(`${what}: ${reason}.`, cause);
}
