// Any interleaving of calls, cancels, faults and close keeps the guarantees.
import { jest } from '@jest/globals';
import { setImmediate as turn } from 'node:timers/promises';
import { getEventListeners } from 'node:events';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import fc from 'fast-check';
import { tap } from 'rxjs';
import { McpAsyncClient, McpError } from 'rx-mcp';
import { FakeServer } from 'rx-mcp/testing';
import { collect, ERAS, get, reply, said, textOf, until } from '../support/harness.js';

const step = (kind, fields = {}, weight = 1) => ({
  weight,
  arbitrary: fc.record({ kind: fc.constant(kind), ...fields }),
});
const era = fc.constantFrom(...ERAS);
const steps = fc.array(
  fc.oneof(
    step(
      'call',
      {
        name: fc.constantFrom('read', 'write'),
        held: fc.boolean(),
        then: fc.constantFrom('rest', 'rest', 'call', 'fault'),
      },
      12,
    ),
    step('cancel', { which: fc.nat(), bySignal: fc.boolean() }, 3),
    step('release', { which: fc.nat() }, 4),
    step(
      'fault',
      {
        method: fc.constantFrom('tools/call', '*'),
        fault: fc.constantFrom('drop', 'drop-after-running', 'silence', 'twice'),
      },
      4,
    ),
    step('restart', { protocolVersion: era }, 2),
    step('stop'),
    step('watch'),
    step('tick', { turns: fc.nat(12) }, 8),
    step('wait', { ms: fc.constantFrom(0, 30, 400, 11_000, 70_000) }, 8),
    step('close'),
  ),
  { maxLength: 40, size: 'max' },
);

/** Plays the steps, checks what must hold of every call, and returns how each ended. */
async function play(protocolVersion, script, { reach, wait, tick }) {
  const [calls, watches, held, runs] = [[], [], [], new Map()];
  const run = (input) => {
    runs.set(input.n, (runs.get(input.n) ?? 0) + 1);
    return input.held ? new Promise((resolve) => held.push(() => resolve(input.n))) : input.n;
  };
  const server = new FakeServer({
    protocolVersion,
    tools: { write: run, read: { run, annotations: { readOnlyHint: true } } },
  });
  const client = new McpAsyncClient(await reach(server), {
    reconnect: { initialDelay: 2, maxAttempts: 8 },
    retry: { initialDelay: 2 },
  });
  const twice = {
    raw: (id) =>
      `[${reply(id + 1000, said('stray'))},${JSON.stringify({ jsonrpc: '2.0', id, error: { code: 1, message: 'no' } })},${reply(id, said('late'))}]`,
  };
  const actions = {
    call({ name, held, then }) {
      const entry = { name, controller: new AbortController(), events: [] };
      const n = calls.push(entry) - 1;
      // What a caller does on hearing the outcome runs inside the client's own dispatch.
      const end = (event) => {
        entry.events.push(event);
        if (then === 'call') actions.call({ name: 'write' });
        if (then === 'fault') server.fail('*', 'drop');
      };
      entry.subscription = client
        .callTool({ name, arguments: { n, held } }, { signal: entry.controller.signal })
        .subscribe({ next: (result) => end(textOf(result)), error: end });
    },
    cancel({ which, bySignal }) {
      const entry = calls[which % calls.length];
      if (bySignal) return entry?.controller.abort();
      if (entry && !entry.subscription.closed) entry.events.push('cancelled');
      entry?.subscription.unsubscribe();
    },
    release: ({ which }) => held.splice(which % held.length, 1)[0]?.(),
    fault: ({ method, fault }) =>
      server.fail(fault === 'twice' ? 'tools/call' : method, fault === 'twice' ? twice : fault),
    restart: ({ protocolVersion }) => server.restart({ protocolVersion }),
    stop: () => server.stop(),
    watch: () => void watches.push(collect(client.tools$)),
    async tick({ turns }) {
      while (turns-- > 0) await tick();
    },
    wait: ({ ms }) => wait(ms),
    close: () => client.close(),
  };
  try {
    for (const each of script) {
      const pending = actions[each.kind](each);
      if (pending) await pending;
    }
    await wait(Infinity, calls);
  } finally {
    await get(client.closeGracefully());
    await server.stop();
  }
  for (const watch of watches) expect(watch.completed ?? watch.error).toBeTruthy();
  return calls.map(({ name, events, controller }, n) => {
    const [outcome] = events;
    expect(events).toHaveLength(1);
    if (!(outcome instanceof McpError)) expect([String(n), 'cancelled']).toContain(outcome);
    if (name === 'write') expect(runs.get(n) ?? 0).toBeLessThanOrEqual(1);
    if (outcome.delivery === 'not-sent' || outcome.delivery === 'rejected') expect(runs.get(n)).toBeUndefined();
    expect(getEventListeners(controller.signal, 'abort')).toEqual([]);
    return outcome.kind ?? (outcome === 'cancelled' ? outcome : 'result');
  });
}

test('in memory and virtual time', async () => {
  jest.useFakeTimers();
  const outcomes = new Set();
  const property = fc.asyncProperty(era, steps, async (protocolVersion, script) => {
    let open = 0;
    const counted = tap({ subscribe: () => open++, finalize: () => open-- });
    const ended = await play(protocolVersion, script, {
      reach: (server) => ({ connect: (context) => server.connect(context).pipe(counted) }),
      tick: () => Promise.resolve(),
      async wait(ms, calls) {
        if (!calls) return jest.advanceTimersByTimeAsync(ms);
        // Every call must settle by itself, before the close would settle it.
        for (let waited = 0; calls.some(({ events }) => events.length === 0); waited++) {
          expect(waited).toBeLessThan(30);
          await jest.advanceTimersByTimeAsync(20_000);
        }
      },
    });
    ended.forEach((each) => outcomes.add(each));
    await jest.advanceTimersByTimeAsync(0);
    expect({ open, timers: jest.getTimerCount() }).toEqual({ open: 0, timers: 0 });
  });
  await fc.assert(property, { seed: 2026, numRuns: Number(process.env.MODEL_RUNS ?? 120) });
  expect([...outcomes].sort()).toEqual(['cancelled', 'closed', 'remote', 'result', 'timeout', 'transport']);
}, 600_000);

test.each(['http', 'sse'])('over %s, where no socket may be left', async (type) => {
  const sockets = [];
  const track = ({ request }) => sockets.push(request.socket);
  subscribe('http.client.request.start', track);
  const property = fc.asyncProperty(era, steps, async (protocolVersion, script) => {
    const tick = async () => void (await turn());
    await play(protocolVersion, script, {
      reach: async (server) => ({ url: await server.listen(type) }),
      tick,
      wait: (ms) => new Promise((resolve) => setTimeout(resolve, Math.min(ms, 8))),
    });
    await until(() => sockets.every((socket) => !socket || socket.destroyed));
  });
  await fc.assert(property, { seed: 7, numRuns: 15 }).finally(() => unsubscribe('http.client.request.start', track));
  expect(sockets.filter(Boolean).length).toBeGreaterThan(20);
});
