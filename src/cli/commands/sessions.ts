import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { BehaviorSubject, filter, firstValueFrom, map, merge, NEVER, skip, skipWhile, switchMap } from 'rxjs';
import type { Interceptor, McpAsyncClient } from '../../index.js';
import { after } from '../../platform/timers.js';
import { fieldsOf, mapStrings, noop } from '../../support/objects.js';
import { didYouMean, Failure } from '../failure.js';
import type { Run } from '../run.js';
import { Target } from '../servers/target.js';
import type { Assignment } from '../sessions/kept-server.js';
import { allRecords, reach, removeRecord, socketOf, writeRecord } from '../sessions/records.js';
import { print, printJson, redact, say } from '../terminal/streams.js';
import { loadServer } from './serve.js';

const USUAL_IDLE = 30 * 60_000;

export async function sessions({ options }: Run): Promise<void> {
  const rows = [];
  for (const record of allRecords()) {
    const { session, server, pid, ended = 'has died' } = record;
    rows.push({ session, server, pid, state: (await reach(record))?.destroy() ? 'is running' : ended });
  }
  if (options.json) printJson(rows);
  else if (rows.length === 0) say('There are no sessions.');
  else
    print(
      rows
        .map(({ session, server, state }) => `${session}: ${server} ${state}`)
        .sort()
        .join('\n'),
    );
}

/** Returns once the session's servers have been shut down. */
export async function close({ operands: [name = ''] }: Run): Promise<void> {
  const all = allRecords();
  const names = [...new Set(all.map(({ session }) => session))];
  if (!names.includes(name)) throw new Failure(`There is no such session. ${didYouMean(name, names)}`);
  for (const record of all.filter(({ session }) => session === name)) {
    // The id of a process that no longer answers may be another's by now.
    const socket = await reach(record);
    if (socket && process.kill(record.pid)) await new Promise((resolve) => socket.resume().on('close', resolve));
    removeRecord(record);
  }
}

/** The process that keeps one server of a session, and serves it on a socket. */
export async function keep(run: Run): Promise<void> {
  if (!process.send) throw new Failure('This command is started by --session.');
  const [{ server, idle = USUAL_IDLE, canAsk, ...assignment }] = (await once(process, 'message')) as [Assignment];
  const record = { ...assignment.record, pid: process.pid };
  // Each command has its own timeouts, and cancels what it gives up.
  run.options.timeout = Infinity;
  const capabilities = canAsk ? { elicitation: { form: {}, url: {} } } : {};
  const { hub } = run.connect(new Target([server]), {
    lazy: true,
    reconnect: false,
    capabilities,
    interceptors: [redactFailures],
  });
  const client = hub.getClient(server.name) as McpAsyncClient;
  const served = (await loadServer()).serve(client);

  const commands = new BehaviorSubject(0);
  const listener = createServer((socket) => {
    // `rx-mcp sessions` only connects, which is no use of the session.
    socket.on('error', noop).once('data', () => {
      commands.next(commands.value + 1);
      socket.on('close', () => commands.next(commands.value - 1));
    });
    void served.serveStreams(socket).then(() => socket.destroySoon());
  });
  rmSync(socketOf(record), { force: true });
  await once(listener.listen(socketOf(record)), 'listening');
  try {
    writeRecord(record);
    process.disconnect();
    const ended = await firstValueFrom(
      merge(
        commands.pipe(
          switchMap((count) => (count === 0 ? after(idle ?? Infinity) : NEVER)),
          map(() => 'has ended after being idle'),
        ),
        client.status$.pipe(
          map(({ state }) => state === 'connected'),
          skipWhile((isUp) => !isUp),
          filter((isUp) => !isUp),
          map(() => 'has lost its server'),
        ),
        // A server that never started has no state to lose.
        commands.pipe(
          skip(1),
          filter((count) => count === 0 && !client.isInitialized()),
          map(noop),
        ),
      ),
    );
    if (run.signal.aborted) return;
    if (ended) writeRecord({ ...record, ended });
    else removeRecord(record);
  } finally {
    listener.close();
    if (process.connected) process.disconnect();
    // On a signal the sockets stay open until the process ends, which is how `close` knows.
    if (!run.signal.aborted) await served.close({ drain: 1000 });
  }
}

/** A tool's complaint may quote credentials, which only this process knows. */
const redactFailures: Interceptor = (request, next) =>
  next(request).pipe(map((result) => (fieldsOf(result).isError ? mapStrings(result, redact) : result)));
