import { chmodSync } from 'node:fs';
import { CONTROL, entry, HOSTILE, serve, shell, until } from './shell.js';

const SHOWN = 'a\\u001b]0;title\\u0007b\\u009b2Jc';
const asking = (params, protocolVersion?) =>
  serve({
    protocolVersion,
    tools: { ask: async (_args, { ask }) => `answer: ${JSON.stringify(await ask('elicitation/create', params))}` },
  });
const answerIn = ({ stdout }) => JSON.parse(/answer: (.*)/.exec(stdout)[1]);

describe("a server's control characters", () => {
  const run = (_args, { log, progress }) => {
    log('info', HOSTILE);
    progress(1, 2, HOSTILE);
    return HOSTILE;
  };
  const inputSchema = { type: 'object', properties: { [HOSTILE]: { description: HOSTILE, enum: [HOSTILE] } } };
  const refuse = () => Promise.reject(new Error(HOSTILE));
  const hostile = () =>
    serve({
      tools: { run, refuse, [HOSTILE]: { description: HOSTILE, inputSchema, run } },
      resources: { 'file:///a': HOSTILE, [HOSTILE]: '' },
      prompts: { run: () => HOSTILE, refuse },
    });

  test.each([
    [['list', '--json']],
    [['call', 'run']],
    [['call', 'run', '--json']],
    [['prompt', 'run']],
    [['read', 'file:///a']],
  ])('are escaped on a terminal by %j', async (args) => {
    const { stdout } = await shell().onTerminal([...args, '--url', (await hostile()).address]).done;
    expect(stdout).toContain(SHOWN);
    expect(stdout.replace(/\r +\r/g, '')).not.toMatch(CONTROL);
  });

  test.each([[['list']], [['types']], [['call', 'refuse']], [['call', 'unknown']], [['prompt', 'refuse']]])(
    'are escaped everywhere in the reports and errors of %j',
    async (args) => {
      const { stdout, stderr } = await shell().run(...args, '--url', (await hostile()).address);
      expect(stdout + stderr).toContain(SHOWN);
      expect(stdout + stderr).not.toMatch(CONTROL);
    },
  );

  test('are escaped in its stderr, its name and what was tolerated', async () => {
    const sh = shell();
    const { stdout, stderr } = await sh.run('doctor', '--verbose', ...sh.config({ [HOSTILE]: entry('', HOSTILE) }));
    for (const output of [stdout, stderr]) expect(output).toContain(SHOWN);
    expect(stdout + stderr).not.toMatch(CONTROL);
  });

  test('do not reach a terminal in a progress bar or in a question', async () => {
    const question = {
      message: HOSTILE,
      requestedSchema: { type: 'object', properties: { [HOSTILE]: { title: HOSTILE } } },
    };
    const tool = async (args, context) => {
      await context.ask('elicitation/create', question);
      return `${run(args, context)}\u202e`;
    };
    const { address } = await serve({ tools: { tool } });
    const { answer, done } = shell().onTerminal(['call', address, 'tool']);
    await answer('e\\u007f: ', '\n');
    const { status, stdout } = await done;
    expect(status).toBe(0);
    expect(stdout).toContain(`[##########----------] 50% ${SHOWN}`);
    // The bar is wiped by returning to the start of its line.
    expect(stdout.replace(/\r +\r/g, '')).not.toMatch(CONTROL);
    expect(stdout).toContain('\\u202e');
  });

  test('are kept in a pipe and in a file, and --raw changes nothing', async () => {
    const { address } = await hostile();
    const sh = shell();
    expect(JSON.parse((await sh.run('call', address, 'run', '--json')).stdout).content[0].text).toBe(HOSTILE);
    for (const command of ['call', 'prompt'])
      expect((await sh.run(command, address, 'run')).stdout).toBe(`${HOSTILE}\n`);
    const script = (line) => `${line} > copy; ${line} | cat; ${line} --raw | cat`;
    const { stdout } = await sh.inBash(script, 'read', address, 'file:///a');
    expect([sh.read('copy'), stdout]).toEqual([HOSTILE, HOSTILE + HOSTILE]);
  });
});

