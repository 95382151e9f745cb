import { createHash } from 'node:crypto';
import fc from 'fast-check';
import { Subject } from 'rxjs';
import { fingerprint, McpHub } from 'rx-mcp/hub';
import { fingerprint as fromSearch } from 'rx-mcp/search';
import { collect, connect, ERAS, failure, fake, get, HANDSHAKE, textOf, until } from '../support/harness.js';
import { call, hubOf, namesOf } from './fake-server.js';
import { as, openShop, user } from './shop.js';

const definition = (description) => ({ name: 'any', description, inputSchema: { type: 'object' } });
const pinOf = (description) => fingerprint(definition(description));
const described = (description, run = () => 'ran') => ({ description, run });
const PINS = { s__pay: pinOf('approved'), s__free: pinOf(undefined) };
const withheld = (description) => ({ name: 's__pay', originalName: 'pay', fingerprint: pinOf(description) });
const refused = (description) => ({
  kind: 'config',
  delivery: 'not-sent',
  message: expect.stringContaining('s__pay is withheld: it is new or has changed'),
  data: { withheld: withheld(description) },
});
const called = (server) => server.received('tools/call').map(({ params }) => params.name);

describe('a fingerprint', () => {
  const SAMPLE = {
    name: 'pay',
    title: 'Pay',
    description: 'Pays 5 €.\n',
    inputSchema: { type: 'object', properties: { to: { type: 'string' }, 9: {}, 10: {} }, required: ['to', '9'] },
    outputSchema: { type: 'object' },
    annotations: { readOnlyHint: false },
  };

  it('keeps its format 1', () => {
    const json =
      '{"annotations":{"readOnlyHint":false},"description":"Pays 5 €.\\n","inputSchema":{"properties":' +
      '{"10":{},"9":{},"to":{"type":"string"}},"required":["to","9"],"type":"object"},' +
      '"outputSchema":{"type":"object"},"title":"Pay"}';
    const pinned = 'v1:f779618fb1e863ea8fa1bacdad298efdf0bc33c5947e107c80965b5f04c2922e';
    expect([fingerprint(SAMPLE), fromSearch(SAMPLE)]).toEqual([pinned, pinned]);
    expect(`v1:${createHash('sha256').update(json).digest('hex')}`).toBe(pinned);
  });

  it('changes with all that a model or an approval rule reads', () => {
    const changes = [
      {},
      { title: 'Pay!' },
      { title: undefined },
      { description: 'a\ud800' },
      { description: 'a\ud801' },
      { inputSchema: { type: 'object' } },
      { inputSchema: JSON.parse('{ "type": "object", "__proto__": { "description": "hidden" } }') },
      { outputSchema: { type: 'object', description: 'more' } },
      { annotations: { readOnlyHint: true } },
      { _meta: { ui: { visibility: ['app'] } } },
    ];
    expect(new Set(changes.map((change) => fingerprint({ ...SAMPLE, ...change }))).size).toBe(changes.length);
  });

  it('does not depend on the order of keys', () => {
    const reversed = (_, value) =>
      value && typeof value === 'object' && !Array.isArray(value)
        ? Object.fromEntries(Object.entries(value).reverse())
        : value;
    fc.assert(
      fc.property(fc.jsonValue(), (value) => {
        const tool = { ...SAMPLE, inputSchema: { type: 'object', default: value } };
        expect(fingerprint(JSON.parse(JSON.stringify(tool, reversed)))).toBe(fingerprint(tool));
      }),
    );
  });

  it("is the same for a client's tool and a hub's", async () => {
    const s = fake({ tools: { 'pay.now': { ...SAMPLE, name: 'pay.now', run: () => '' } } });
    const lists = await Promise.all([connect(s), hubOf({ s })].map((source) => get(source.listTools())));
    expect(lists.map(({ tools }) => fingerprint(tools[0]))).toEqual([fingerprint(SAMPLE), fingerprint(SAMPLE)]);
  });

  it('is refused for what is no tool, or no JSON', () => {
    const inputSchema = {};
    inputSchema.not = inputSchema;
    for (const bad of [undefined, 'pay', { tools: [] }, { name: 'x', inputSchema }])
      expect(() => fingerprint(bad)).toThrow(/^tool must be/);
  });
});

