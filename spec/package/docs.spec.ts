import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import ts from 'typescript';
import { NEVER_FAILING, pages, read, samplesOf, unguardedStreamsIn } from './samples.js';
import { compile, OPTIONS, problemsIn } from './typescript.js';

// Inside the package, so that `rx-mcp` resolves to its build.
const scratch = 'results/samples';

function write(name, code) {
  writeFileSync(join(scratch, name), code);
  return join(scratch, name);
}

/** Runs `code` as a .mjs file. */
function run(code, { flags = [], env = process.env } = {}) {
  const args = [...flags, write('main.mjs', code)];
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { env, encoding: 'utf8', timeout: 120_000 });
  return { status, stdout, stderr };
}

beforeAll(() => mkdirSync(scratch, { recursive: true }));
afterAll(() => rmSync(scratch, { recursive: true }));

test("every TypeScript sample, and each of the README's, type-checks strictly", () => {
  // recipes.spec.ts checks that page, with the frameworks that it needs.
  const files = pages
    .filter((page) => page !== 'docs/recipes.md')
    .flatMap((page) =>
      samplesOf(page, page === 'README.md' ? 'js|ts' : 'ts').map((sample, index) =>
        write(`${basename(page, '.md')}-${index + 1}.mts`, `${sample}\nexport {};\n`),
      ),
    );
  expect(files.length).toBeGreaterThan(20);
  expect(problemsIn(compile(files, { ...OPTIONS.node16, types: ['node'] }))).toEqual([]);
});

test("the package's types hold in a project that has only ES2022 and the DOM", () => {
  const file = write('plain.mts', `${samplesOf('README.md', 'js|ts')[0]}\nimport 'rx-mcp/hub';\n`);
  const options = { ...OPTIONS.node16, target: ts.ScriptTarget.ES2022, skipLibCheck: false };
  expect(problemsIn(compile([file], options))).toEqual([]);
});

describe("the README's samples", () => {
  const [call, streams, agent, ...others] = samplesOf('README.md', 'js|ts');

  /** The AI SDK looks up a model's name in this provider. The model calls one tool, then repeats what that said. */
  const SCRIPTED_MODEL = `
    import { customProvider } from 'ai';
    import { MockLanguageModelV4 } from 'ai/test';
    const call = { type: 'tool-call', toolCallId: '1', toolName: 'demo__get-sum', input: '{"a":19,"b":23}' };
    async function doGenerate({ prompt }) {
      const { output } = prompt.at(-1).content[0];
      const content = [output ? { type: 'text', text: output.value } : call];
      const finishReason = { unified: output ? 'stop' : 'tool-calls' };
      return { content, finishReason, usage: { inputTokens: {}, outputTokens: {} }, warnings: [] };
    }
    const languageModels = { 'openai/gpt-5': new MockLanguageModelV4({ doGenerate }) };
    globalThis.AI_SDK_DEFAULT_PROVIDER = customProvider({ languageModels });`;

  test('are all run here', () => expect(others).toEqual([]));

  test('call a tool', () => {
    expect(run(call)).toEqual({ status: 0, stdout: 'The sum of 1 and 2 is 3.\n', stderr: '' });
  });

  test('follow streams', () => {
    const { stdout, ...ending } = run(streams);
    expect(ending).toEqual({ status: 0, stderr: '' });
    expect(stdout).toMatch(/^\d+ tools$/m);
    expect(stdout).toMatch(/1 of 4.*3 of 4.*operation completed/s);
  });

  test('outlive a server that fails, and say why', () => {
    const ending = run(streams, { env: { PATH: scratch } });
    expect(ending).toMatchObject({ status: 0, stderr: expect.stringContaining('was not found') });
  });

  test('give an agent the tools', () => {
    const flags = ['--import', `./${write('model.mjs', SCRIPTED_MODEL)}`];
    expect(run(agent, { flags })).toMatchObject({ status: 0, stdout: 'The sum of 19 and 23 is 42.\n' });
  });
});

test('the first sample of MCP Apps runs', () => {
  const [sample] = samplesOf('docs/apps.md', 'ts');
  expect(run(sample)).toEqual({ status: 0, stdout: '<p>Cart</p>\n2 items\ndenied\n', stderr: '' });
});

