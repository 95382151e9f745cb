import { collect, fake, get, textOf, until } from '../support/harness.js';
import { call, failure, FakeServer, hubOf, namesOf } from './fake-server.js';
import { as, headers, openShop, user } from './shop.js';

const USERS = ['ann', 'bob', 'cy', 'dee', 'eve', 'flo'];
const ranAs = (hub, who, name = 'shop__echo') => as(who, () => call(hub, name).then(textOf));
const allRanAs = (hub) => Promise.all(USERS.map((who) => ranAs(hub, who)));
const lastNames = (lists) => lists.at(-1)?.map(({ name }) => name) ?? [];

describe('a queued call', () => {
  it("is approved, sent and answered in its own caller's context", async () => {
    const shop = await openShop();
    const approved = [];
    const approve = async ({ arguments: { who } }) => {
      approved.push([who, user.getStore()]);
      return true;
    };
    const hub = hubOf({ shop: shop.entry }, { maxConcurrency: 1, approve });
    const outcomes = USERS.map((who) =>
      as(who, () => {
        const call$ = hub.callTool({ name: 'shop__echo', arguments: { who } });
        return new Promise((done) => call$.subscribe((result) => done([textOf(result), user.getStore()])));
      }),
    );
    const pairs = USERS.map((who) => [who, who]);
    expect([await Promise.all(outcomes), approved]).toEqual([pairs, pairs]);
  });

  it('is approved once, with its context, and keeps its turn through a retry', async () => {
    const server = fake({ tools: { pay: ({ sum }) => sum } });
    const asked = [];
    const approve = (_call, about) => asked.push(about) > 0;
    const hub = hubOf(
      { crm: { url: await server.listen() } },
      { approve, maxConcurrency: 1, retry: { initialDelay: 1 } },
    );
    server.fail('tools/call', { status: 429 });
    await Promise.all([5, 6].map((sum) => call(hub, 'crm__pay', { sum }, { context: 'ann' })));
    expect(server.received('tools/call').map(({ params }) => params.arguments.sum)).toEqual([5, 5, 6]);
    const requestOf = (sum) => ({ method: 'tools/call', params: { name: 'pay', arguments: { sum } } });
    expect(asked).toMatchObject([5, 6].map((sum) => ({ context: 'ann', server: 'crm', request: requestOf(sum) })));
  });

  it('goes out as it was at subscription, whatever the caller or approve changes', async () => {
    const a = new FakeServer();
    const approve = ({ tool, arguments: input }) => {
      tool.originalName = 'other';
      input.to.name = 'approver';
      return true;
    };
    const hub = hubOf({ a }, { approve, maxConcurrency: 1 });
    const [input, meta] = [{ to: {} }, {}];
    const calls = USERS.map((name) => {
      input.to.name = name;
      meta.for = name;
      return call(hub, 'a__echo', input, { meta });
    });
    await Promise.all(calls);
    expect(a.sent('tools/call').map((sent) => [sent.name, sent.arguments.to.name, sent._meta.for])).toEqual(
      USERS.map((name) => ['echo', name, name]),
    );
  });
});

describe('what all callers share', () => {
  it("is started, listed and refreshed in nobody's name, wherever the hub was made", async () => {
    const shop = await openShop();
    const hub = as('service', () => hubOf({}));
    as('ann', () => hub.addServer('shop', shop.entry));
    expect(await as('bob', () => namesOf(hub, { fresh: true }))).toEqual(['shop__echo']);
    as('cy', () => {
      hub.disableServer('shop');
      hub.enableServer('shop');
    });
    await as('dee', () => namesOf(hub));
    expect(new Set(shop.seen.map(({ who }) => who))).toEqual(new Set(['nobody']));
  });

  it('does not take in a tool that only one caller has, though that caller can call it', async () => {
    const hub = hubOf({ shop: (await openShop()).entry });
    expect(await ranAs(hub, 'ann', 'shop__of_ann')).toBe('ann');
    expect(await as('bob', () => namesOf(hub))).toEqual(['shop__echo']);
  });

  it('reaches each subscriber in its own context', async () => {
    const a = new FakeServer();
    const hub = hubOf({});
    const seen = new Set();
    for (const name of ['tools$', 'status$', 'logs$'])
      as(name, () => hub[name].subscribe(() => seen.add(`${name} in ${user.getStore()}`)));
    seen.clear();
    as('ann', () => hub.addServer('a', a));
    await namesOf(hub);
    as('bob', () => a.notify('message', { level: 'info', data: 1 }));
    await until(() => seen.size >= 3);
    expect(seen).toEqual(new Set(['tools$ in tools$', 'status$ in status$', 'logs$ in logs$']));
  });

  it('is handed out as copies', async () => {
    const a = new FakeServer();
    const toolFilter = (tool) => Boolean(Object.assign(tool.inputSchema, { type: 'filtered' }));
    const hub = hubOf({ a }, { toolFilter });
    const spoil = ([tool]) => Object.assign(Object.assign(tool, { originalName: 'spoilt' }).inputSchema, { type: 'x' });
    hub.tools$.subscribe(spoil);
    hub.status$.subscribe((status) => Object.assign(status.a, { state: 'spoilt' }));
    const [lists, statuses] = [collect(hub.tools$), collect(hub.status$)];
    spoil((await get(hub.listTools())).tools);
    const tools = [{ name: 'a__echo', server: 'a', originalName: 'echo', inputSchema: { type: 'object' } }];
    expect([(await get(hub.listTools())).tools, lists.at(-1)]).toEqual([tools, tools]);
    expect([statuses.at(-1).a.state, hub.snapshot().a.state]).toEqual(['connected', 'connected']);
    expect((await call(hub, 'a__echo')).structuredContent.tool).toBe('echo');
  });

  it("keeps an unchanged server's status object for one subscriber", async () => {
    const hub = hubOf({ a: new FakeServer(), b: new FakeServer() });
    await namesOf(hub);
    const statuses = collect(hub.status$);
    hub.disableServer('b');
    expect(statuses.at(-1).b.state).toBe('disabled');
    expect(statuses.at(-1).a).toBe(statuses[0].a);
  });
});

