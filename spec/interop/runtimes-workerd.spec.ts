// workerd ties timers, I/O and promises to the request that made them. Here requests share a client, and end at bad times.
import { request as forward } from 'node:http';
import { createRequire } from 'node:module';
import { setTimeout as sleep } from 'node:timers/promises';
import { buildSync } from 'esbuild';
import { world } from '../auth/world.js';
import { cleanUp, ERAS, fake, HANDSHAKE, serve, STATELESS, until } from '../support/harness.js';
import { installedRuntime } from './runtimes.js';

const { Miniflare } = createRequire(import.meta.url)(installedRuntime('miniflare'));
const [{ text: code }] = buildSync({
  entryPoints: ['spec/interop/fixtures/worker.mjs'],
  bundle: true,
  format: 'esm',
  conditions: ['workerd', 'worker', 'browser'],
  write: false,
  logLevel: 'error',
}).outputFiles;
const USERS = ['ann', 'bob', 'cy', 'di'];
const CONNECTIONS = ['shared', 'own'];

/**
 * Resolves to the way to send the Worker an order. Nothing in it may throw unseen. Each user has their `own` connection,
 * unless the option `user` gives all one name, which makes it `shared`.
 */
async function startWorker(url, { flags = [], options = {}, issuer, connection = 'own' } = {}) {
  let output = '';
  const globals = JSON.stringify([url, issuer, options, connection === 'shared']);
  const contents = `const [SERVER, ISSUER, OPTIONS, SHARES_CONNECTION] = ${globals};\n${code}`;
  const miniflare = new Miniflare({
    cf: false,
    modules: [{ type: 'ESModule', path: 'worker.mjs', contents }],
    compatibilityDate: '2025-07-18',
    compatibilityFlags: flags,
    handleRuntimeStdio: (...streams) => streams.forEach((stream) => stream.on('data', (chunk) => (output += chunk))),
  });
  cleanUp(async () => {
    await miniflare.dispose();
    expect(output).not.toMatch(/uncaught|different request\./i);
  });
  const address = await miniflare.ready;
  const order = async (body, signal?) =>
    JSON.parse(await (await fetch(address, { method: 'POST', body: JSON.stringify(body), signal })).text());
  return {
    order,
    call: (target, name, user, more?) => order({ action: 'call', target, name, user, ...more }),
    tell: (word) => order({ action: 'tell', word }),
  };
}

/** A server behind a front, which can keep the messages of one method waiting. */
async function service(protocolVersion, type = 'http', isForUsers?) {
  const waiting = new Map();
  const cancelled = [];
  const server = fake({
    protocolVersion,
    tools: {
      who: ({ user }) => user,
      async steps({ user }, { progress }) {
        for (const step of [1, 2]) await sleep(10).then(() => progress(step));
        return user;
      },
      wait({ user }, { signal }) {
        signal.addEventListener('abort', () => cancelled.push(user));
        return new Promise((resolve) => waiting.set(user, () => resolve(user)));
      },
    },
  });
  const url = new URL(await server.listen(type));
  const held = { method: undefined, messages: [] };
  const front = await serve(({ method, url: path, headers, message }, response) => {
    const pass = () => {
      const onward = forward(new URL(path, url), { method, headers, agent: false }, (answer) => {
        response.writeHead(answer.statusCode, answer.headers).flushHeaders();
        answer.on('error', () => response.destroy()).pipe(response);
      });
      response.on('close', () => onward.destroy());
      onward.on('error', () => response.destroy()).end(message && JSON.stringify(message));
    };
    if (isForUsers && headers['x-user'] === 'nobody') response.writeHead(401).end();
    else if (message && message.method === held.method) held.messages.push(() => response.destroyed || pass());
    else pass();
  });
  return {
    server,
    front,
    waiting,
    cancelled,
    url: front.origin + url.pathname,
    opening: protocolVersion === STATELESS ? 'server/discover' : 'initialize',
    calls: () =>
      server.received('tools/call').map(({ params, headers }) => `${params.arguments.user} as ${headers['x-user']}`),
    hold: (method) => (held.method = method),
    untilHeld: () => until(() => held.messages.length > 0),
    release() {
      held.method = undefined;
      held.messages.splice(0).forEach((pass) => pass());
    },
  };
}

