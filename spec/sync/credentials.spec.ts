import { AsyncLocalStorage } from 'node:async_hooks';
import { inspect } from 'node:util';
import { firstValueFrom } from 'rxjs';
import { beBusy, built, startHttpFixture, thrownBy } from './support.js';

const { McpAsyncClient, McpSyncClient } = built();
const { bearer } = built('auth');
const { McpSyncHub } = built('hub');
const SETTINGS = { protocolVersion: '2025-11-25', enableCallToolSchemaCaching: false };

let server, url;
let paths = 0;
const opened = [];
beforeAll(async () => (server = await startHttpFixture()));
beforeEach(() => (url = `${server.origin}/${++paths}`));
afterEach(() => opened.splice(0).forEach((each) => each.close()));
afterAll(() => server.stop());

function connect(more, options = {}, Client = McpSyncClient) {
  opened.push(new Client({ url, type: 'http', ...more }, { ...SETTINGS, ...options }));
  return opened.at(-1);
}
const seenBy = (client, options?) => client.callTool({ name: 'seen' }, options).structuredContent.seen;
const seenSoFar = () => {
  const request = { name: 'seen', arguments: { path: new URL(url).pathname } };
  return connect({ url: `${server.origin}/observer` }).callTool(request).structuredContent.seen;
};
const sentWith = (seen, wanted) => seen.filter(({ method }) => method === wanted).map((each) => each.authorization);

describe.each([
  ['headers', (token) => [{ headers: (request) => ({ authorization: `Bearer ${token(request)}` }) }, {}]],
  ['bearer', (token) => [{}, { auth: bearer(token) }]],
])('a %s function', (name, using) => {
  const connectWith = (token, more = {}, Client?) => {
    const [entry, options] = using(token);
    return connect(entry, { ...options, ...more }, Client);
  };

  it("is asked before each request, with the call's own context, and for the end of the session", () => {
    const ann = new (class User {})();
    let count = 0;
    const client = connectWith(({ context }) => `${context === ann ? 'ann' : 'nobody'}-${++count}`);
    seenBy(client, { context: ann });
    client.close();
    const seen = seenSoFar();
    expect(sentWith(seen, 'tools/call')).toEqual([expect.stringMatching(/^Bearer ann-/)]);
    expect(sentWith(seen, 'DELETE')).toEqual([`Bearer ann-${count}`]);
    expect(new Set(seen.map(({ authorization }) => authorization)).size).toBe(seen.length);
  });

  it('gets the context of a watch, and of a call that has been left', () => {
    const client = connectWith(({ context }) => context ?? 'nobody');
    const [{ contents }] = client.watchResource('own://me', { context: 'ann' });
    expect(contents[0].text).toBe('Bearer ann');
    const events = client.callToolStream({ name: 'hang' }, { context: 'bob' });
    while (!sentWith(seenBy(client), 'tools/call').includes('Bearer bob')) beBusy(10);
    events.close();
    while (sentWith(seenBy(client), 'notifications/cancelled').length === 0) beBusy(10);
    expect(sentWith(seenBy(client), 'notifications/cancelled')).toEqual(['Bearer bob']);
  });

  it('runs in the async context of the request that it serves, whichever call is blocking', () => {
    const user = new AsyncLocalStorage();
    const client = connectWith(() => user.getStore() ?? 'nobody');
    const events = user.run('ann', () => client.callToolStream({ name: 'seen' }));
    const [{ result }] = user.run('bob', () => [...events]);
    expect(sentWith(result.structuredContent.seen, 'initialize')).toEqual(['Bearer ann']);
    expect(sentWith(result.structuredContent.seen, 'tools/call')).toEqual(['Bearer ann']);
  });

  it('that throws fails the call as it does in the async client', async () => {
    const token = () => JSON.parse('{');
    const { kind, message, delivery } = await firstValueFrom(connectWith(token, {}, McpAsyncClient).ping()).catch(
      (error) => error,
    );
    expect(message).toMatch(/function (threw|failed).*JSON/);
    expect(thrownBy(() => connectWith(token).ping())).toMatchObject({ kind, message, delivery });
  });

  it('has its token kept out of errors', () => {
    const error = thrownBy(() => connectWith(() => 'open-sesame').callTool({ name: 'leak' }));
    expect(error.message).toMatch(/Bad credentials.*\[redacted]/);
    expect(inspect(error, { depth: null, showHidden: true })).not.toContain('open-sesame');
  });

  it.each(['ping', 'close'])('that calls %s() gets an error, and the client goes on', (method) => {
    let misbehaves = true;
    const client = connectWith(() => (misbehaves ? client[method]() : 'fine'));
    expect(thrownBy(() => client.ping()).message).toContain(`the ${name} function cannot use the client`);
    misbehaves = false;
    expect(sentWith(seenBy(client), 'tools/call')).toEqual(['Bearer fine']);
  });

  it('serves heartbeats while the thread is idle', async () => {
    let onAsked;
    const client = connectWith(() => onAsked?.() ?? 'fine', { heartbeatInterval: 20 });
    client.initialize();
    for (let count = 0; count < 3; count++) await new Promise((resolve) => (onAsked = resolve));
    expect(sentWith(seenBy(client), 'ping').length).toBeGreaterThan(0);
  });
});

