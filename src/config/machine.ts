import { readFileSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { resolve, sep } from 'node:path';
import { parse } from 'dotenv';
import { decodeText } from '../support/text-file.js';
import { unwrap } from './formats/document.js';

/** What reading a config needs of the machine. */
export const machine = {
  separator: sep,
  env: () => process.env,
  home: homedir,
  resolve,
  realPath: realpathSync,
  readText: (path: string) => decodeText(readFileSync(path)),
  // Its default parser takes 12 s for 50,000 blank lines.
  readEnvFile: (path: string): Record<string, string> => parse(unwrap(machine.readText(path)), { fast: true }),
};