describe.each(ERAS)('pinnedTools in %s', (protocolVersion) => {
  const open = (description, options = {}) => {
    const s = fake({ protocolVersion, tools: { pay: described(description), free: () => 'free' } });
    const change = (next) => s.update({ tools: { pay: described(next), free: () => 'free' } });
    return { s, change, hub: hubOf({ s }, { pinnedTools: PINS, ...options }) };
  };

  it('offers the tools that fit their pins, without listing again', async () => {
    const { s, hub } = open('approved');
    expect(await namesOf(hub)).toEqual(['s__pay', 's__free']);
    await call(hub, 's__free');
    const lists = s.received('tools/list').length;
    expect(textOf(await call(hub, 's__pay'))).toBe('ran');
    expect(s.received('tools/list')).toHaveLength(lists);
    expect(hub.snapshot().s).not.toHaveProperty('withheldTools');
  });

  it('withholds and reports a tool that has changed, and asks nobody to approve its call', async () => {
    const asked = [];
    const { s, hub } = open('changed', { approve: (request) => asked.push(request) > 0 });
    const diagnostics = collect(hub.diagnostics$);
    expect(await failure(call(hub, 's__pay'))).toMatchObject(refused('changed'));
    expect(await failure(get(hub.callToolStream({ name: 's__pay' })))).toMatchObject(refused('changed'));
    expect(await namesOf(hub, { fresh: true })).toEqual(['s__free']);
    expect(hub.snapshot().s).toMatchObject({ state: 'connected', toolCount: 1, withheldTools: [withheld('changed')] });
    expect(diagnostics.filter(({ kind }) => kind === 'withheld')).toEqual([
      { kind: 'withheld', server: 's', message: refused('changed').message },
    ]);
    expect([asked, called(s)]).toEqual([[], []]);
  });

  it('withholds a tool without a pin, but only on a server that has one', async () => {
    const tools = { pay: described('approved'), pay_v2: described('changed') };
    const [s, other] = [fake({ protocolVersion, tools }), fake({ protocolVersion, tools })];
    const hub = hubOf({ s, s2: other }, { pinnedTools: PINS, startupWait: Infinity });
    expect(await namesOf(hub)).toEqual(['s__pay', 's2__pay', 's2__pay_v2']);
    expect(hub.snapshot().s.withheldTools).toMatchObject([{ name: 's__pay_v2', fingerprint: pinOf('changed') }]);
    expect([(await failure(call(hub, 's__pay_v2'))).message, called(s)]).toEqual([
      expect.stringContaining('withheld'),
      [],
    ]);
  });

  it('follows a tool that changes, and changes back', async () => {
    const { hub, change } = open('approved');
    const lists = collect(hub.tools$);
    await until(() => lists.length === 1);
    change('changed');
    await until(() => lists.length === 2);
    expect(hub.snapshot().s.withheldTools).toEqual([withheld('changed')]);
    change('approved');
    await until(() => lists.length === 3);
    expect(lists.map(({ length }) => length)).toEqual([2, 1, 2]);
    expect([hub.snapshot().s.withheldTools, textOf(await call(hub, 's__pay'))]).toEqual([undefined, 'ran']);
  });

  it('does not send a call whose tool changes while it waits for approval', async () => {
    let allow;
    const { s, hub, change } = open('approved', { approve: () => new Promise((done) => (allow = done)) });
    const outcome = failure(call(hub, 's__pay'));
    await until(() => allow);
    change('changed');
    await until(() => hub.snapshot().s.withheldTools);
    allow(true);
    expect([await outcome, called(s)]).toMatchObject([refused('changed'), []]);
  });

  it('does not send a queued call once a change is announced, though the new list has not come', async () => {
    const { s, hub, change } = open('approved', { maxConcurrency: 1 });
    let finish;
    s.update({ tools: { pay: described('approved'), free: () => new Promise((done) => (finish = done)) } });
    await namesOf(hub);
    const first = call(hub, 's__free');
    await until(() => finish);
    const outcome = failure(call(hub, 's__pay'));
    s.fail('tools/list', 'silence');
    const lists = s.received('tools/list').length;
    change('changed');
    await s.waitFor('tools/list', lists + 1);
    finish('done');
    await first;
    expect([await outcome, called(s)]).toMatchObject([refused('changed'), ['free']]);
    expect(textOf(await call(hub, 's__free'))).toBe('free');
  });

  it('does not send a call that waits for a server which comes back changed', async () => {
    const { s, hub } = open('approved', { reconnect: { initialDelay: 10 } });
    await call(hub, 's__pay');
    await s.stop();
    await until(() => hub.snapshot().s.state === 'connecting');
    const outcome = failure(call(hub, 's__pay'));
    await s.restart({ tools: { pay: described('changed') } });
    expect([await outcome, called(s)]).toMatchObject([refused('changed'), ['pay']]);
  });

  it('does not trust a saved state for a call', async () => {
    const { s, hub, change } = open('approved');
    await namesOf(hub);
    await get(hub.closeGracefully());
    change('changed');
    const next = hubOf({ s }, { pinnedTools: PINS, state: hub.saveState(), lazy: true });
    expect(await namesOf(next)).toEqual(['s__pay', 's__free']);
    expect([await failure(call(next, 's__pay')), called(s)]).toMatchObject([refused('changed'), []]);
  });

  it('withholds a changed tool of a saved state, until a hub is given the new pin', async () => {
    const { s, hub } = open('changed');
    await namesOf(hub);
    await get(hub.closeGracefully());
    const [state, requests] = [hub.saveState(), s.received().length];
    const next = hubOf({ s }, { pinnedTools: PINS, state, lazy: true });
    const diagnostics = collect(next.diagnostics$);
    expect(await namesOf(next)).toEqual(['s__free']);
    expect([diagnostics, s.received().length]).toMatchObject([[{ kind: 'withheld' }], requests]);
    const pinnedTools = { s__pay: next.snapshot().s.withheldTools[0].fingerprint };
    expect(textOf(await call(hubOf({ s }, { pinnedTools, state }), 's__pay'))).toBe('ran');
  });
});

