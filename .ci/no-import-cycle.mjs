// An ESLint rule. That of eslint-plugin-import lets type imports pass, which tangle the files for a reader all the same.
import { existsSync, readFileSync } from 'node:fs';
import { dirname, relative, resolve } from 'node:path';
import ts from 'typescript';

const imports = new Map();

function importsOf(file) {
  if (!imports.has(file)) {
    const names = ts.preProcessFile(readFileSync(file, 'utf8')).importedFiles.map(({ fileName }) => fileName);
    const files = names
      .filter((name) => name.startsWith('.'))
      .map((name) => resolve(dirname(file), name.replace(/\.js$/, '.ts')));
    imports.set(file, files.filter(existsSync));
  }
  return imports.get(file);
}

/** The shortest chain of imports that leads from `start` back to it. */
function cycleThrough(start) {
  const chains = new Map([[start, [start]]]);
  for (const [file, chain] of chains) {
    for (const next of importsOf(file)) {
      if (next === start) return [...chain, start];
      if (!chains.has(next)) chains.set(next, [...chain, next]);
    }
  }
}

export default {
  create: (context) => ({
    Program(node) {
      imports.delete(context.filename);
      const cycle = cycleThrough(context.filename)?.map((file) => relative(context.cwd, file));
      if (cycle) context.report({ node, message: `An import cycle: ${cycle.join(' → ')}` });
    },
  }),
};
