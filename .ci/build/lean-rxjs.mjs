import { readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, relative } from 'node:path';

const require = createRequire(import.meta.url);

/** The root entry takes rxjs from `#rxjs`, and the names that it takes are added to `parts`. */
export const leanRxjs = (parts) => ({
  name: 'lean-rxjs',
  setup(bundler) {
    bundler.onResolve({ filter: /^rxjs$/ }, ({ importer }) => {
      if (!/^(support|transport|session|client|builder|sync)\b/.test(relative('src', importer))) return undefined;
      const [, names] = /import \{([^}]*)\} from 'rxjs'/.exec(readFileSync(importer, 'utf8'));
      for (const name of names.split(',')) if (/^\s*\w+\s*$/.test(name)) parts.add(name.trim());
      return { path: '#rxjs', external: true };
    });
  },
});

/** Loading all of rxjs would be most of a cold start. These are the same modules, so there is still one copy. */
export function writeRxjsParts(parts) {
  const index = readFileSync(join(dirname(require.resolve('rxjs/package.json')), 'dist/esm/index.js'), 'utf8');
  const lines = [...parts].sort().map((name) => {
    const [, path] = new RegExp(`export \\{[^}]*\\b${name}\\b[^}]*\\} from '\\./(.*)'`).exec(index);
    return `exports.${name} = require('rxjs/${path}').${name};\n`;
  });
  writeFileSync('dist/esm/rxjs-parts.cjs', lines.join(''));
  // For bundlers, which cannot keep a `require` of an external rxjs in ESM output.
  writeFileSync('dist/esm/rxjs-whole.js', `export { ${[...parts].join(', ')} } from 'rxjs';\n`);
}
