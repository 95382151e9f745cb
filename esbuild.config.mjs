// Builds dist/: ESM and CommonJS for Node, ESM for browsers and for workerd, the command, and the types.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname, join, resolve } from 'node:path';
import { build, transform } from 'esbuild';

const require = createRequire(import.meta.url);
const manifest = require('./package.json');

const entryPoints = Object.values(manifest.exports)
  .filter((entry) => entry.import)
  .map(({ import: { types, default: file } }) => ({
    in: types.replace(/^.*types\/(.*)\.d\.ts$/, 'src/$1.ts'),
    out: file.replace(/^.*\/(.*)\.js$/, '$1'),
  }));
const worker = { in: 'src/sync/worker/main.ts', out: 'sync-worker' };
const dependencies = Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies });
const RXJS_INDEX = join(require.resolve('rxjs/package.json'), '../dist/esm/index.js');
const common = { bundle: true, splitting: true, format: 'esm', target: 'es2022', logLevel: 'warning' };

/** Its browser twin is about CORS, hidden redirects and a browser's own cookies, and workerd has none of those. */
const SAME_ON_WORKERD = ['user-agent.js'];

/** `x.<platform>.ts` stands in for `x.ts`, for the first of `platformsFor(file)` that has such a twin. */
const twins = (platformsFor) => ({
  name: 'twins',
  setup(bundler) {
    bundler.onResolve({ filter: /^\..*\.js$/ }, ({ path, resolveDir }) => {
      const twin = platformsFor(basename(path))
        .map((platform) => resolve(resolveDir, path.replace(/\.js$/, `.${platform}.ts`)))
        .find(existsSync);
      return twin && { path: twin };
    });
  },
});

/** The CommonJS dependencies that require Node's own modules. Each is loaded through a file that lends it `require`. */
const NEED_REQUIRE = ['cross-fetch', 'cross-spawn', 'dotenv', 'http-proxy-agent', 'https-proxy-agent', 'yaml'];

const throughLoaders = {
  name: 'through-loaders',
  setup(bundler) {
    const filter = new RegExp(`^(${NEED_REQUIRE.join('|')})$`);
    bundler.onResolve({ filter }, ({ path }) => ({ path: `./load-${path}.cjs`, external: true, sideEffects: false }));
  },
};

function writeLoaders(folder) {
  cpSync('esbuild.lend-require.cjs', join(folder, 'lend-require.cjs'));
  for (const name of NEED_REQUIRE) {
    // Node finds the named exports by this very form of assignment.
    const loader = `require('./lend-require.cjs')(() => {\n  module.exports = require('${name}');\n});\n`;
    writeFileSync(join(folder, `load-${name}.cjs`), loader);
  }
}

/**
 * `#rxjs` is the part of the application's rxjs that is in use. Node gets each name from its own module, since with the
 * other half `cold` takes 30% longer. A bundler gets plain `rxjs`, which it may have been told to leave out.
 */
function writeRxjsInUse() {
  const code = readdirSync('dist/esm').map((file) => readFileSync(join('dist/esm', file), 'utf8'));
  const imports = code.flatMap((text) => [...text.matchAll(/import \{([^}]*)\} from "#rxjs"/g)]);
  const inUse = new Set(imports.flatMap(([, names]) => names.match(/\w+/g)));
  const modules = [...readFileSync(RXJS_INDEX, 'utf8').matchAll(/\{(.*)\} from '\.(.*)'/g)]
    .flatMap(([, names, file]) => names.match(/\w+/g).map((name) => ({ name, file })))
    .filter(({ name }) => inUse.has(name));
  const lines = modules.map(({ name, file }) => `exports.${name} = require('rxjs${file}').${name};\n`);
  writeFileSync('dist/esm/rxjs.cjs', lines.join(''));
  writeFileSync('dist/esm/rxjs.js', `export { ${modules.map(({ name }) => name).join(', ')} } from 'rxjs';\n`);
}

const rxjsInUse = {
  name: 'rxjs-in-use',
  setup(bundler) {
    bundler.onResolve({ filter: /^rxjs$/ }, () => ({ path: '#rxjs', external: true, sideEffects: false }));
  },
};

/** esbuild makes a chunk for each set of entries that share a file. With the client in thirty, `cold` takes 20% longer. */
const clientInOneChunk = {
  name: 'client-in-one-chunk',
  setup(bundler) {
    // The import runs nothing. It only makes each entry reach all that the root does.
    bundler.initialOptions.logOverride = { 'ignored-bare-import': 'silent' };
    const [root, ...others] = [...entryPoints, worker].map((entry) => resolve(entry.in));
    const needClient = others.filter((file) => !file.includes('providers'));
    bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => {
      if (!needClient.includes(path)) return undefined;
      return { contents: `import ${JSON.stringify(root)};${readFileSync(path, 'utf8')}`, loader: 'ts' };
    });
  },
};

/** The dependencies whose parts in use go into the Node builds, each with the file of its licence. */
const INLINED = {
  // Node would load all of it, every locale included, and stdio-cold would take 15% longer.
  zod: 'LICENSE',
  // Its UMD entry breaks when an application is bundled for Node.
  'jsonc-parser': 'LICENSE.md',
  // These are ESM only, which a default jest set-up cannot require.
  '@exodus/bytes': 'LICENSE',
  '@noble/hashes': 'LICENSE',
  'image-dimensions': 'license',
  leven: 'license',
  stemmer: 'license',
  // Only its English is used, and Node would load every language.
  stopword: 'LICENSE',
};