describe('subscriptions', () => {
  const examples = readdirSync('docs/examples', { recursive: true })
    .filter((name) => /\.m?js$/.test(name))
    .map((name) => `docs/examples/${name}`);

  test('handle errors, in every sample and example', () => {
    const programs = [
      ...pages.flatMap((page) => samplesOf(page, 'js|tsx?').map((code) => [page, code])),
      ...examples.map((file) => [file, read(file)]),
    ];
    expect(programs.filter(([, code]) => code.includes('.subscribe(')).length).toBeGreaterThan(5);
    expect(programs.flatMap(([file, code]) => unguardedStreamsIn(code).map((text) => `${file} ${text}`))).toEqual([]);
  });

  test.each([
    ['client.tools$.subscribe(show)', ['client.tools$']],
    ['client.ping().subscribe()', ['client.ping()']],
    ['call$.subscribe({ next: (error) => show({ error }) })', ['call$']],
    ['client.logs$.pipe(concatMap(save)).subscribe()', ['client.logs$.pipe(concatMap(save))']],
    ['client.status$.subscribe(() => call$.subscribe(show))', ['call$']],
    ['call$.subscribe({ next: show, error: show })', []],
    ['call$.subscribe({ error() {} })', []],
    ['call$.pipe(catchError(() => EMPTY)).subscribe(show)', []],
    ['hub.tools$.subscribe(show)', []],
  ])('in %s, the check finds %j', (code, streams) => expect(unguardedStreamsIn(code)).toEqual(streams));

  test('that need no handler are those that the guide names', () => {
    const [, row] = /^\|(.*?)\|.*\| Never \|$/m.exec(read('docs/guide.md'));
    expect(row.match(/\w+\$/g)).toEqual(NEVER_FAILING.client);
  });

  test.each(['cannot start', 'is lost for good'])('that need no handler outlast a server that %s', (fate) => {
    const { stdout, ...ending } = run(`
      import { McpAsyncClient } from 'rx-mcp';
      import { McpHub } from 'rx-mcp/hub';
      import { FakeServer } from 'rx-mcp/testing';
      import { catchError, first, firstValueFrom, ignoreElements, of } from 'rxjs';

      const server = new FakeServer();
      if (${fate === 'cannot start'}) await server.stop();
      const options = { reconnect: { maxAttempts: 1 } };
      const client = new McpAsyncClient(server, options);
      const hub = new McpHub({ mcpServers: { server } }, options);
      const endings = {};
      for (const [owner, names] of Object.entries(${JSON.stringify(NEVER_FAILING)}))
        for (const name of names) {
          const note = (how) => () => (endings[owner + '.' + name] = how);
          ({ client, hub })[owner][name].subscribe({ error: note('error'), complete: note('complete') });
        }

      const failures = Promise.all([
        firstValueFrom(client.tools$.pipe(ignoreElements(), catchError(() => of('failed')))),
        firstValueFrom(hub.status$.pipe(first(({ server }) => server.state === 'error'))),
      ]);
      await Promise.allSettled([client.promises.listTools(), hub.promises.listTools()]);
      await server.stop();
      await failures;
      await Promise.all([client.promises.closeGracefully(), hub.promises.closeGracefully()]);
      console.log(JSON.stringify(endings));`);
    expect(ending).toEqual({ status: 0, stderr: '' });
    const names = Object.entries(NEVER_FAILING).flatMap(([owner, all]) => all.map((name) => `${owner}.${name}`));
    expect(JSON.parse(stdout)).toEqual(Object.fromEntries(names.map((name) => [name, 'complete'])));
  });
});

test('no page has npm or npx fetch the package by its name, which is not ours in any registry', () => {
  const byName = /\b(npx|npm (install|i|add|exec))( [\w@/.-]+)*? rx-mcp(@|(?![\w/.-]))/g;
  expect('npm install rxjs rx-mcp; npx -y rx-mcp list'.match(byName)).toHaveLength(2);
  expect(pages.flatMap((page) => (read(page).match(byName) ?? []).map((line) => `${page} ${line}`))).toEqual([]);
});

test('the tour runs, and lists what another server offers', () => {
  const tour = (...args) => execFileSync(process.execPath, ['docs/examples/tour.mjs', ...args], { encoding: 'utf8' });
  expect(tour()).toMatch(/is 42.*4\/4.*Resource 1.*Resource 1.*Closed/s);
  expect(tour(process.execPath, 'spec/bench/server.mjs', 'stdio')).toMatch(/tools: 6.*echo.*prompts: not offered/s);
});

describe('links', () => {
  const links = pages.flatMap((page) =>
    [
      ...read(page)
        .replace(/^```.*?^```/gms, '')
        .matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g),
    ].map(([, path, anchor]) => ({ page, target: path ? join(dirname(page), path) : page, anchor })),
  );
  const anchorsOf = (page) =>
    [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );

  test('lead to a file, and to a heading that is there', () => {
    const isBroken = ({ target, anchor }) => !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor));
    expect(links.filter(isBroken)).toEqual([]);
  });

  test('lead to what the package ships', () => {
    const isShipped = ({ target }) => [...pages, 'LICENSE', 'docs/dashboard.png'].includes(target);
    expect(links.filter((link) => !isShipped(link))).toEqual([]);
  });

  test('lead from the README to every page', () => {
    const linked = links.filter(({ page }) => page === 'README.md').map(({ target }) => target);
    expect(pages.filter((page) => page !== 'README.md' && !linked.includes(page))).toEqual([]);
  });
});