describe('a form', () => {
  const properties = {
    name: { type: 'string', title: 'Your name' },
    age: { type: 'integer', minimum: 0 },
    member: { type: 'boolean' },
    size: { type: 'string', oneOf: [{ const: 's', title: 'Small' }] },
    extras: { type: 'array', items: { enum: ['milk', 'sugar'] } },
    city: { type: 'string', default: 'Oslo' },
    note: { type: 'string', pattern: '^[a-z]+$' },
  };
  const form = { message: 'Who are you?', requestedSchema: { type: 'object', properties, required: ['name'] } };

  test.each(['2025-11-25', '2026-07-28'])('is asked on a terminal until it fits, on %s', async (revision) => {
    const { answer, done } = shell().onTerminal(['call', (await asking(form, revision)).address, 'ask']);
    await answer('Your name (required):', '\n');
    await answer('This one is required.', '007\n1.5\n');
    await answer('it must be of type integer', '-1\n');
    await answer('-1 is too small', '30\nmaybe\n');
    await answer('it must be of type boolean', 'n\nLarge\n');
    await answer('it must be "s"', 'Small\nmilk, sugar\n\nA note\n');
    await answer('it does not match', '\n');
    const content = { name: '007', age: 30, member: false, size: 's', extras: ['milk', 'sugar'], city: 'Oslo' };
    expect(answerIn(await done)).toEqual({ action: 'accept', content });
  });

  test('is asked when the arguments came on stdin, and Ctrl-D cancels it', async () => {
    const { answer, done } = shell().onTerminal(['call', (await asking(form)).address, 'ask'], 'echo {} |');
    await answer('Your name', '\x04');
    expect(answerIn(await done)).toEqual({ action: 'cancel' });
  });

  test('can be left with Ctrl-C', async () => {
    const { answer, done } = shell().onTerminal(['call', (await asking(form)).address, 'ask']);
    await answer('Your name', '\x03');
    expect((await done).status).toBe(130);
  });

  test('is asked after `-` has read the arguments from the terminal', async () => {
    const { child, answer, done } = shell().onTerminal(['call', (await asking(form)).address, 'ask', '-']);
    child.stdin.write('{}\n\x04');
    await answer('Your name', 'Ann\n\n\n\n\n\n\n');
    expect(answerIn(await done)).toEqual({ action: 'accept', content: { name: 'Ann', city: 'Oslo' } });
  });

  test('is offered only on a terminal, and not for a list', async () => {
    const server = await serve({ protocolVersion: '2025-11-25', tools: { t: () => 'ok' } });
    const sh = shell();
    await sh.run('call', server.address, 't');
    for (const command of ['list', 'types', 'doctor']) await sh.onTerminal([command, server.address]).done;
    await sh.onTerminal(['call', server.address, 't']).done;
    const offers = server.received('initialize').map(({ params }) => params.capabilities.elicitation);
    expect(offers).toEqual([undefined, undefined, undefined, undefined, { form: {}, url: {} }]);
  });

  test.each(['2025-11-25', '2026-07-28'])(
    'that comes all the same gets no answer in a script, on %s',
    async (revision) => {
      const { status, stdout } = await shell().run('call', (await asking(form, revision)).address, 'ask');
      expect({ status, stdout }).toEqual({ status: 1, stdout: '' });
    },
  );
});

describe('a link', () => {
  const page = { mode: 'url', message: 'Pay first', url: 'https://shop.example/pay?id=1', elicitationId: '1' };
  const withBrowser = () => {
    const sh = shell({ BROWSER: './browser' });
    chmodSync(sh.path(sh.write('browser', '#!/bin/sh\necho "$1" > opening; mv opening opened')), 0o755);
    return sh;
  };

  test.each([
    ['y', 'accept'],
    ['', 'decline'],
  ])('is shown whole, and the answer "%s" means %s', async (keys, action) => {
    const sh = withBrowser();
    const { answer, done } = sh.onTerminal(['call', (await asking(page, '2025-11-25')).address, 'ask']);
    await answer(`${page.url}\r\nOpen this page of shop.example? [y/N]`, `${keys}\n`);
    expect(answerIn(await done)).toEqual({ action });
    if (action === 'accept') await until(() => sh.has('opened'));
    expect(sh.has('opened') && sh.read('opened')).toBe(action === 'accept' && `${page.url}\n`);
  });

  test('that is no web address is cancelled unasked', async () => {
    const { address } = await asking({ ...page, url: 'file:///bin/sh' }, '2025-11-25');
    expect(answerIn(await withBrowser().onTerminal(['call', address, 'ask']).done)).toEqual({ action: 'cancel' });
  });

  test('that a refusal names is shown to a script, which fails', async () => {
    const server = await serve({ protocolVersion: '2025-11-25', tools: { order: () => 'ordered' } });
    server.fail('tools/call', { error: { code: -32042, message: 'Visit', data: { elicitations: [page] } } });
    const outcome = await withBrowser().run('call', server.address, 'order');
    expect(outcome).toEqual({ status: 1, stdout: '', stderr: expect.stringContaining(page.url) });
  });

  test('that a refusal names is visited, and the call is sent again', async () => {
    const server = await serve({ protocolVersion: '2025-11-25', tools: { order: () => 'ordered' } });
    server.fail('tools/call', { error: { code: -32042, message: 'Visit', data: { elicitations: [page] } } });
    const { answer, done } = withBrowser().onTerminal(['call', server.address, 'order']);
    await answer('[y/N]', 'y\n');
    await answer('Press Enter', '\n');
    expect(await done).toMatchObject({ status: 0, stdout: expect.stringContaining('ordered') });
  });
});