async function buildNode() {
  const external = dependencies.filter((name) => !(name in INLINED));
  await build({
    ...common,
    entryPoints: [...entryPoints, worker],
    external,
    plugins: [throughLoaders, rxjsInUse, clientInOneChunk],
    mainFields: ['module', 'main'],
    platform: 'node',
    outdir: 'dist/esm',
  });
}

/** esbuild shares chunks in ESM only, so CommonJS is those same chunks, converted one by one. */
async function buildCommonJs() {
  mkdirSync('dist/cjs');
  writeFileSync('dist/cjs/package.json', '{ "type": "commonjs", "sideEffects": false }\n');
  for (const file of readdirSync('dist/esm')) {
    const source = readFileSync(join('dist/esm', file), 'utf8');
    const { code } = await transform(source.replaceAll('"#rxjs"', '"rxjs"'), {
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

/** The command has these inside too, each with the file of its licence. */
const IN_COMMAND = { rxjs: 'LICENSE.txt', commander: 'LICENSE' };

/** Gives the command a config format only once a file has it. */
const formatsOnUse = {
  name: 'formats-on-use',
  setup(bundler) {
    bundler.onResolve({ filter: /^\.\/(yaml|toml)\.js$/ }, ({ path, resolveDir }) => ({
      path: basename(path, '.js'),
      namespace: 'on-use',
      pluginData: resolveDir,
    }));
    bundler.onLoad({ filter: /./, namespace: 'on-use' }, ({ path, pluginData }) => ({
      contents: `export const ${path} = new Proxy({}, { get: (_, key) => require('./${path}.ts').${path}[key] });`,
      resolveDir: pluginData,
    }));
  },
};

/** Only those in use stay. From CommonJS, esbuild would copy all of a module's exports for each file that imports it. */
const exportsOf = (builtin) =>
  Object.keys(require(builtin))
    .map((name) => `export const ${name} = /* @__PURE__ */ (() => require('${builtin}').${name})();`)
    .concat(`export default /* @__PURE__ */ (() => require('${builtin}'))();`)
    .join('\n');

/** An `import` of what stays outside would be hoisted. This loads it when the module that needs it first runs. */
const requiredOnUse = (names) => ({
  name: 'required-on-use',
  setup(bundler) {
    bundler.onResolve({ filter: new RegExp(`^(node:.*|${names.join('|')})$`) }, ({ path, kind }) =>
      kind === 'import-statement' ? { path, namespace: 'required', sideEffects: false } : { path, external: true },
    );
    bundler.onLoad({ filter: /./, namespace: 'required' }, ({ path }) => ({
      contents: path.startsWith('node:')
        ? exportsOf(path)
        : `module.exports = require('${NEED_REQUIRE.includes(path) ? `../esm/load-${path}.cjs` : path}');`,
    }));
  },
});

/** Only serving and recordings need these entries. Inside the command they would add a seventh to what each start has to parse. */
const entriesOutside = {
  name: 'entries-outside',
  setup(bundler) {
    bundler.onResolve({ filter: /\/(server|search|testing)\/index\.js$/ }, ({ path }) => ({
      path: `../esm/${basename(dirname(path))}.js`,
      external: true,
    }));
  },
};

/** One file with its own copy of the library. Importing the library as a user does takes twice the CPU time. */
async function buildCommand() {
  const outside = dependencies.filter((name) => !(name in INLINED || name in IN_COMMAND));
  // esbuild makes a file that starts with `#!` executable.
  await build({
    ...common,
    splitting: false,
    // Every start reads and scans the whole file.
    minifyWhitespace: true,
    entryPoints: ['src/cli/main.ts'],
    external: ['../esm/*'],
    plugins: [formatsOnUse, entriesOutside, requiredOnUse(outside)],
    // publint takes the file for CommonJS unless it finds `import.meta` after a space.
    banner: { js: "const require = process.getBuiltinModule('node:module').createRequire( import.meta.url);" },
    // Of its ES modules, only the parts in use go in.
    alias: { rxjs: RXJS_INDEX },
    mainFields: ['module', 'main'],
    platform: 'node',
    outfile: manifest.bin['rx-mcp'],
  });
}

function copyLicences() {
  for (const [name, file] of Object.entries({ ...INLINED, ...IN_COMMAND })) {
    const folder = require.resolve.paths(name).find((path) => existsSync(join(path, name)));
    cpSync(join(folder, name, file), `dist/LICENSE.${name.replace('@', '').replace('/', '-')}`);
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
  rmSync('dist/esm/types/cli', { recursive: true });
  // A project whose target is below ESNext knows no `Symbol.dispose`.
  for (const name of readdirSync('dist/esm/types', { recursive: true }).filter((each) => each.endsWith('.d.ts'))) {
    const file = join('dist/esm/types', name);
    const text = readFileSync(file, 'utf8');
    if (/Symbol\.\w*dispose/i.test(text)) writeFileSync(file, `/// <reference lib="esnext.disposable" />\n${text}`);
  }
  cpSync('dist/esm/types', 'dist/cjs/types', { recursive: true });
}

rmSync('dist', { recursive: true, force: true });
await buildNode();
await buildCommonJs();
writeRxjsInUse();
writeLoaders('dist/esm');
writeLoaders('dist/cjs');
await buildCommand();
copyLicences();
await build({
  ...common,
  entryPoints,
  external: dependencies,
  plugins: [twins(() => ['browser'])],
  outdir: 'dist/browser',
});
await build({
  ...common,
  entryPoints,
  external: dependencies,
  plugins: [twins((file) => (SAME_ON_WORKERD.includes(file) ? [] : ['workerd', 'browser']))],
  inject: ['src/platform/workerd/globals.ts'],
  outdir: 'dist/workerd',
});
buildTypes();
