// Installs the dependencies if any is missing, and builds if dist/ is older than the source.
import { execSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';

const { dependencies, devDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
const run = (command) => execSync(command, { stdio: ['ignore', process.stderr, process.stderr] });
const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (Object.keys({ ...dependencies, ...devDependencies }).some((name) => !existsSync(join('node_modules', name)))) {
  console.error('Installing dependencies…');
  run('npm ci --include=dev --ignore-scripts --loglevel=error');
}

const sources = readdirSync('src', { recursive: true }).map((file) => join('src', file));
const builtAt = changedAt('dist/cjs/types');
if (['package.json', 'esbuild.config.mjs', ...sources].some((file) => changedAt(file) > builtAt)) {
  console.error('Building…');
  run('npm run -s build');
}
