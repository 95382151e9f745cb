import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { FakeServer } from 'rx-mcp/testing';
import { startEverything } from '../support/everything.js';
import { launchChromium } from './chromium.js';
import { corsFront } from './cors-front.js';

let browser, site, page, origin, demo, policy;
let faults: string[];
const cleanups = [];

beforeAll(async () => {
  browser = await launchChromium();
  site = spawn(process.execPath, ['docs/examples/dashboard/serve.mjs'], { stdio: ['ignore', 'pipe', 'inherit'] });
  [origin, demo] = String(await once(site.stdout, 'data')).match(/http\S+/g);
}, 60_000);
afterAll(() => {
  site?.kill();
  return browser?.close();
});

beforeEach(async () => {
  faults = [];
  page = await browser.newPage({ viewport: { width: 1120, height: 680 } });
  page.setDefaultTimeout(20_000);
  page.on('pageerror', (error) => faults.push(String(error)));
  await page.exposeFunction('violated', (directive) => faults.push(`CSP: ${directive}`));
  await page.addInitScript("addEventListener('securitypolicyviolation', (event) => violated(event.violatedDirective))");
  policy = (await page.goto(origin)).headers()['content-security-policy'];
});
afterEach(async () => {
  await page?.close();
  await Promise.all(cleanups.splice(0).map((stop) => stop()));
  expect(faults).toEqual([]);
});

const button = (name) => page.getByRole('button', { name, exact: true });
const shown = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
const stateOf = (name, state) => page.locator('#servers li', { hasText: name }).locator(`.state.${state}`).waitFor();

async function add(name, url, state = 'connected') {
  await page.getByLabel('Name').fill(name);
  await page.getByLabel('URL').fill(url);
  await button('Add server').click();
  await stateOf(name, state);
  return page.locator('#servers li', { hasText: name }).innerText();
}

async function start(tool, input = {}) {
  await button(tool).click();
  await page.getByLabel('Arguments').fill(JSON.stringify(input));
  await button('Call').click();
}

async function outcome() {
  await shown('#step', /^(Done|Failed)$/);
  return `${await page.innerText('#step')}: ${await page.innerText('#result')}`;
}
const call = (tool, input?) => start(tool, input).then(outcome);

async function everything(transport, port?) {
  const server = await startEverything(transport, port);
  cleanups.push(server.stop);
  return server;
}

async function fake(options, type?, cors?) {
  const server = new FakeServer({ tools: { hello: () => 'hi' }, ...options });
  const front = await corsFront(await server.listen(type), cors);
  cleanups.push(front.stop, () => server.stop());
  return { server, url: front.url };
}

test('the page runs under a policy that refuses eval', async () => {
  expect(policy).toMatch(/script-src 'self';/);
  expect(policy).not.toContain('unsafe');
  await page.route('**/probe.js', (route) =>
    route.fulfill({ contentType: 'text/javascript', body: 'export const run = () => new Function("return 1")();' }),
  );
  await expect(page.evaluate("import('/probe.js').then(({ run }) => run())")).rejects.toThrow('EvalError');
  while (faults.length === 0) await page.evaluate('0');
  faults = [];
});

test.each(['sse', 'http'])(
  'server-everything over %s: tools, progress, and a restart',
  async (transport) => {
    const server = await everything(transport);
    expect(await add('real', server.url)).toContain(`· ${transport} · 2025-11-25`);
    await shown('#servers', `${await page.locator('#tools li').count()} tools`);
    expect(await call('real__get-sum', { a: 1, b: 2 })).toBe('Done: The sum of 1 and 2 is 3.');
    expect(await call('real__get-structured-content', { location: 'Chicago' })).toMatch(/^Done: .*temperature/);

    await start('real__trigger-long-running-operation', { duration: 600, steps: 6000 });
    await shown('#notifications', 'progress');
    await button('Cancel').click();

    await server.stop();
    await stateOf('real', 'connecting');
    await everything(transport, server.port);
    await stateOf('real', 'connected');
    expect(await call('real__echo', { message: 'again' })).toBe('Done: Echo: again');
    expect(await call('real__toggle-simulated-logging')).toMatch(/^Done/);
    await shown('#notifications', '"level"');
  },
  60_000,
);

test('the demo server speaks the stateless revision, and can be removed', async () => {
  expect(await add('demo', demo)).toContain('2 tools · http · 2026-07-28');
  expect(await call('demo__add', { a: 1, b: 2 })).toMatch(/^Done.*"sum": 3/s);
  expect(await call('demo__brew', { steps: 1 })).toBe('Done: The tea is ready.');
  await add('demo', demo);
  await shown('#refusal', 'already');
  await button('Remove demo').click();
  await page.locator('#tools:empty').waitFor();
});