const asThemselves = (users) => users.map((user) => `${user} as ${user}`);
const product = (...lists) =>
  lists.reduce((rows, list) => rows.flatMap((row) => list.map((each) => [...row, each])), [[]]);

describe.each([
  ['without nodejs_compat', []],
  ['with nodejs_compat', ['nodejs_compat']],
])('%s', (_name, flags) => {
  test.each(product(['module client', 'module hub'], ERAS, CONNECTIONS))(
    'a %s, %s: concurrent requests wait for their %s connection, and later ones find it open',
    async (target, era, connection) => {
      const { server, url, opening, calls, hold, untilHeld, release } = await service(era);
      const { call, tell } = await startWorker(url, { flags, connection });
      const openers = () => server.received(opening).map(({ headers }) => headers['x-user']);
      const sessions = () => new Set(server.received('tools/call').map(({ headers }) => headers['mcp-session-id']));
      hold(opening);
      const answers = Promise.all(USERS.map((user) => call(target, 'steps', user)));
      await untilHeld();
      await tell('anything');
      release();
      expect(await answers).toEqual(USERS.map((user) => [1, 2, user]));
      const first = openers();
      for (const user of ['ann', 'eve']) expect(await call(target, 'who', user)).toEqual([user]);
      expect(calls().sort()).toEqual(asThemselves(['ann', ...USERS, 'eve']));
      const hasOwnSessions = connection === 'own' && era === HANDSHAKE;
      expect(sessions().size).toBe(hasOwnSessions ? USERS.length + 1 : 1);
      expect(openers()).toEqual(hasOwnSessions ? [...first, 'eve'] : first);
      expect(first).toEqual(connection === 'shared' ? ['nobody'] : [...new Set(first)]);
    },
  );

  test.each(ERAS)('%s: signal ends a call, and the server hears of it', async (era) => {
    const { url, waiting, cancelled } = await service(era);
    const { call, tell } = await startWorker(url, { flags });
    const aborted = call('module client', 'wait', 'ann', { abortOn: 'abort' });
    const other = call('module client', 'wait', 'bob');
    await until(() => waiting.size === 2);
    await tell('abort');
    expect(await aborted).toMatchObject({ kind: 'closed', message: expect.stringContaining('aborted') });
    await until(() => cancelled.length > 0);
    waiting.get('bob')();
    expect([await other, cancelled]).toEqual([['bob'], ['ann']]);
  });
});

describe.each(product(['module client', 'lazy hub'], ERAS, CONNECTIONS))('a %s, %s, %s', (target, era, connection) => {
  const setup = { flags: ['nodejs_compat'], connection };

  test.each(['the opening', 'tools/list'])('goes on when the request that sent %s has ended', async (step) => {
    const { url, opening, calls, hold, untilHeld, release } = await service(era);
    const { order, call, tell } = await startWorker(url, { ...setup, options: { requestTimeout: 60_000 } });
    hold(step === 'the opening' ? opening : step);
    const first = call(target, 'wait', 'ann', { leaveOn: 'leave' });
    await untilHeld();
    const others = Promise.all([call(target, 'who', 'bob'), order({ action: 'tools', target })]);
    await tell('leave');
    expect(await first).toBe('left');
    release();
    expect(await others).toEqual([['bob'], expect.arrayContaining([expect.stringMatching(/who$/)])]);
    // A call that need not wait for the list may have been sent in time.
    const mayHaveLeft = step === 'tools/list' && era === HANDSHAKE ? [['ann', 'bob']] : [];
    expect([['bob'], ...mayHaveLeft].map(asThemselves)).toContainEqual(calls().sort());
  });

  test('cancels the call of a request that has ended, never repeats it, and finds a restarted server', async () => {
    const { server, url, waiting, cancelled, calls } = await service(era);
    const { order, call, tell } = await startWorker(url, setup);
    const first = call(target, 'wait', 'ann', { leaveOn: 'leave' });
    await until(() => waiting.has('ann'));
    const second = call(target, 'wait', 'bob');
    await tell('leave');
    await first;
    await until(() => cancelled.includes('ann') && waiting.has('bob'));
    waiting.get('bob')();
    expect(await second).toEqual(['bob']);
    await server.restart();
    expect(await call(target, 'who', 'cy')).toEqual(['cy']);
    expect(calls().filter((each) => !each.startsWith('cy'))).toEqual(asThemselves(['ann', 'bob']));
    expect(await order({ action: 'close', target })).toBeNull();
  });
});

