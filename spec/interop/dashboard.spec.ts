import { once } from 'node:events';
import { FakeServer } from 'rx-mcp/testing';
import { startEverything } from '../support/everything.js';
import { withoutSessions } from '../support/sessionless.js';
import { launchChromium } from './chromium.js';
import { corsFront } from './cors-front.js';
import { freePair, holdPort, startDashboard } from './dashboard-process.js';
import { tokenGate } from './token-gate.js';

let browser, context, site, page, origin, demo, policy;
let faults: string[];
const cleanups = [];

beforeAll(async () => {
  browser = await launchChromium();
  site = await startDashboard(0);
  [origin, demo] = [site.origin, site.demo];
}, 60_000);
afterAll(() => Promise.all([site?.stop(), browser?.close()]));

beforeEach(async () => {
  faults = [];
  context = await browser.newContext({ viewport: { width: 1120, height: 680 } });
  context.setDefaultTimeout(20_000);
  context.on('weberror', (fault) => faults.push(String(fault.error())));
  await context.exposeFunction('violated', (directive) => faults.push(`CSP: ${directive}`));
  await context.addInitScript(
    "addEventListener('securitypolicyviolation', (event) => violated(event.violatedDirective))",
  );
  page = await context.newPage();
  policy = (await page.goto(origin)).headers()['content-security-policy'];
});
afterEach(async () => {
  await context?.close();
  await Promise.all(cleanups.splice(0).map((stop) => stop()));
  expect(faults).toEqual([]);
});

const button = (name) => page.getByRole('button', { name, exact: true });
const shown = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
const stateOf = (name, state) => page.locator('#servers li', { hasText: name }).locator(`.state.${state}`).waitFor();

const labelled = (label) => page.getByLabel(label, { exact: true });
const serverNames = () => page.locator('#servers b').allInnerTexts();
const stored = () => page.evaluate('({ ...localStorage })');
const focused = () => page.evaluate('document.activeElement.ariaLabel ?? document.activeElement.textContent');

async function add(name, url, state = 'connected', token = '') {
  await labelled('Name').fill(name);
  await labelled('URL').fill(url);
  if (token) await labelled('Token').fill(token);
  await button('Add server').click();
  await stateOf(name, state);
  return page.locator('#servers li', { hasText: name }).innerText();
}

