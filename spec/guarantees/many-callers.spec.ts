// Many callers, each with a token and a question of their own, share one client through random faults.
import fc from 'fast-check';
import { setImmediate as turn } from 'node:timers/promises';
import { McpAsyncClient, McpError } from 'rx-mcp';
import { collect, ERAS, get, said, sendJson, textOf, until } from '../support/harness.js';
import { as, currentUser, form, headers, rpcError, service, tool } from './service.js';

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

async function play(era, callers, faults, needsToken) {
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
    return needsToken && !user ? response.writeHead(401).end() : BEFORE[faults.shift() ?? 'nothing'](exchange, server);
  });
  const client = new McpAsyncClient(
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
  as('auditor', () => collect(client.listTools()));

  const input = {};
  async function act({ startsAfter, leavesAfter, ...fields }, user) {
    await turns(startsAfter);
    const leave = new AbortController();
    const outcome = collect(
      client.callTool({ name: 'pay', arguments: Object.assign(input, fields, { user }) }, { signal: leave.signal }),
    );
    if (leavesAfter !== null) void turns(leavesAfter).then(() => leave.abort());
    await until(() => outcome.completed || outcome.error);
    return { user, outcome };
  }
  const ends = await Promise.all(callers.map((each, n) => as(`user-${n}`, () => act(each, `user-${n}`))));
  await get(client.closeGracefully());

  expect(mixUps).toEqual([]);
  expect(runs).toEqual([...new Set(runs)]);
  for (const { user, outcome } of ends) {
    if (outcome.completed) expect(outcome.map(textOf)).toEqual([user]);
    else expect(outcome.error).toBeInstanceOf(McpError);
    if (['not-sent', 'rejected'].includes(outcome.error?.delivery)) expect(runs).not.toContain(user);
  }
  return ends.filter(({ outcome }) => outcome.completed).length;
}

test.each(ERAS)("in %s, no call runs twice, carries another's token, or fails to settle", async (era) => {
  let successes = 0;
  const callers = fc.array(caller, { minLength: 4, maxLength: 16, size: 'max' });
  const faults = fc.array(mostlyNothing(BEFORE), { maxLength: 30, size: 'max' });
  await fc.assert(
    fc.asyncProperty(callers, faults, fc.boolean(), async (each, met, needsToken) => {
      successes += await play(era, each, [...met], needsToken);
    }),
    { seed: Number(process.env.SEED ?? 11), numRuns: 20, endOnFailure: true },
  );
  expect(successes).toBeGreaterThan(10);
});
