import { existsSync } from 'node:fs';
import { join } from 'node:path';

/** The path of something under `node_modules` in the folder that RUNTIMES names. */
export function installedRuntime(path) {
  const found = process.env.RUNTIMES && join(process.env.RUNTIMES, 'node_modules', path);
  if (found && existsSync(found)) return found;
  const install = 'npm install --prefix <folder> bun@1.5.0 deno@2.9.6 miniflare@3.20250718.3';
  throw new Error(`${path} was not found. Run "${install}", then name that folder in RUNTIMES.`);
}
