import { execFile, spawn } from 'node:child_process';
import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

const CHECKOUT = fileURLToPath(new URL('../..', import.meta.url));

/** Without what `npm run` and jest have put in the environment, as in a user's shell. */
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(npm_|JEST|NODE_OPTIONS)/.test(name)));

/**
 * A project outside the checkout that has the packed build installed, made without the network.
 * It can import the package's dependencies, rxjs and `extraPackages`, which are links into the checkout.
 */
export function createConsumer(extraPackages: string[] = []) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'rx-mcp-consumer-')));
  const installed = join(folder, 'node_modules', 'rx-mcp');
  const manifest = JSON.parse(readFileSync(join(CHECKOUT, 'package.json'), 'utf8'));

  // The code that `npm pack` would take, copied in a fraction of its time. spec/package installs the real tarball.
  for (const path of ['package.json', ...manifest.files.filter((entry) => !entry.includes('*'))]) {
    cpSync(join(CHECKOUT, path), join(installed, path), { recursive: true });
  }
  for (const name of [...Object.keys(manifest.dependencies), 'rxjs', ...extraPackages]) {
    const link = join(folder, 'node_modules', name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(realpathSync(join(CHECKOUT, 'node_modules', name)), link, 'junction');
  }

  /** Returns the file's full path. */
  const write = (file: string, text: string) => {
    writeFileSync(join(folder, file), text);
    return join(folder, file);
  };
  write('package.json', '{}');

  return {
    folder,
    /** Where the package is. */
    installed,
    write,
    /** Runs node to its end, and resolves to `{ stdout, stderr }`. It rejects unless the exit code is 0. */
    run: (args: string[], moreEnv = {}) =>
      promisify(execFile)(process.execPath, args, { cwd: folder, env: { ...env, ...moreEnv } }),
    /** Starts node, and returns the child process. */
    start: (args: string[], moreEnv = {}) =>
      spawn(process.execPath, args, { cwd: folder, env: { ...env, ...moreEnv } }),
    remove: () => rmSync(folder, { recursive: true, force: true }),
  };
}
