import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { resolve, sep } from 'node:path';
import { parseEnv } from 'node:util';
import { decode } from './encoding.js';

/** What reading a config needs of the machine. */
export const host = {
  separator: sep as string,
  env: (): Record<string, string | undefined> => process.env,
  home: (): string | undefined => homedir(),
  resolve: (...paths: string[]): string => resolve(...paths),
  readText: (path: string): string => decode(readFileSync(path)).text,
  readEnvFile: (path: string) => parseEnv(host.readText(path)) as Record<string, string>,
};