it('a thread that is busy for longer than a ping or a start may take loses no server', () => {
  url = `${server.origin}/distant`;
  const credentials = { headers: () => ({}), auth: bearer(({ context }) => context ?? 'nobody') };
  const { auth, headers } = credentials;
  const client = connect({ headers }, { auth, heartbeatInterval: 50, requestTimeout: 3000 });
  client.initialize();
  const web = { url: `${url}/hub`, ...credentials, ...SETTINGS, initializationTimeout: 3000, reconnect: false };
  const hub = new McpSyncHub({ mcpServers: { web } });
  opened.push(hub);
  beBusy(4500);

  const { seen } = hub.callTool({ name: 'web__seen' }, { context: 'ann' }).structuredContent;
  expect([sentWith(seen, 'initialize'), sentWith(seen, 'tools/call')]).toEqual([
    ['Bearer nobody', 'Bearer ann'],
    ['Bearer ann'],
  ]);
  while (sentWith(seenBy(client), 'ping').length === 0) beBusy(120);
  expect(sentWith(seenBy(client), 'initialize')).toHaveLength(1);
});

it('user runs on the calling thread, and gives each user one session', () => {
  let count = 0;
  const client = connect({}, { auth: bearer(() => `token-${++count}`), user: ({ context }) => context?.name });
  for (const name of ['ann', 'bob', 'ann', 'bob']) seenBy(client, { context: { name } });
  expect(sentWith(seenSoFar(), 'initialize')).toHaveLength(2);
});

it.each([['ann'], [{ name: 'ann' }]])('the context %j keeps its session when its token is renewed', (context) => {
  let token = 'first';
  const client = connect({}, { auth: bearer((request) => (request.context === context ? token : 'nobody')) });
  seenBy(client, { context });
  token = 'second';
  const seen = seenBy(client, { context });
  expect(sentWith(seen, 'tools/call')).toEqual(['Bearer first', 'Bearer second']);
  expect(sentWith(seen, 'initialize')).toEqual(['Bearer first']);
});

it('a bearer function is told of a refused token, and the request is sent again', () => {
  let token = 'first';
  const refused = [];
  const auth = bearer(({ rejected, serverUrl }) => {
    if (rejected) token = refused.push([rejected, serverUrl]) && 'renewed';
    return token;
  });
  const client = connect({}, { auth });
  client.initialize();
  token = 'stale-one';
  expect(sentWith(seenBy(client), 'tools/call')).toEqual(['Bearer stale-one', 'Bearer renewed']);
  expect(refused).toEqual([['stale-one', url]]);
});

it('a headers function may return a Headers, and a bearer function nothing', () => {
  const client = connect({ headers: () => new Headers({ authorization: 'Own' }) }, { auth: bearer(() => undefined) });
  expect(sentWith(seenBy(client), 'tools/call')).toEqual(['Own']);
});

it.each([
  [/headers returned a Promise.*Make it synchronous/, { headers: () => Promise.reject(new Error('late')) }, {}],
  [/bearer returned a Promise.*Make it synchronous/, {}, { auth: bearer(() => Promise.resolve('late')) }],
  [/allowUrl returned a Promise/, {}, { policy: { allowUrl: () => Promise.resolve(true) } }],
  [/headers must be an object of names and texts/, { headers: () => ({ authorization: () => 'x' }) }, {}],
  [/the token must be a string/, {}, { auth: bearer(() => () => 'x') }],
  [/the token is missing/, {}, { auth: bearer(() => null) }],
  [/allowUrl does not allow/, {}, { policy: { allowUrl: () => 'yes' } }],
  [/allowUrl does not allow/, {}, { policy: Object.create({ allowUrl: () => false }) }],
])('nothing is sent after %s', (message, entry, options) => {
  expect(thrownBy(() => connect(entry, options).ping())).toMatchObject({ message: expect.stringMatching(message) });
  expect(seenSoFar()).toEqual([]);
});

it('allowUrl is given a URL', () => {
  const client = connect({}, { policy: { allowUrl: ({ origin }) => origin === server.origin } });
  expect(sentWith(seenBy(client), 'tools/call')).toHaveLength(1);
});

it("a hub keeps a server whose provider is the same, and refuses one token for two servers' origins", async () => {
  const other = await startHttpFixture();
  opened.push({ close: other.stop });
  const web = { url, auth: bearer('open-sesame'), headers: () => ({}), ...SETTINGS };
  const hub = new McpSyncHub({ mcpServers: { web } });
  opened.push(hub);
  hub.listTools();
  hub.applyConfig({ mcpServers: { web: { ...web }, other: { ...web, url: other.origin } } });
  expect(thrownBy(() => hub.callTool({ name: 'other__seen' })).message).toMatch(/token is in use for/);
  expect(sentWith(hub.callTool({ name: 'web__seen' }).structuredContent.seen, 'initialize')).toHaveLength(1);
});
