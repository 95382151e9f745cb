// Many callers, each with a token and a question of their own, share one subject through random faults.
import fc from 'fast-check';
import { setImmediate as turn } from 'node:timers/promises';
import { McpError } from 'rx-mcp';
import { get, said, sendJson } from '../support/harness.js';
import { as, currentUser, form, headers, rpcError, service, tool } from './service.js';
import { inEachEra, SUBJECTS } from './subjects.js';

const RUNS = Number(process.env.RUNS ?? 8);

/** What a message may meet before any handler sees it. */
const BEFORE = {
  nothing: () => false,
  reset: ({ response }) => response.destroy(),
  busy: ({ response }) => response.writeHead(429).end(),
  gateway: ({ response }) => response.writeHead(502).end(),
  'lost session': (_exchange, server) => void server.forgetSessions(),
};

/** What may become of a call once its tool has run. */
const AFTER = {
  nothing: ({ params }) => said(params.arguments.user),
  reset: ({ response }) => void response.destroy(),
  silence: () => undefined,
  'misleading words'({ id, response, write }) {
    const answer = rpcError(id, -32000, 'The session has expired');
    if (response.headersSent) write(answer);
    else sendJson(response, answer, 400);
  },
};

const mostlyNothing = (faults) => fc.oneof(fc.constant('nothing'), fc.constantFrom(...Object.keys(faults)));
const caller = fc.record({
  startsAfter: fc.nat(8),
  asks: fc.boolean(),
  after: mostlyNothing(AFTER),
  leavesAfter: fc.option(fc.nat(30), { freq: 2 }),
});

async function turns(count) {
  while (count-- > 0) await turn();
}

async function play(open, era, callers, faults, needsToken) {
  const [runs, mixUps] = [[], []];
  const check = (what, actual, expected) => actual !== expected && mixUps.push(`${what} of ${expected} had ${actual}`);
  const methods = {
    // Only users who make no call see the tool as safe to repeat.
    'tools/list': (_params, { user }) => ({
      tools: [tool('pay', { annotations: { idempotentHint: user === 'auditor' } })],
    }),
    async 'tools/call'({ arguments: { user, asks, after } }, exchange) {
      check('the call', exchange.user, user);
      const answer = asks && (await exchange.ask(form(user)));
      if (answer?.content) check('the answer', answer.content.user, user);
      runs.push(user);
      return AFTER[after](exchange);
    },
  };
  const server = await service(era, methods, (exchange) => {
    const { user, message, response } = exchange;
    if (message.result?.content) check('the token of the answer', user, message.result.content.user);
    if (needsToken && !user) return response.writeHead(401).end();
    // A lost session would have this notification tried for seconds.
    const isAccepted = () => message.method === 'notifications/initialized' && response.writeHead(202).end();
    return BEFORE[faults.shift() ?? 'nothing'](exchange, server) || isAccepted();
  });
  const subject = open(
    { url: server.url, headers },
    {
      protocolVersion: era,
      requestTimeout: 250,
      retry: { initialDelay: 1 },
      reconnect: { initialDelay: 1 },
      async elicitation({ message }) {
        await turn();
        check('the handler', currentUser.getStore(), message);
        return { action: 'accept', content: { user: message } };
      },
    },
  );
  as('auditor', () => subject.names().catch(() => undefined));

  async function act({ startsAfter, leavesAfter, ...fields }, user) {
    await turns(startsAfter);
    const leave = new AbortController();
    const called = subject.call('pay', { ...fields, user }, { signal: leave.signal });
    if (leavesAfter !== null) void turns(leavesAfter).then(() => leave.abort());
    return called.then(
      (text) => ({ user, text }),
      (error) => ({ user, error }),
    );
  }
  const ends = await Promise.all(callers.map((each, n) => as(`user-${n}`, () => act(each, `user-${n}`))));
  await get(subject.source.closeGracefully());

  expect(mixUps).toEqual([]);
  expect(runs).toEqual([...new Set(runs)]);
  for (const { user, text, error } of ends) {
    if (error) expect(error).toBeInstanceOf(McpError);
    else expect(text).toBe(user);
    if (['not-sent', 'rejected'].includes(error?.delivery)) expect(runs).not.toContain(user);
  }
  return ends.filter(({ error }) => !error).length;
}

test.each(inEachEra(SUBJECTS))(
  "on %s in %s, no call runs twice, has another's token, or fails to settle",
  async (_, era, open) => {
    let successes = 0;
    const callers = fc.array(caller, { minLength: 4, maxLength: 16, size: 'max' });
    const faults = fc.array(mostlyNothing(BEFORE), { maxLength: 30, size: 'max' });
    await fc.assert(
      fc.asyncProperty(callers, faults, fc.boolean(), async (each, met, needsToken) => {
        successes += await play(open, era, each, [...met], needsToken);
      }),
      { seed: Number(process.env.SEED ?? 11), numRuns: RUNS, endOnFailure: true },
    );
    expect(successes).toBeGreaterThan(RUNS / 2);
  },
);
