import { readFileSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { resolve, sep } from 'node:path';
import { parse } from 'dotenv';
import { decodeText } from '../support/text-file.js';
import { unwrap } from './formats/document.js';

/** What reading a config needs of the machine. */
export const machine = {
  separator: sep as string,
  env: (): Record<string, string | undefined> => process.env,
  home: (): string | undefined => homedir(),
  resolve: (...paths: string[]): string => resolve(...paths),
  realPath: (path: string): string => realpathSync(path),
  readText: (path: string): string => decodeText(readFileSync(path)),
  // Its default parser takes 12 s for 50,000 blank lines.
  readEnvFile: (path: string): Record<string, string> => parse(unwrap(machine.readText(path)), { fast: true }),
};