async function enter(label, text) {
  await labelled(label).fill(text);
  await labelled(label).press('Enter');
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
  expect(await add('demo', demo)).toContain('4 tools · http · 2026-07-28');
  expect(await call('demo__add', { a: 1, b: 2 })).toMatch(/^Done.*"sum": 3/s);
  expect(await call('demo__brew', { steps: 1 })).toBe('Done: The tea is ready.');
  await add('demo', demo);
  await shown('#add .refusal', 'already');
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

describe('the row of a server', () => {
  test.each([
    ['while the page is idle', () => call('demo__add', { a: 1, b: 2 })],
    ['during a call', () => start('demo__brew', { steps: 1000 }).then(() => shown('#step', 'Step'))],
  ])(
    'changes when the demo server stops %s',
    async (_when, use) => {
      const own = await startDashboard(0);
      cleanups.push(own.stop);
      await page.goto(own.origin);
      await add('demo', own.demo);
      await use();
      await own.stop();
      await stateOf('demo', 'connecting');
      await shown('#servers .fault', 'may be down');
    },
    60_000,
  );

  test('says what a server that hangs is waited for, and names no option of the library', async () => {
    await page.clock.install();
    await page.reload();
    const { server, url } = await fake({});
    server.fail('*', 'silence', Infinity);
    expect(await add('mute', url, 'connecting')).toContain('Waiting for the server to answer');
    await server.waitFor('server/discover');
    await page.clock.fastForward(60_000);
    await shown('#servers .fault', /not ready within 60000 ms\. Check that it is an MCP server[^.]*\.$/);
  });

  test('says so if it is the list of tools that hangs', async () => {
    await page.clock.install();
    await page.reload();
    const { server, url } = await fake({ protocolVersion: '2025-11-25' });
    server.fail('tools/list', 'silence', Infinity);
    await add('mute', url, 'connecting');
    await shown('#servers', 'Waiting for its list of tools');
    await server.waitFor('tools/list');
    await page.clock.fastForward(10_000);
    await shown('#servers .fault', /no answer within \d+ ms\. Check that it is an MCP server[^.]*\.$/);
  }, 60_000);

  test('shows that one call after another fails, until one is answered', async () => {
    const { server, url } = await fake({});
    await add('fake', url);
    server.fail('*', { status: 500 }, Infinity);
    for (let calls = 0; calls < 5; calls++) await call('fake__hello');
    await stateOf('fake', 'failing');
    await shown('#servers .fault', 'HTTP 500');
    await server.restart();
    expect(await call('fake__hello')).toBe('Done: hi');
    await stateOf('fake', 'connected');
  });
});

test('if Chromium itself sends a call again over a cut connection, it has the same id', async () => {
  const { server, url } = await fake({});
  await add('fake', url);
  server.fail('tools/call', 'drop-after-running');
  await call('fake__hello');
  expect(new Set(server.received('tools/call').map(({ id }) => id)).size).toBe(1);
});

test('output is checked without eval, and a result that misses its schema is shown with a note', async () => {
  const outputSchema = { type: 'object', properties: { code: { type: 'string', pattern: '^[A-Z]+$' } } };
  await add('fake', (await fake({ tools: { echo: { outputSchema, run: (input) => input } } })).url);
  expect(await call('fake__echo', { code: 'OK' })).toMatch(/^Done: {"code":"OK"}/);
  expect(await call('fake__echo', { code: 7 })).toMatch(/^Done: .*does not fit.*#\/code.*"code": 7/s);
  expect(await page.innerText('#result')).not.toContain("error's data");
});

test("an error's data is shown, as text and without the token", async () => {
  const { server, url } = await fake({});
  await add('fake', url, 'connected', 'a-secret-token');
  const data = { field: '<i>city</i>', seen: 'a-secret-token' };
  server.fail('tools/call', { error: { code: -32602, message: 'Bad input', data } });
  const result = await call('fake__hello');
  expect(result).toMatch(/^Failed.*Bad input.*Details.*"field": "<i>city<\/i>"/s);
  expect(result).not.toContain('a-secret-token');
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

describe('stored servers', () => {
  const keyOf = (name) => `rx-mcp-dashboard:server:${name}`;
  /** Format 1. Browsers hold such records, so it must stay readable. */
  const sample = (url) => `{"version":1,"url":"${url}","added":1767225600000,"omitted":["token"]}`;

  async function reloadWith(name, text) {
    await page.evaluate(([key, value]) => localStorage.setItem(key, value), [keyOf(name), text]);
    await page.reload();
  }

  test('come back after a reload, in their order, unless they were removed', async () => {
    for (const name of ['zulu', 'gone', '__proto__', '99']) await add(name, demo);
    await button('Remove gone').click();
    await page.reload();
    expect(await call('zulu__add', { a: 1, b: 2 })).toMatch(/^Done/);
    expect(await serverNames()).toEqual(['zulu', '__proto__', '99']);
  });

  test('format 1 is written and read', async () => {
    await page.clock.setFixedTime(1767225600000);
    await add('written', demo, 'connected', 'a-secret');
    expect(await stored()).toEqual({ [keyOf('written')]: sample(demo) });
    await reloadWith('pinned', sample(demo));
    await stateOf('pinned', 'connected');
    await labelled('Token for pinned').waitFor();
  });

  /** Reloads a server whose address must be entered again. Returns the addresses that the page asks for from then on. */
  async function reloadIncomplete(name) {
    const asked = new Set();
    page.on('request', (request) => request.url().startsWith(origin) || asked.add(request.url()));
    await page.reload();
    await stateOf(name, 'disconnected');
    await shown('#servers', 'Enter the whole address again');
    await labelled(`Address of ${name}`).press('Enter');
    expect([await labelled(`Address of ${name}`).inputValue(), await page.innerText('#tools')]).toEqual(['', '']);
    return asked;
  }

  test.each(['?env=staging', '/0123456789abcdef0123456789abcdef', '/k3Y9'])(
    'an address that ends in %s is never used without that',
    async (end) => {
      const url = (await fake({})).url + end;
      await add('staging', url);
      const asked = await reloadIncomplete('staging');
      expect(JSON.stringify(await stored())).not.toContain(end);
      await enter('Address of staging', url);
      expect(await call('staging__hello')).toBe('Done: hi');
      expect([...asked]).toEqual([url]);
    },
  );

  // As release 0.1.0 wrote them. It wrote the last when Connect was pressed on the shortened address.
  test.each([
    '{"version":1,"url":"URL","added":1767225600000,"omitted":["address"]}',
    '{"version":1,"url":"URL/...","added":1767225600000,"omitted":["token","address"]}',
    '{"version":1,"url":"URL/...","added":1767225600000,"omitted":[]}',
  ])('the shortened record %s waits for its address', async (record) => {
    const { url } = await fake({});
    await reloadWith('old', record.replace('URL', url));
    const asked = await reloadIncomplete('old');
    await enter('Address of old', `${url}?env=staging`);
    expect(await call('old__hello')).toBe('Done: hi');
    expect([...asked]).toEqual([`${url}?env=staging`]);
  });

  test('a whole address that the release stored opens, also one that would be shortened today', async () => {
    await reloadWith('old', `{"version":1,"url":"${(await fake({})).url}/Team1","added":1767225600000,"omitted":[]}`);
    expect(await call('old__hello')).toBe('Done: hi');
  });

  test('a tab leaves an address to which another tab has added a query, and follows it back', async () => {
    const { url } = await fake({});
    const [first, second] = [page, await context.newPage()];
    await second.goto(origin);
    await add('shared', url);
    await button('Edit shared').click();
    await enter('Address of shared', `${url}?env=staging`);
    page = second;
    await stateOf('shared', 'disconnected');
    await enter('Address of shared', url);
    await stateOf('shared', 'connected');
    await first.waitForRequest(url);
  });

  test.each([
    ['damaged', '{"version":1,'],
    ['misshapen', '{"version":1,"url":7}'],
    ['newer', sample('http://127.0.0.1/').replace('1', '2')],
  ])('a %s record is reported, and kept until it is discarded', async (_what, text) => {
    await reloadWith('odd', text);
    await shown('#storage', '"odd" is damaged, or from a newer dashboard');
    await add('odd', demo);
    await button('Remove odd').click();
    await add('odd', demo);
    await add('sound', demo);
    expect(await stored()).toEqual({ [keyOf('odd')]: text, [keyOf('sound')]: expect.stringContaining(demo) });
    await button('Discard it').click();
    expect(await page.isVisible('#storage')).toBe(false);
    expect((await stored())[keyOf('odd')]).toContain(demo);
  });

  test.each([
    ['blocked', "Object.defineProperty(window, 'localStorage', { get() { throw new DOMException('no'); } })"],
    ['full', "Storage.prototype.setItem = () => { throw new DOMException('no', 'QuotaExceededError'); }"],
  ])('with %s storage the page works, and says that nothing is kept', async (_what, script) => {
    await page.addInitScript(script);
    await page.reload();
    await add('demo', demo);
    expect(await call('demo__add', { a: 1, b: 2 })).toMatch(/^Done/);
    expect(await page.locator('#storage:visible').innerText()).toContain('only until a reload');
  });

  test('two tabs share one list', async () => {
    const [first, second] = [page, await context.newPage()];
    await second.goto(origin);
    await add('one', demo);
    page = second;
    await add('two', demo);
    await add('three', demo);
    page = first;
    await stateOf('three', 'connected');
    await button('Remove two').click();
    await second.getByLabel('Remove two').waitFor({ state: 'detached' });
    await page.reload();
    expect(await serverNames()).toEqual(['one', 'three']);
  });

  test.each([
    ['  ', 'http://127.0.0.1/', 'Give the server a name'],
    ['odd', 'localhost:3000/mcp', 'must start with http'],
  ])('the name "%s" with the address %s is refused', async (name, url, message) => {
    await labelled('Name').fill(name);
    await labelled('URL').fill(url);
    await button('Add server').click();
    expect(await page.innerText('#add .refusal')).toContain(message);
    expect([await serverNames(), await stored()]).toEqual([[], {}]);
  });
});

describe('tokens', () => {
  const TOKEN = 'open-sesame';

  async function guarded() {
    const server = new FakeServer({ tools: { hello: () => 'hi' } });
    const gate = await tokenGate(await server.listen(), TOKEN);
    const front = await corsFront(gate.url);
    cleanups.push(front.stop, gate.stop, () => server.stop());
    return front.url;
  }

  test('one is sent but not stored, and is asked for after a reload', async () => {
    await add('safe', await guarded(), 'connected', TOKEN);
    expect(JSON.stringify(await stored()) + (await page.content())).not.toContain(TOKEN);
    await page.reload();
    await shown('#servers', 'Its token was not stored');
    await enter('Token for safe', `Bearer ${TOKEN}`);
    expect(await call('safe__hello')).toBe('Done: hi');
    expect(JSON.stringify(await stored())).not.toContain(TOKEN);
  });

  test('a missing or wrong one can be corrected, and the focus stays in the row', async () => {
    const row = await add('safe', await guarded(), 'error');
    expect(row).toContain("HTTP 401). Enter a valid token in the server's row.");
    const refused = page.waitForResponse((response) => response.request().headers().authorization === 'Bearer wrong');
    await enter('Token for safe', 'wrong');
    await refused;
    await stateOf('safe', 'error');
    expect(await focused()).toBe('Token for safe');
    await enter('Token for safe', TOKEN);
    await stateOf('safe', 'connected');
    expect(await focused()).toBe('Edit safe');
    await page.keyboard.press('Enter');
    expect(await labelled('Token for safe').inputValue()).toBe(TOKEN);
  });

  test.each([
    ['query', (url) => `${url}?k=${TOKEN}`],
    ['userinfo', (url) => url.replace('//', `//user:${TOKEN}@`)],
    ['path and fragment', (url) => `${url}/0123456789abcdef-${TOKEN}?k=${TOKEN}#${TOKEN}`],
  ])('one in the %s of an address is not stored either', async (_where, withToken) => {
    const url = withToken(await guarded());
    await add('safe', url);
    expect(JSON.stringify(await stored())).not.toContain(TOKEN);
    await page.reload();
    await stateOf('safe', 'disconnected');
    await shown('#servers', 'Enter the whole address again');
    await enter('Address of safe', url);
    expect(await call('safe__hello')).toBe('Done: hi');
  });
});

describe('results', () => {
  test("the demo server's image, sound, resource and link are shown", async () => {
    await add('demo', demo);
    expect(await call('demo__pour', { guest: 'Ada' })).toMatch(/demo:\/\/note.*A cup of green tea for Ada/s);
    await page.waitForFunction(() => document.querySelector('#result img').naturalWidth === 110);
    await page.waitForFunction(() => document.querySelector('#result audio').duration === 1);
    expect(await page.getAttribute('#result a', 'href')).toBe('https://modelcontextprotocol.io/');
  });

  test('text and structured content are both shown', async () => {
    await add('demo', demo);
    expect(await call('demo__add', { a: 1, b: 2 })).toMatch(/^Done: 1 \+ 2 = 3\s+Structured content\s+{\s+"sum": 3/);
  });

  test('markup stays inert, and what cannot be shown does not hide the rest', async () => {
    const html = '<script>violated("ran")</script><i>text</i>';
    const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="violated('ran')"/>`;
    const resource = (mimeType, payload) => ({ type: 'resource', resource: { uri: 'a://b', mimeType, ...payload } });
    const content = [
      resource('image/svg+xml', { blob: btoa(svg) }),
      resource('text/html', { text: html }),
      resource('text/html', { blob: btoa(html) }),
      resource('application/pdf', { blob: btoa('%PDF') }),
      { type: 'resource_link', name: html, uri: ' JavaScript:violated("ran")' },
      { type: 'image', mimeType: 'image/png', data: 'AAAA' },
      { type: 'resource' },
      { type: 'hologram', depth: 3 },
    ];
    await add('fake', (await fake({ tools: { mixed: () => ({ content }) } })).url);
    const result = await call('fake__mixed');
    expect(result.split(html)).toHaveLength(4);
    expect(result).toMatch(/JavaScript:violated.*"depth": 3/s);
    await shown('#result', 'The browser cannot show this');
    await page.waitForFunction(() => document.querySelector('#result img').naturalWidth === 9);
    expect(await page.locator('#result :is(script, i, svg, iframe, object)').count()).toBe(0);
    const links = await page.locator('#result a').evaluateAll((all) => all.map(({ href }) => href.split(';')[0]));
    expect(links).toEqual(Array(2).fill('data:application/octet-stream'));
  });
});

describe('a running call', () => {
  /** A server whose tool `slow` is silent until the spec lets it finish. */
  async function addSlow() {
    let finish;
    const promise = new Promise((resolve) => (finish = resolve));
    const signals = [];
    function slow(_input, { signal }) {
      signals.push(signal);
      return promise;
    }
    const { server, url } = await fake({ tools: { slow, hello: () => 'hi' } });
    await add('fake', url);
    const aborted = () => signals[0].aborted || once(signals[0], 'abort');
    return { server, finish, aborted };
  }

  test('stays with its tool while another is picked and called', async () => {
    const { finish } = await addSlow();
    await start('fake__slow');
    await button('fake__hello').click();
    expect(await page.textContent('#step')).toBe('');
    expect(await call('fake__hello')).toBe('Done: hi');
    expect(await page.innerText('#tools .running')).toBe('fake__slow');
    finish('at last');
    await page.locator('#tools .running').waitFor({ state: 'detached' });
    expect(await outcome()).toBe('Done: hi');
    await button('fake__slow').click();
    expect(await outcome()).toBe('Done: at last');
  });

  test('ends at the time limit, and outlasts 10 s of silence under a longer one', async () => {
    await page.clock.install();
    await page.reload();
    const { server, finish } = await addSlow();
    await labelled('Time limit').fill('-1');
    expect(await call('fake__slow')).toMatch(/^Failed: The time limit must be/);
    await labelled('Time limit').fill('0.2');
    expect(await call('fake__slow')).toMatch(/^Failed.*within 200 ms.*raise the time limit\.$/);
    await labelled('Time limit').fill('600');
    await start('fake__slow', { last: true });
    while (!server.received('tools/call').some(({ params }) => params.arguments.last)) await page.evaluate('0');
    await page.clock.runFor(12_000);
    finish('at last');
    expect(await outcome()).toBe('Done: at last');
  });

  test('is sent once and cancelled from the keyboard, which keeps its focus', async () => {
    const { server, aborted } = await addSlow();
    await button('fake__slow').press('Enter');
    expect(await page.innerText('#call :focus')).toBe('fake__slow');
    await button('Call').focus();
    for (const key of ['Enter', 'Enter', 'Tab']) await page.keyboard.press(key);
    await server.waitFor('tools/call');
    await page.keyboard.press('Enter');
    await aborted();
    expect([await page.innerText('#step'), await focused()]).toEqual(['Cancelled', 'Cancel']);
    expect(server.received('tools/call')).toHaveLength(1);
  });

  test('ends when its server is removed, and the panel clears', async () => {
    const { server, aborted } = await addSlow();
    await start('fake__slow');
    await server.waitFor('tools/call');
    await button('Remove fake').click();
    await aborted();
    expect(await page.innerText('#chosen')).toBe('Select a tool');
    expect(await page.locator('#step, #result, #arguments, #description').allTextContents()).toEqual(Array(4).fill(''));
    expect(await button('Call').isDisabled()).toBe(true);
  });

  test('is cancelled when a server of 2025-06-18 without sessions is removed', async () => {
    const slow = (_input, { signal }) => once(signal, 'abort');
    const server = new FakeServer({ protocolVersion: '2025-06-18', tools: { slow } });
    const plain = await withoutSessions(await server.listen());
    const front = await corsFront(plain.url);
    cleanups.push(front.stop, plain.stop, () => server.stop());
    await add('plain', front.url);
    await start('plain__slow');
    const { id } = await server.waitFor('tools/call');
    await button('Remove plain').click();
    expect((await server.waitFor('notifications/cancelled')).params.requestId).toBe(id);
  });

  test("is cancelled, and old results go, when its server's address is edited but not for a new token", async () => {
    const { server, aborted } = await addSlow();
    await start('fake__slow');
    await server.waitFor('tools/call');
    await call('fake__hello');
    await button('Edit fake').click();
    await enter('Token for fake', 'another');
    await labelled('Token for fake').waitFor({ state: 'detached' });
    expect(await outcome()).toBe('Done: hi');
    await button('Edit fake').click();
    await enter('Address of fake', (await fake({})).url);
    await labelled('Address of fake').waitFor({ state: 'detached' });
    await button('fake__hello').click();
    expect(await page.locator('#step, #result').allTextContents()).toEqual(['', '']);
    await aborted();
  });
});

describe('the form', () => {
  const properties = {
    city: { type: 'string', description: 'Where to go.' },
    ratio: { type: 'number' },
    count: { type: 'integer', default: 3 },
    urgent: { type: 'boolean' },
    size: { enum: ['1', 1, 'large'] },
    until: { type: ['integer', 'null'] },
    note: { anyOf: [{ type: 'string' }, { type: 'null' }], default: null },
    tags: { type: 'array' },
    elements: { type: 'object' },
    anything: true,
  };
  const trip = (changes = {}) => ({
    inputSchema: { type: 'object', properties: { ...properties, ...changes }, required: ['city', 'until'] },
    run: (input) => JSON.stringify(input),
  });
  let server;

  beforeEach(async () => {
    const made = await fake({ tools: { trip: trip(), hello: () => 'hi' } });
    server = made.server;
    await add('fake', made.url);
    await button('fake__trip').click();
    await labelled('city').fill('Oslo');
  });

  const submit = () => button('Call').click().then(outcome);
  const sent = async () => JSON.parse((await submit()).replace('Done: ', ''));

  test('describes each field, leaves out the empty ones, and sends the others in their types', async () => {
    const described = (await labelled('city').getAttribute('aria-describedby')).replace(/\S+/g, '#$&,').slice(0, -1);
    expect(await page.locator(described).allInnerTexts()).toEqual(['string · required', 'Where to go.']);
    expect(await sent()).toEqual({ city: 'Oslo', count: 3, until: null });

    const texts = { ratio: '-.5', count: '', until: '0', note: 'a\nb', tags: '[1]', elements: '{}', anything: 'null' };
    for (const [name, text] of Object.entries(texts)) await labelled(name).fill(text);
    await labelled('urgent').selectOption('false');
    await labelled('size').selectOption({ index: 2 });
    const chosen = { city: 'Oslo', urgent: false, size: 1 };
    expect(await sent()).toEqual({
      ...chosen,
      ratio: -0.5,
      until: 0,
      note: 'a\nb',
      tags: [1],
      elements: {},
      anything: null,
    });
  });

  test('names a bad field, goes to it, and sends nothing', async () => {
    for (const [name, text, message] of [
      ['ratio', '0x10', '"ratio" must be a number'],
      ['count', '1.5', '"count" must be a whole number'],
      ['count', '9007199254740993', '"count" holds a number that is too large'],
      ['tags', '[1,', '"tags" is not valid JSON'],
      ['elements', '[]', '"elements" must be a JSON object'],
      ['city', '', '"city" is required'],
      ['Arguments as JSON', '[]', '"Arguments as JSON" must be a JSON object'],
    ]) {
      await labelled(name).fill(text);
      await button('Call').click();
      expect(await page.innerText('#arguments .fault')).toContain(message);
      expect(await labelled(name).and(page.locator(':focus[aria-invalid=true]')).inputValue()).toBe(text);
      await labelled(name).fill(name === 'city' ? 'Oslo' : '');
    }
    expect(server.received('tools/call')).toEqual([]);
  });

  test('and its JSON fill each other', async () => {
    expect(JSON.parse(await page.getByLabel('Arguments').inputValue()).city).toBe('Oslo');
    await page.getByLabel('Arguments').fill('{"city":"","until":2,"note":null,"extra":1}');
    expect(await labelled('until').inputValue()).toBe('2');
    await labelled('ratio').fill('2');
    expect(await sent()).toEqual({ city: '', until: 2, note: null, extra: 1, ratio: 2 });
  });

  test('keeps JSON with a syntax error while a field is typed in, and says so', async () => {
    await page.getByLabel('Arguments').fill('{"city":"Rome","until":2,');
    await labelled('ratio').fill('2');
    expect(await page.getByLabel('Arguments').inputValue()).toBe('{"city":"Rome","until":2,');
    await shown('#arguments .fault', 'is not valid JSON');
    await page.getByLabel('Arguments').fill('{"city":"Rome","until":2}');
    expect([await page.locator('#arguments .fault').count(), await labelled('ratio').inputValue()]).toEqual([0, '']);
    expect(await sent()).toEqual({ city: 'Rome', until: 2 });
  });

  test('has a list for a choice by $ref or by const, and JSON for a $ref that leads nowhere', async () => {
    const colour = { $ref: '#/$defs/a~1colour' };
    const inputSchema = {
      type: 'object',
      $defs: { 'a/colour': { type: 'string', enum: ['red', 'blue'] }, loop: { $ref: '#/$defs/loop' } },
      properties: {
        plain: colour,
        wrapped: { allOf: [colour] },
        nullable: { anyOf: [colour, { type: 'null' }] },
        titled: { oneOf: [{ const: 1, title: 'Low' }, { const: 2 }] },
        open: { anyOf: [{ const: 'auto' }, { type: 'number' }] },
        loop: { $ref: '#/$defs/loop' },
        far: { $ref: 'other.json#/$defs/a~1colour' },
      },
    };
    server.update({ tools: { trip: { ...trip(), inputSchema } } });
    await labelled('plain').waitFor();
    const lists = await page
      .locator('#arguments select')
      .evaluateAll((all) => all.map(({ options }) => [...options].map(({ text }) => text).join()));
    expect(lists).toEqual([',red,blue', ',red,blue', ',red,blue,null', ',Low,2']);
    await labelled('plain').selectOption('blue');
    await labelled('titled').selectOption({ label: 'Low' });
    await labelled('loop').fill('[]');
    expect(await sent()).toEqual({ plain: 'blue', titled: 1, loop: [] });
  });

  test.each([
    ['Call', () => button('Call')],
    ['a text field', () => labelled('city')],
    ['a number field', () => labelled('ratio')],
  ])('is sent once while Enter is held on %s', async (_where, control) => {
    await control().focus();
    for (let repeats = 0; repeats < 3; repeats++) {
      await page.keyboard.down('Enter');
      await outcome();
    }
    expect(server.received('tools/call')).toHaveLength(1);
  });

  test('keeps what was typed over another tool, a changed schema and a tool that was away', async () => {
    await labelled('tags').fill('["half');
    await button('fake__hello').click();
    await button('fake__trip').click();
    await labelled('city').press('End');
    const changed = trip({ city: { type: 'string', description: 'Another text.' }, added: { type: 'string' } });
    server.update({ tools: { trip: changed } });
    await labelled('added').waitFor();
    await page.keyboard.type('!');
    server.update({ tools: {} });
    await page.locator('#unlisted').waitFor();
    expect(await button('Call').isDisabled()).toBe(true);
    server.update({ tools: { trip: changed } });
    await button('fake__trip').waitFor();
    expect([await labelled('city').inputValue(), await labelled('tags').inputValue()]).toEqual(['Oslo!', '["half']);
  });
});

describe('Remove', () => {
  test('keeps the focus while a status changes, and takes only its own server', async () => {
    const { server, url } = await fake({});
    await add('first', url);
    for (const name of ['second', 'third']) await add(name, demo);
    await button('Remove second').focus();
    await server.stop();
    await page.locator('#servers .state:not(.connected)').waitFor();
    expect(await focused()).toBe('Remove second');
    for (const key of ['Enter', 'Enter']) await page.keyboard.press(key);
    expect([await serverNames(), await focused()]).toEqual([['first', 'third'], 'Servers']);
  });

  test('takes one server on a double click', async () => {
    for (const name of ['first', 'second']) await add(name, demo);
    await button('Remove first').dblclick();
    expect(await serverNames()).toEqual(['second']);
  });
});

describe('at phone width', () => {
  const isInView = (locator) =>
    locator.evaluate((node) => {
      const { top, bottom, height } = node.getBoundingClientRect();
      return height > 0 && top >= -1 && bottom <= innerHeight + 1;
    });
  const toBottomEdge = (locator) => locator.evaluate((node) => node.scrollIntoView({ block: 'end' }));

  beforeEach(() => page.setViewportSize({ width: 360, height: 480 }));

  test('a refused edit is in view', async () => {
    for (const name of ['a1', 'a2', 'a3', 'a4', 'a5', 'a6', 'last']) await add(name, demo);
    await button('Edit last').click();
    await labelled('Address of last').fill('ftp://127.0.0.1/');
    await toBottomEdge(button('Connect'));
    await button('Connect').click();
    expect(await isInView(page.getByText('must start with http'))).toBe(true);
  });

  test('a refused argument is in view, and so is a new result', async () => {
    await add('demo', demo);
    await start('demo__add', { b: 2 });
    expect(await isInView(page.getByText('"a" is required'))).toBe(true);
    await labelled('a').fill('1');
    await toBottomEdge(button('Call'));
    await button('Call').click();
    await shown('#step', 'Done');
    expect(await isInView(page.locator('#result'))).toBe(true);
  });
});

test('a transparent image has a light background in dark mode', async () => {
  await page.emulateMedia({ colorScheme: 'dark' });
  await add('demo', demo);
  await call('demo__pour');
  const background = await page.locator('#result img').evaluate((image) => getComputedStyle(image).backgroundColor);
  expect(background).toBe('rgb(255, 255, 255)');
});

test.each([320, 820])('long names fit a page of %i px', async (width) => {
  const long = 'w'.repeat(120);
  function run(_input, { progress }) {
    progress(1, 2, long);
    const image = btoa('<svg xmlns="http://www.w3.org/2000/svg" width="2000" height="9"/>');
    const link = { type: 'resource_link', name: long, uri: `http://127.0.0.1/${long}` };
    return { content: [link, { type: 'image', mimeType: 'image/svg+xml', data: image }], structuredContent: { long } };
  }
  const inputSchema = { type: 'object', properties: { [long]: { enum: [long], description: long } } };
  await page.setViewportSize({ width, height: 640 });
  await add(long, (await fake({ tools: { [long]: { description: long, inputSchema, run } } })).url);
  await button(`Edit ${long}`).click();
  expect(await call(await page.innerText('#tools button'))).toMatch(/^Done/);
  await page.locator('#result img').evaluate((image) => image.decode());
  const tooWide = await page
    .locator('html, header, section, ul, pre')
    .evaluateAll((all) => all.filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.tagName));
  expect(tooWide).toEqual([]);
});

test('a double click on Call runs a quick tool once', async () => {
  const { server, url } = await fake({});
  await add('quick', url);
  await call('quick__hello');
  const stepAfterSecondClick = await button('Call').evaluate((run) => {
    run.dispatchEvent(new MouseEvent('click', { detail: 2, cancelable: true }));
    return document.querySelector('#step').textContent;
  });
  expect([stepAfterSecondClick, server.received('tools/call').length]).toEqual(['Done', 1]);
});

test('a download has the name of its resource', async () => {
  const resource = { uri: 'file:///docs/report.pdf', mimeType: 'application/pdf', blob: btoa('%PDF') };
  await add('files', (await fake({ tools: { get: () => ({ content: [{ type: 'resource', resource }] }) } })).url);
  await call('files__get');
  expect(await page.getAttribute('#result a', 'download')).toBe('report.pdf');
});

describe('the command', () => {
  test('serves a page that works as localhost too, and a demo server that refuses other origins', async () => {
    await page.goto(origin.replace('127.0.0.1', 'localhost'));
    await add('demo', demo);
    expect(await call('demo__steep', { seconds: 0 })).toMatch(/^Done/);
    expect((await fetch(demo, { method: 'OPTIONS', headers: { origin: 'http://localhost:1' } })).status).toBe(403);
    expect((await fetch(demo, { method: 'OPTIONS' })).status).not.toBe(403);
  });

  test('takes the same ports when it is started again, so the stored demo server works', async () => {
    const port = await freePair();
    const first = await startDashboard(port);
    cleanups.push(first.stop);
    expect([first.origin, first.demo]).toEqual([`http://127.0.0.1:${port}`, `http://127.0.0.1:${port + 1}/mcp`]);
    await page.goto(first.origin);
    await add('demo', first.demo);
    await first.stop();
    cleanups.push((await startDashboard(port)).stop);
    await page.reload();
    expect(await call('demo__add', { a: 1, b: 2 })).toMatch(/^Done/);
  }, 60_000);

  test('says which port is in use', async () => {
    const { port, release } = await holdPort();
    cleanups.push(release);
    await expect(startDashboard(port, 0)).rejects.toThrow(`exit 1: Port ${port}, for the page, is in use.`);
    await expect(startDashboard(0, port)).rejects.toThrow(`exit 1: Port ${port}, for the demo server, is in use.`);
  }, 60_000);

  test.each(['eighty', '65536', '80.5', ''])('refuses the port "%s"', async (port) => {
    const message = `exit 1: The port for the page must be a whole number from 0 to 65535, not "${port}".`;
    await expect(startDashboard(port)).rejects.toThrow(message);
  });
});
