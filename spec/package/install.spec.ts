import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { buildSync } from 'esbuild';
import { pack, run } from './npm.js';
import { samplesOf } from './samples.js';
import { compile, OPTIONS, problemsIn } from './typescript.js';

const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
const FRAMEWORK_ENTRIES = ['./ai-sdk', './langchain', './openai-agents', './otel'];
const plainEntries = Object.keys(manifest.exports)
  .filter((path) => path !== './package.json' && !FRAMEWORK_ENTRIES.includes(path))
  .map((path) => path.replace('.', 'rx-mcp'));
const server = JSON.stringify({
  command: process.execPath,
  args: [resolve('node_modules/@modelcontextprotocol/server-everything/dist/index.js')],
});
const root = mkdtempSync(join(tmpdir(), 'rx-mcp-package-'));

const CALL = `
  const request = { name: 'get-structured-content', arguments: { location: 'Chicago' } };
  const client = new McpAsyncClient(${server});
  const viaAsync = await firstValueFrom(client.callTool(request));
  await firstValueFrom(client.closeGracefully());
  const blocking = new McpSyncClient(${server});
  const viaSync = blocking.callTool(request);
  blocking.close();
  const kinds = [viaAsync, viaSync].map((result) => typeof result.structuredContent.temperature).join();`;
const REQUIRE = `const { McpAsyncClient, McpSyncClient } = require('rx-mcp'); const { firstValueFrom } = require('rxjs');
  ${plainEntries.map((name) => `require('${name}');`).join('')}`;

let tarball;
beforeAll(() => {
  tarball = pack(root);
});
afterAll(() => rmSync(root, { recursive: true }));

// command.spec.ts installs from a git URL.
describe('installed from npm pack', () => {
  const project = join(root, 'project');
  const write = (file, text) => {
    writeFileSync(join(project, file), text);
    return join(project, file);
  };

  beforeAll(() => {
    mkdirSync(project);
    write('package.json', '{}');
    run(project, 'npm', 'install', '--prefer-offline', tarball);
  });

  test('it brings rxjs, and no optional framework', () => {
    const installed = Object.keys(manifest.peerDependencies).filter((peer) =>
      existsSync(join(project, 'node_modules', peer)),
    );
    // The official server package depends on OpenTelemetry's API.
    expect(installed).toEqual(['@opentelemetry/api', 'rxjs']);
  });

  test('it calls a tool from ESM', () => {
    const imports = plainEntries.map((entry) => `import '${entry}';`).join('');
    write(
      'call.mjs',
      `import { McpAsyncClient, McpSyncClient } from 'rx-mcp'; import { firstValueFrom } from 'rxjs'; ${imports} ${CALL} console.log(kinds);`,
    );
    expect(run(project, process.execPath, 'call.mjs')).toBe('number,number\n');
  });

  test("its Observables are the application's, though it loads only a part of rxjs", () => {
    write(
      'own.mjs',
      `import { McpAsyncClient } from 'rx-mcp'; import { createRequire } from 'node:module';
      const loaded = Object.keys(createRequire(import.meta.url).cache).join();
      const { Observable } = await import('rxjs');
      console.log(new McpAsyncClient(${server}).ping() instanceof Observable, /mergeMap/.test(loaded), /windowToggle/.test(loaded));`,
    );
    expect(run(project, process.execPath, 'own.mjs')).toBe('true true false\n');
  });

  test('it calls a tool from an ESM bundle that leaves rxjs out', () => {
    const entry = write(
      'app.mjs',
      `import { McpAsyncClient } from 'rx-mcp'; import { firstValueFrom } from 'rxjs';
      const call = new McpAsyncClient(${server}).callTool({ name: 'echo', arguments: { message: 'hi' } });
      console.log((await firstValueFrom(call)).content[0].text);`,
    );
    const outfile = join(project, 'bundle.mjs');
    buildSync({ entryPoints: [entry], outfile, bundle: true, platform: 'node', format: 'esm', external: ['rxjs'] });
    expect(run(project, process.execPath, outfile)).toBe('Echo: hi\n');
  });

  test('it calls a tool from CommonJS', () => {
    write('call.cjs', `${REQUIRE} (async () => { ${CALL} console.log(kinds); })();`);
    expect(run(project, process.execPath, 'call.cjs')).toBe('number,number\n');
  });

  test('it calls a tool from a default jest set-up', () => {
    write(
      'call.test.js',
      `${REQUIRE} test('call', async () => { ${CALL} expect(kinds).toBe('number,number'); }, 60000);`,
    );
    const report = JSON.parse(run(project, process.execPath, resolve('node_modules/jest/bin/jest.js'), '--json'));
    expect(report).toMatchObject({ numPassedTests: 1, success: true });
  });

  test('an McpError of one build is an instance of the other', () => {
    write(
      'errors.mjs',
      `import { McpError } from 'rx-mcp'; import { createRequire } from 'node:module';
      const other = createRequire(import.meta.url)('rx-mcp').McpError;
      console.log(other === McpError, new other('closed', '') instanceof McpError, new Error() instanceof McpError);`,
    );
    expect(run(project, process.execPath, 'errors.mjs')).toBe('false true false\n');
  });

  test.each([
    ['node16', 'mts'],
    ['node16', 'cts'],
    ['bundler', 'ts'],
  ])('its types resolve under %s from .%s, without @types/node', (resolution, extension) => {
    const file = write(
      `types.${extension}`,
      `import { McpAsyncClient } from 'rx-mcp';
      ${plainEntries.map((entry, index) => `export * as entry${index} from '${entry}';`).join('\n')}
      // @ts-expect-error A tool's name is a string.
      new McpAsyncClient({ url: 'https://example.com' }).callTool({ name: 1 });`,
    );
    expect(problemsIn(compile([file], { ...OPTIONS[resolution], skipLibCheck: false }))).toEqual([]);
  });
});

test("the README's install lines give a project in which the command of docs/cli.md runs", () => {
  const [packing, ...installing] = samplesOf('README.md', 'sh')[0].trim().split('\n');
  // `npm ci` would replace the node_modules that this run uses. The tarball is where that line puts it.
  expect(packing).toMatch(/^npm ci && npm pack --pack-destination \.\. /);
  mkdirSync(join(root, 'clone'));
  run(join(root, 'clone'), 'sh', '-ec', installing.join('\n'));

  const [command] = samplesOf('docs/cli.md', 'sh')[0].split(' -- ');
  const { command: node, args } = JSON.parse(server);
  expect(run(join(root, 'app'), 'sh', '-c', `${command} -- "$@"`, 'sh', node, ...args)).toBe(
    'The sum of 1 and 2 is 3.\n',
  );
});

test('publint has no complaint', () => {
  expect(run('.', 'npx', 'publint', 'run', tarball, '--strict')).not.toMatch(/Errors:|Warnings:/);
});

test('the types are right for every way of resolving them', () => {
  expect(run('.', 'npx', 'attw', tarball)).toContain('No problems found');
});