test('a server that wants a user is reached by one who waits, also when the first has gone', async () => {
  const { server, url, calls, opening, hold, untilHeld, release } = await service(HANDSHAKE, 'http', 'for users');
  const { call, tell } = await startWorker(url, { flags: ['nodejs_compat'] });
  hold(opening);
  const first = call('lazy client', 'who', 'ann', { leaveOn: 'leave' });
  await untilHeld();
  const second = call('lazy client', 'who', 'bob');
  await Promise.all([tell('leave'), first]);
  release();
  expect([await second, calls()]).toEqual([['bob'], asThemselves(['bob'])]);
  expect(server.received(opening).map(({ headers }) => headers['x-user'])).toContain('bob');
});

test('a request that its sender aborts does not take the handshake along', async () => {
  const { url, opening, hold, untilHeld, release } = await service(HANDSHAKE);
  const { order, call } = await startWorker(url, { connection: 'shared' });
  const sender = new AbortController();
  hold(opening);
  const first = order({ action: 'call', target: 'lazy client', name: 'who', user: 'ann' }, sender.signal);
  await untilHeld();
  sender.abort();
  await expect(first).rejects.toThrow();
  release();
  expect(await call('lazy client', 'who', 'bob')).toEqual(['bob']);
});

test('a call that waits for a connection keeps its timeout when the request that connects has ended', async () => {
  const { url, opening, hold, untilHeld } = await service(STATELESS);
  const { call, tell } = await startWorker(url, { connection: 'shared', options: { initializationTimeout: 700 } });
  hold(opening);
  const first = call('module client', 'who', 'ann', { leaveOn: 'leave' });
  await untilHeld();
  await Promise.all([tell('leave'), first]);
  expect(await call('module client', 'who', 'bob')).toMatchObject({ kind: 'timeout', delivery: 'not-sent' });
});

test('a hub tries a server again after the request that met its failure has ended', async () => {
  const { server, url } = await service(STATELESS);
  const { call } = await startWorker(url, { options: { reconnect: { initialDelay: 200, maxDelay: 200 } } });
  await server.stop();
  expect(await call('module hub', 'who', 'ann')).toMatchObject({ delivery: 'not-sent' });
  await server.restart();
  await until(async () => (await call('module hub', 'who', 'bob'))[0] === 'bob');
});

test.each(ERAS)('%s: a later request takes over the notification stream and the heartbeat', async (era) => {
  const { server, front, url, waiting } = await service(era);
  const { order, call } = await startWorker(url, { options: { heartbeatInterval: 300 } });
  const tools = () => order({ action: 'tools', target: 'module hub' });
  const ping = era === STATELESS ? 'server/discover' : 'ping';
  expect(await tools()).toContain('a__who');
  const lasting = call('module hub', 'wait', 'ann');
  await until(() => waiting.has('ann'));
  const pings = front.requests.filter(({ message }) => message?.method === ping).length;
  server.update({ tools: { other: () => 'ok' } });
  await until(async () => (await tools()).includes('a__other'));
  await until(() => front.requests.filter(({ message }) => message?.method === ping).length > pings + 1);
  waiting.get('ann')();
  expect(await lasting).toEqual(['ann']);
});

