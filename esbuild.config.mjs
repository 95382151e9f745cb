// Builds dist/: ESM and CommonJS for Node, ESM for browsers, and the types.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, relative, resolve } from 'node:path';
import { build, transform } from 'esbuild';

const require = createRequire(import.meta.url);
const manifest = require('./package.json');

const entryPoints = Object.values(manifest.exports)
  .filter((entry) => entry.import)
  .map(({ import: { types, default: file } }) => ({
    in: types.replace(/^.*types\/(.*)\.d\.ts$/, 'src/$1.ts'),
    out: file.replace(/^.*\/(.*)\.js$/, '$1'),
  }));
const worker = { in: 'src/sync/worker.ts', out: 'sync-worker' };
const dependencies = Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies });
const common = { bundle: true, splitting: true, format: 'esm', target: 'es2022', logLevel: 'warning' };

/** `x.browser.ts` stands in for `x.ts`. */
const browserTwins = {
  name: 'browser-twins',
  setup(bundler) {
    bundler.onResolve({ filter: /^\..*\.js$/ }, ({ path, resolveDir }) => {
      const twin = resolve(resolveDir, path.replace(/\.js$/, '.browser.ts'));
      return existsSync(twin) ? { path: twin } : undefined;
    });
  },
};

/** The root entry takes rxjs from `rxjs-parts.cjs`, and the names that it takes are added to `parts`. */
const leanRxjs = (parts) => ({
  name: 'lean-rxjs',
  setup(bundler) {
    bundler.onResolve({ filter: /^rxjs$/ }, ({ importer }) => {
      if (!/^(support|transport|session|client|builder|sync)\b/.test(relative('src', importer))) return undefined;
      const [, names] = /import \{([^}]*)\} from 'rxjs'/.exec(readFileSync(importer, 'utf8'));
      for (const name of names.split(',')) if (/^\s*\w+\s*$/.test(name)) parts.add(name.trim());
      return { path: './rxjs-parts.cjs', external: true };
    });
  },
});

/** Node takes longer to load all of rxjs than to start a server. These are the same modules, so there is still one copy. */
function writeRxjsParts(parts) {
  const index = readFileSync(join(dirname(require.resolve('rxjs/package.json')), 'dist/esm/index.js'), 'utf8');
  const lines = [...parts].sort().map((name) => {
    const [, path] = new RegExp(`export \\{[^}]*\\b${name}\\b[^}]*\\} from '\\./(.*)'`).exec(index);
    return `exports.${name} = require('rxjs/${path}').${name};\n`;
  });
  writeFileSync('dist/esm/rxjs-parts.cjs', lines.join(''));
}

async function buildNode() {
  const rxjsParts = new Set();
  // Node would load all of zod, every locale included, on each start. The few parts in use are inlined instead.
  // So is jsonc-parser, whose UMD entry breaks when an application is bundled for Node.
  const external = dependencies.filter((name) => name !== 'zod' && name !== 'jsonc-parser');
  await build({
    ...common,
    entryPoints: [...entryPoints, worker],
    plugins: [leanRxjs(rxjsParts)],
    external,
    mainFields: ['module', 'main'],
    platform: 'node',
    outdir: 'dist/esm',
  });
  writeRxjsParts(rxjsParts);
  cpSync(join(dirname(require.resolve('zod/package.json')), 'LICENSE'), 'dist/LICENSE.zod');
  cpSync(require.resolve('jsonc-parser/LICENSE.md'), 'dist/LICENSE.jsonc-parser');
}

/** esbuild shares chunks in ESM only, so CommonJS is those same chunks, converted one by one. */
async function buildCommonJs() {
  mkdirSync('dist/cjs');
  writeFileSync('dist/cjs/package.json', '{ "type": "commonjs", "sideEffects": false }\n');
  for (const file of readdirSync('dist/esm')) {
    const source = readFileSync(join('dist/esm', file), 'utf8');
    const { code } = await transform(source, {
      format: 'cjs',
      platform: 'node',
      // A default jest set-up cannot run import().
      supported: { 'dynamic-import': false },
      define: { 'import.meta.url': 'importMetaUrl' },
      banner: `'use strict';${source.includes('import.meta.url') ? "const importMetaUrl = require('node:url').pathToFileURL(__filename).href;" : ''}`,
    });
    writeFileSync(join('dist/cjs', file), code);
  }
}

function buildTypes() {
  const flags = [
    '--noEmit',
    'false',
    '--noCheck',
    '--declaration',
    '--emitDeclarationOnly',
    '--outDir',
    'dist/esm/types',
  ];
  execFileSync(process.execPath, [require.resolve('typescript/bin/tsc'), ...flags], { stdio: 'inherit' });
  cpSync('dist/esm/types', 'dist/cjs/types', { recursive: true });
}

rmSync('dist', { recursive: true, force: true });
await buildNode();
await buildCommonJs();
await build({
  ...common,
  entryPoints,
  // Fields that are only declared cost no bytes.
  tsconfigRaw: { compilerOptions: { useDefineForClassFields: false, verbatimModuleSyntax: true } },
  external: dependencies,
  plugins: [browserTwins],
  outdir: 'dist/browser',
});
buildTypes();