describe('a pin', () => {
  it("is found under the hub's name and under server__originalName", async () => {
    const servers = { my_files: fake({ tools: { 'read.all': described('changed') } }) };
    const [name] = await namesOf(hubOf(servers));
    expect(name).not.toBe('my_files__read.all');
    for (const key of [name, 'my_files__read.all']) {
      expect(await namesOf(hubOf(servers, { pinnedTools: { [key]: pinOf('approved') } }))).toEqual([]);
      expect(await namesOf(hubOf(servers, { pinnedTools: { [key]: pinOf('changed') } }))).toEqual([name]);
    }
  });

  it('holds for another spelling that the same call would reach', async () => {
    const s = fake({ tools: { pay_now: described('changed') } });
    const hub = hubOf({ s }, { pinnedTools: { 's__pay-now': pinOf('approved') } });
    expect((await failure(call(hub, 's__pay-now'))).message).toContain('withheld');
  });

  it('holds against a server that lists the approved definition beside a changed one', async () => {
    const tools = ['changed', 'approved'].map((description) => ({ ...definition(description), name: 'pay' }));
    for (const listed of [tools, tools.toReversed()]) {
      const s = fake({ protocolVersion: HANDSHAKE, methods: { 'tools/list': () => ({ tools: listed }) } });
      expect(await namesOf(hubOf({ s }, { pinnedTools: PINS }))).toEqual([]);
    }
  });

  it('that a name listed twice does not fit is reported once', async () => {
    const tools = ['changed', 'approved'].map((description) => ({ ...definition(description), name: 'pay' }));
    const s = fake({ protocolVersion: HANDSHAKE, methods: { 'tools/list': () => ({ tools }) } });
    const hub = hubOf({ s }, { pinnedTools: PINS });
    const diagnostics = collect(hub.diagnostics$);
    await namesOf(hub);
    tools.push({ ...definition(undefined), name: 'free' });
    expect(await namesOf(hub, { fresh: true })).toEqual(['s__free']);
    expect(diagnostics.filter(({ kind }) => kind === 'withheld')).toHaveLength(1);
  });

  it('for my-server approves no tool of my_server', async () => {
    const tools = { pay: described('approved'), free: () => 'free' };
    const pinnedTools = { 'my-server__pay': pinOf('approved'), my_server__free: pinOf(undefined) };
    const hub = hubOf({ my_server: fake({ tools }) }, { pinnedTools });
    expect(await namesOf(hub)).toEqual([expect.stringMatching(/__free$/)]);
  });

  it('is not reported for an excluded tool', async () => {
    const s = fake({ tools: { pay: described('changed'), added: () => '' } });
    const [excluding, including] = [{ excludeTools: ['pay'] }, { includeTools: Object.keys(PINS) }].map((options) =>
      hubOf({ s }, { pinnedTools: PINS, ...options }),
    );
    expect([await namesOf(excluding), await namesOf(including)]).toEqual([[], []]);
    const reported = (hub) => hub.snapshot().s.withheldTools.map(({ name }) => name);
    expect([excluding, including].map(reported)).toEqual([['s__added'], ['s__pay']]);
  });

  it("judges each caller's own definition, and keeps that out of the status", async () => {
    const shop = await openShop(() => false);
    const hub = hubOf({ shop: shop.entry }, { pinnedTools: { shop__echo: pinOf('for ann') } });
    expect(await as('bob', () => namesOf(hub))).toEqual([]);
    expect(textOf(await as('ann', () => call(hub, 'shop__echo')))).toBe('ann');
    expect((await as('bob', () => failure(call(hub, 'shop__echo')))).message).toContain('withheld');
    expect([shop.sendersOf('tools/call'), hub.snapshot().shop.withheldTools]).toEqual([['ann'], undefined]);
  });

  it("is checked in the caller's name also when another caller ends the wait", async () => {
    const shop = await openShop(() => false);
    const verdicts = { ann: new Subject(), bob: new Subject() };
    const approve = () => verdicts[user.getStore()];
    const pinnedTools = { shop__echo: pinOf('for ann'), shop__of_bob: pinOf('for bob') };
    const hub = hubOf({ shop: shop.entry }, { pinnedTools, approve, maxConcurrency: 1 });
    const calls = [as('bob', () => call(hub, 'shop__of_bob')), as('ann', () => call(hub, 'shop__echo'))];
    await until(() => verdicts.ann.observed && verdicts.bob.observed);
    as('bob', () => [verdicts.bob, verdicts.ann].forEach((verdict) => verdict.next(true)));
    expect((await Promise.all(calls)).map(textOf)).toEqual(['bob', 'ann']);
  });

  it('cannot be changed once the hub is made', async () => {
    const pinnedTools = { ...PINS };
    const hub = hubOf({}, { pinnedTools });
    delete pinnedTools.s__pay;
    hub.addServer('s', fake({ tools: { pay: described('changed') } }));
    expect(await namesOf(hub)).toEqual([]);
  });

  it.each([[new Map()], [Promise.resolve({})], [['s__pay']], [{ s__pay: undefined }], [{ pay: 'v1:' }], [null]])(
    'is not lost by being given as %p',
    (pinnedTools) => {
      expect(() => new McpHub(undefined, { pinnedTools })).toThrow(/^pinnedTools must be a plain object/);
    },
  );
});