test('a client that its request has left unclosed is not revived by the requests of another', async () => {
  const { server, front, url, waiting } = await service(HANDSHAKE);
  const { call } = await startWorker(url, { options: { heartbeatInterval: 200 } });
  await call('own client', 'steps', 'ann');
  const left = server.received('tools/call')[0].headers['mcp-session-id'];
  const lasting = call('module client', 'wait', 'bob');
  await until(() => waiting.has('bob'));
  const before = front.requests.length;
  await server.waitFor('ping', server.received('ping').length + 5);
  waiting.get('bob')();
  await lasting;
  const inItsSession = front.requests.slice(before).filter(({ headers }) => headers['mcp-session-id'] === left);
  expect(inItsSession.map(({ method, message }) => message?.method ?? method)).toEqual([]);
});

describe('HTTP+SSE', () => {
  test.each(CONNECTIONS)(
    'concurrent requests each have a client, and those in a row may share one: %s',
    async (connection) => {
      const { url } = await service(HANDSHAKE, 'sse');
      const { call } = await startWorker(url, { connection });
      const expected = USERS.map((user) => [1, 2, user]);
      expect(await Promise.all(USERS.map((user) => call('own client', 'steps', user)))).toEqual(expected);
      for (const user of USERS) expect(await call('module client', 'steps', user)).toEqual([1, 2, user]);
    },
  );

  test.each([
    ['fails a call that shares it, which is not repeated', 'shared', { kind: 'transport', delivery: 'unknown' }],
    ["leaves another user's call alone", 'own', ['bob']],
  ])('the end of the request that holds a stream %s', async (_, connection, outcome) => {
    const { url, waiting, calls } = await service(HANDSHAKE, 'sse');
    const { call } = await startWorker(url, { connection, options: { requestTimeout: 60_000 } });
    const first = call('module client', 'wait', 'ann');
    await until(() => waiting.has('ann'));
    const second = call('module client', 'wait', 'bob');
    await until(() => waiting.has('bob'));
    waiting.get('ann')();
    expect(await first).toEqual(['ann']);
    if (connection === 'own') waiting.get('bob')();
    expect(await second).toMatchObject(outcome);
    expect(calls()).toEqual(asThemselves(['ann', 'bob']));
  });
});

test('concurrent requests share one token of a machine', async () => {
  const { idp, url } = await world();
  const { call } = await startWorker(url, { issuer: idp.origin });
  expect(await Promise.all(USERS.map((user) => call('lazy machine', 'ok', user)))).toEqual(USERS.map(() => ['ok']));
  expect(await call('lazy machine', 'ok', 'eve')).toEqual(['ok']);
  expect(idp.grants()).toEqual(['client_credentials']);
});

test('a call whose connection is cut is not sent again', async () => {
  const { server, url, calls } = await service(STATELESS);
  const { call } = await startWorker(url);
  await call('module client', 'who', 'ann');
  server.fail('tools/call', 'drop-after-running');
  expect(await call('module client', 'who', 'bob')).toMatchObject({ kind: 'transport', delivery: 'unknown' });
  expect(calls()).toEqual(asThemselves(['ann', 'bob']));
});

test('a token that was being fetched by a request that has ended is fetched again', async () => {
  const { idp, url } = await world();
  const { call, tell } = await startWorker(url, { issuer: idp.origin });
  idp.on('/token', () => (idp.grants().length === 1 ? new Promise(() => undefined) : undefined));
  const first = call('lazy machine', 'ok', 'ann', { leaveOn: 'leave' });
  await until(() => idp.grants().length === 1);
  await Promise.all([tell('leave'), first]);
  expect(await call('lazy machine', 'ok', 'bob')).toEqual(['ok']);
});

test('credentials do not follow a redirect to another origin', async () => {
  const { server, url } = await service(STATELESS);
  const redirector = await serve((_, response) => response.writeHead(307, { location: url }).end());
  const { call } = await startWorker(redirector.url);
  expect((await call('module client', 'who', 'ann')).message).toContain('do not follow a redirect to another origin');
  expect(server.received()).toEqual([]);
});

test('what needs Node is refused', async () => {
  const { order } = await startWorker((await service(STATELESS)).url, { flags: ['nodejs_compat'] });
  for (const action of ['stdio', 'blocking', 'fileStore']) expect((await order({ action })).kind).toBe('unsupported');
  expect((await order({ action: 'privateAddresses' })).message).toContain('cannot be enforced');
});