describe.each([
  ['refuses all without a token', () => false, headers],
  ['lists nothing without a token', (method) => method !== 'tools/list', headers],
  ['has a headers function that throws without a user', () => false, () => headers().authorization.length && headers()],
])('a server that %s', (_, isOpen, headers) => {
  async function setUp(options?) {
    const shop = await openShop(isOpen);
    return { shop, hub: hubOf({ shop: { ...shop.entry, headers }, other: new FakeServer() }, options) };
  }

  it('serves every user under their own token, and fails a bad one alone', async () => {
    const { hub } = await setUp();
    const refused = [1, 2, 3, 4, 5, 6, 7, 8].map(() => failure(ranAs(hub, 'mallory')));
    expect(await allRanAs(hub)).toEqual(USERS);
    for (const error of await Promise.all(refused)) expect(error.kind).toBe('auth');
    expect(await failure(ranAs(hub, 'mallory'))).toMatchObject({ kind: 'auth' });
    expect(await allRanAs(hub)).toEqual(USERS);
    expect(hub.snapshot().shop.state).toBe('connected');
  });

  it('lists for each user apart', async () => {
    const { hub } = await setUp();
    expect(await Promise.all(['mallory', 'ann', 'bob'].map((who) => as(who, () => namesOf(hub))))).toEqual([
      ['other__echo'],
      ['shop__echo', 'shop__of_ann', 'other__echo'],
      ['shop__echo', 'shop__of_bob', 'other__echo'],
    ]);
    expect(await namesOf(hub)).toEqual(['other__echo']);
  });

  it("follows each subscriber's own list", async () => {
    const { shop, hub } = await setUp();
    const [ann, bob] = ['ann', 'bob'].map((who) => as(who, () => collect(hub.tools$)));
    await until(() => shop.isHeard() && [ann, bob].every((lists) => lastNames(lists).includes('shop__echo')));
    shop.add('new');
    await until(() => [ann, bob].every((lists) => lastNames(lists).includes('shop__new')));
    expect([ann, bob].map((lists) => lastNames(lists)[1])).toEqual(['shop__of_ann', 'shop__of_bob']);
  });

  it("has approve judge by the caller's own definition", async () => {
    const { hub } = await setUp({ approve: ({ tool }) => tool.description === `for ${user.getStore()}` });
    expect(await allRanAs(hub)).toEqual(USERS);
    expect(await allRanAs(hub)).toEqual(USERS);
  });

  it('is not asked for a list for each unknown name', async () => {
    const { shop, hub } = await setUp();
    await ranAs(hub, 'ann');
    const calls = Array.from({ length: 200 }, (_, n) => failure(ranAs(hub, 'ann', `shop__missing_${n}`)));
    for (const { reason } of await Promise.all(calls)) expect(reason).toBe('unknown-tool');
    expect(shop.sendersOf('tools/list').length).toBeLessThan(30);
  });
});

it("gives a subscriber its own list again after an outage that outlasts the client's tries", async () => {
  const shop = await openShop(() => false);
  const reconnect = { initialDelay: 1, maxDelay: 2 };
  const hub = hubOf({ shop: { ...shop.entry, reconnect, heartbeatInterval: 20 } });
  const lists = as('ann', () => collect(hub.tools$));
  await until(() => lastNames(lists).length > 0);
  shop.server.close().closeAllConnections();
  await until(() => lastNames(lists).length === 0);
  shop.server.listen(Number(new URL(shop.entry.url).port), '127.0.0.1');
  await until(() => lastNames(lists).length > 0);
  expect(lastNames(lists)).toEqual(['shop__echo', 'shop__of_ann']);
});

it('asks the options that are methods of a class', async () => {
  class Policy {
    #barred = 'rm';
    approve({ arguments: { file } }) {
      return file !== this.#barred;
    }
    toolFilter({ originalName }) {
      return originalName !== this.#barred;
    }
    serverFilter(name) {
      return name !== this.#barred;
    }
    user({ context }) {
      return context;
    }
  }
  const a = new FakeServer(['echo', 'rm']);
  const hub = hubOf({ a, rm: new FakeServer() }, new Policy());
  expect(await namesOf(hub)).toEqual(['a__echo']);
  await expect(call(hub, 'a__echo', { file: 'rm' })).rejects.toMatchObject({ reason: 'denied' });
  await call(hub, 'a__echo', {}, { context: 'ann' });
  expect(a.connects).toBe(2);
});