describe.each([
  ['2024-11-05', 'sse'],
  ['2025-11-25', 'http'],
  ['2026-07-28', 'http'],
])('revision %s over %s', (protocolVersion, type) => {
  test('progress moves the bar, and Cancel reaches the server', async () => {
    let cancelled;
    const slow = (_input, { progress, signal }) => {
      cancelled = once(signal, 'abort');
      progress(1, 4, 'A quarter');
      return cancelled;
    };
    await add('fake', (await fake({ protocolVersion, tools: { slow } }, type)).url);
    await start('fake__slow');
    await shown('#step', 'A quarter');
    expect(await page.getAttribute('progress', 'value')).toBe('0.25');
    await button('Cancel').click();
    await cancelled;
    expect(await page.innerText('#step')).toBe('Cancelled');
  });

  test('the tools follow a change, and a restart with other ones', async () => {
    const { server, url } = await fake({ protocolVersion }, type);
    await add('fake', url);
    server.update({ tools: { second: () => 2 } });
    expect(await call('fake__second')).toBe('Done: 2');
    await shown('#notifications', 'tools/list_changed');
    await server.restart({ tools: { third: () => 3 } });
    expect(await call('fake__third')).toBe('Done: 3');
  });

  test.each([
    ['a tool that may have run is not repeated', {}, /^Failed(?!.*CORS).*may have run/, 1],
    ['a read-only tool waits for it to come back', { readOnlyHint: true }, /^Done: back$/, 2],
  ])('when the server dies in a call, %s', async (_what, annotations, expected, runs) => {
    const run = (_input, { progress, signal }) => {
      progress(1, 2, 'Halfway');
      return once(signal, 'abort');
    };
    const { server, url } = await fake({ protocolVersion, tools: { work: { annotations, run } } }, type);
    await add('fake', url);
    await start('fake__work');
    await shown('#step', 'Halfway');
    await server.stop();
    await stateOf('fake', 'connecting');
    await server.restart({ tools: { work: { annotations, run: () => 'back' } } });
    expect(await outcome()).toMatch(expected);
    expect(server.received('tools/call')).toHaveLength(runs);
  });
});

test('a server with no stream to break is found to be away by the next call', async () => {
  const { server, url } = await fake({ capabilities: { tools: {} } });
  await add('fake', url);
  await server.stop();
  await start('fake__hello');
  await shown('#servers .connecting', 'connecting');
  await server.restart();
  expect(await outcome()).toMatch(/^Failed.*may have run/);
  expect(await call('fake__hello')).toBe('Done: hi');
});

test('if Chromium itself sends a call again over a cut connection, it has the same id', async () => {
  const { server, url } = await fake({});
  await add('fake', url);
  server.fail('tools/call', 'drop-after-running');
  await call('fake__hello');
  expect(new Set(server.received('tools/call').map(({ id }) => id)).size).toBe(1);
});

test('output is checked against its schema without eval', async () => {
  const outputSchema = { type: 'object', properties: { code: { type: 'string', pattern: '^[A-Z]+$' } } };
  await add('fake', (await fake({ tools: { echo: { outputSchema, run: (input) => input } } })).url);
  expect(await call('fake__echo', { code: 'OK' })).toMatch(/^Done/);
  expect(await call('fake__echo', { code: 7 })).toMatch(/^Failed.*#\/code/);
});

test('text from a server stays text', async () => {
  const html = '<img src=x onerror=alert(1)><i>text</i>';
  const run = (_input, { progress }) => {
    progress(1, 2, html);
    return html;
  };
  const { server, url } = await fake({ tools: { markup: { description: html, run } } });
  await add('fake', url);
  expect(await call('fake__markup')).toBe(`Done: ${html}`);
  expect(await page.innerText('#description')).toBe(html);
  await shown('#notifications', html);
  server.fail('*', { status: 403, body: html }, Infinity);
  expect(await call('fake__markup')).toContain(html);
  expect(await add(html, url, 'error')).toContain(`HTTP 403: ${html}`);
  expect(await page.locator('img, i').count()).toBe(0);
});

describe('CORS', () => {
  test('a server without it gives an error that suggests it, and the others go on', async () => {
    await add('demo', demo);
    expect(await add('closed', (await fake({}, 'http', { covers: () => false })).url, 'error')).toContain('CORS');
    expect(await call('demo__add', { a: 1, b: 2 })).toMatch(/^Done/);
  });

  test.each([
    ['2024-11-05', 'sse', 'content-type'],
    ['2025-03-26', 'http', 'content-type, mcp-session-id'],
    ['2025-11-25', 'http', 'content-type, mcp-session-id, mcp-protocol-version'],
  ])(
    'a server of %s that allows only the headers of that revision works',
    async (protocolVersion, type, allowHeaders) => {
      await add('fake', (await fake({ protocolVersion }, type, { allowHeaders })).url);
      expect(await call('fake__hello')).toBe('Done: hi');
    },
  );

  test('an HTTP+SSE server that has it only on its own routes is found', async () => {
    const covers = (method, path) => method === 'GET' || path !== '/sse';
    expect(await add('fake', (await fake({ protocolVersion: '2024-11-05' }, 'sse', { covers })).url)).toContain('sse');
    expect(await call('fake__hello')).toBe('Done: hi');
  });

  test('a session id that is not exposed is named as the likely cause', async () => {
    await add('fake', (await fake({ protocolVersion: '2025-11-25' }, 'http', { exposeHeaders: '' })).url, 'connecting');
    await shown('.fault', /CORS.*Mcp-Session-Id/);
  });

  test('a stateless server that refuses the headers of its revision is not taken for an old one', async () => {
    expect(await add('fake', (await fake({}, 'http', { allowHeaders: 'content-type' })).url, 'error')).toContain(
      'CORS',
    );
  });
});
