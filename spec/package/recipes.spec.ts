import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import ts from 'typescript';
import { pack, run } from './npm.js';
import { samplesOf } from './samples.js';
import { compile, OPTIONS, problemsIn } from './typescript.js';

/** Only their types are read, so their peers are left out and Node's version does not matter. Next.js needs none. */
const PACKAGES = [
  '@angular/core@22.3.4',
  '@nestjs/common@12.8.0',
  '@nestjs/core@12.8.0',
  '@types/react@19.3.4',
  'rxjs@7.8.2',
];

/** The file that the Next.js recipe leaves to the reader. */
const SESSION = `// lib/session.ts
  export interface User { id: string; token: string }
  export declare function userOf(request: Request): Promise<User | undefined>;`;

const recipes = samplesOf('docs/recipes.md', 'tsx?');
const project = mkdtempSync(join(tmpdir(), 'rx-mcp-recipes-'));

/** Writes a sample to the file that its first line names. */
function write(sample) {
  const file = join(project, /^\/\/ (\S+)\n/.exec(sample)[1]);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, sample);
  return file;
}

function problemsOf(samples) {
  const program = compile([SESSION, ...samples].map(write), {
    ...OPTIONS.bundler,
    jsx: ts.JsxEmit.ReactJSX,
    experimentalDecorators: true,
    paths: { '@/*': [join(project, '*')] },
    types: ['node'],
  });
  return problemsIn(program);
}

beforeAll(() => {
  writeFileSync(join(project, 'package.json'), '{ "type": "module" }');
  const flags = ['--prefer-offline', '--legacy-peer-deps', '--ignore-scripts', '--no-audit'];
  run(project, 'npm', 'install', ...flags, pack(project), ...PACKAGES);
});
afterAll(() => rmSync(project, { recursive: true }));

test("the recipes type-check strictly against the frameworks' own types", () => {
  expect(problemsOf(recipes)).toEqual([]);
});

test('the check finds a misuse of each framework, and of the client in a route', () => {
  const mistakes = [
    ['src/Search.tsx', '() => hub.snapshot()', 'hub.snapshot()'],
    ['src/app/mcp.ts', ', { requireSync: true }', ', { requireSync: 1 }'],
    ['src/main.ts', 'async onApplicationShutdown', 'async onShutdown'],
    ['app/api/search/route.ts', 'signal: request.signal', 'signal: request'],
  ];
  const broken = recipes.map((recipe) =>
    mistakes.reduce((code, [, right, wrong]) => code.replace(right, wrong), recipe),
  );
  const files = problemsOf(broken).map((problem) => problem.split(':')[0]);
  expect(files).toEqual(expect.arrayContaining(mistakes.map(([file]) => join(project, file))));
});
