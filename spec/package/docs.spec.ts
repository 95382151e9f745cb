import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { compile, OPTIONS, problemsIn } from './typescript.js';

const pages = [
  'README.md',
  ...readdirSync('docs')
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];
const read = (page) => readFileSync(page, 'utf8');
const samplesOf = (page, language) =>
  [...read(page).matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, 'gms'))].map((match) => match[1]);
// Inside the package, so that `rx-mcp` resolves to its build.
const scratch = 'results/samples';

beforeAll(() => mkdirSync(scratch, { recursive: true }));
afterAll(() => rmSync(scratch, { recursive: true }));

test('every TypeScript sample type-checks', () => {
  const files = pages.flatMap((page) =>
    samplesOf(page, 'ts').map((sample, index) => {
      const file = join(scratch, `${basename(page, '.md')}-${index + 1}.mts`);
      writeFileSync(file, `${sample}\nexport {};\n`);
      return file;
    }),
  );
  expect(files.length).toBeGreaterThan(20);
  expect(problemsIn(compile(files, { ...OPTIONS.node16, types: ['node'] }))).toEqual([]);
});

test("the README's example runs", () => {
  writeFileSync(join(scratch, 'readme.mjs'), samplesOf('README.md', 'js')[0]);
  expect(execFileSync(process.execPath, [join(scratch, 'readme.mjs')], { encoding: 'utf8' })).toContain(
    'The sum of 1 and 2 is 3',
  );
});

test('the tour runs, and lists what another server offers', () => {
  const tour = (...args) => execFileSync(process.execPath, ['docs/examples/tour.mjs', ...args], { encoding: 'utf8' });
  expect(tour()).toMatch(/is 42.*4\/4.*Resource 1.*Resource 1.*Closed/s);
  expect(tour(process.execPath, 'spec/bench/server.mjs', 'stdio')).toMatch(/tools: 3.*echo.*prompts: not offered/s);
});

test('every link leads to a file, and to a heading that is there', () => {
  const anchorsOf = (page) =>
    [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = pages.flatMap((page) =>
    [
      ...read(page)
        .replace(/^```.*?^```/gms, '')
        .matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g),
    ]
      .filter(([, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page;
        return !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor));
      })
      .map(([link]) => `${page} ${link}`),
  );
  expect(broken).toEqual([]);
});
