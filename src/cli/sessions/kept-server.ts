// A command's side of a session: the server's entry becomes a connection to the process that keeps it.
import { spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import { resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { catchError, defer, EMPTY, finalize, fromEvent, mergeMap, NEVER, startWith, switchMap, takeUntil } from 'rxjs';
import { originsOf } from '../../config/origin.js';
import type { HubServer } from '../../hub/index.js';
import {
  decodeMessages,
  encodeMessage,
  McpError,
  type Interceptor,
  type McpConnection,
  type TransportContext,
} from '../../index.js';
import { configError, withoutCode } from '../../protocol/errors.js';
import { STATELESS_VERSION } from '../../protocol/versions.js';
import { fieldsOf, messageOf, raise } from '../../support/objects.js';
import type { Options } from '../options.js';
import type { Server } from '../servers/target.js';
import { digest, prepareSessionFolder, reach, readRecord, RECORD_VERSION, type SessionRecord } from './records.js';

/** What the process is told at its start. It holds secrets, so it is no argument. */
export interface Assignment {
  record: Omit<SessionRecord, 'pid'>;
  server: Server;
  /** In ms. JSON turns `Infinity` into `null`. */
  idle?: number | null;
  /** A person is at the terminal, who can answer the server. */
  canAsk: boolean;
}

/** The hub's entry for a server that is kept between commands. */
export function keptEntry(server: Server, { session, idle, mayKeep }: Options): HubServer | undefined {
  const { name, entry, file, account } = server;
  if (!mayKeep || entry.error || (session === undefined && !asksToBeKept(server))) return undefined;
  // Two projects may each have a server of this name.
  const id = digest([session ?? [resolve(String(file))], name]);
  const config = digest([entry, account]);
  const record = { version: RECORD_VERSION, id, session: session ?? name, server: name, config };
  const assignment = { record, server, idle, canAsk: Boolean(process.stderr.isTTY) };
  const { includeTools, excludeTools, requestTimeout, toolTimeouts } = entry;
  const connect = (context?: TransportContext) =>
    defer(() => open(assignment).catch((error) => raise(configError(messageOf(error))))).pipe(
      switchMap((socket) =>
        NEVER.pipe(
          startWith(connectionOn(socket, context)),
          finalize(() => socket.destroy()),
        ),
      ),
    );
  return {
    transport: { label: `session "${record.session}"`, connect },
    includeTools,
    excludeTools,
    requestTimeout,
    toolTimeouts,
    protocolVersion: STATELESS_VERSION,
    reconnect: false,
    interceptors: [asOwnFailure],
  };
}

/** mcporter's `lifecycle` is a word, or an object with a `mode`. */
function asksToBeKept({ entry }: Server): boolean {
  const lifecycle = originsOf(entry)[0]?.entry?.written.raw.lifecycle;
  return (fieldsOf(lifecycle).mode ?? lifecycle) === 'keep-alive';
}

async function open(assignment: Assignment): Promise<Socket> {
  const { id, session, config } = assignment.record;
  const record = readRecord(id) ?? (await start(assignment));
  const refuse = (why: string) => raise(new Error(`${why} To start it anew, first run: rx-mcp close ${session}`));
  if (record.version !== RECORD_VERSION) refuse('The session was started by another version of rx-mcp.');
  if (record.config !== config) refuse("The server's config has changed since the session began.");
  return (await reach(record)) ?? refuse(`The session ${record.ended ?? 'has died'}, and the server's state is lost.`);
}

async function start(assignment: Assignment): Promise<SessionRecord> {
  prepareSessionFolder();
  const keeper = spawn(process.execPath, [String(process.argv[1]), 'keep'], {
    detached: true,
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
  });
  // It disconnects when it listens, or has found that another was faster.
  await new Promise((ready, fail) => keeper.on('disconnect', ready).on('error', fail).send(assignment));
  keeper.unref();
  return readRecord(assignment.record.id) ?? raise(new Error('The process of the session could not be started.'));
}

function connectionOn(socket: Socket, context?: TransportContext): McpConnection {
  const lines = createInterface({ input: socket }).on('error', () => socket.destroy());
  return {
    kind: 'session',
    incoming$: fromEvent(lines, 'line').pipe(
      mergeMap((line) => decodeMessages(String(line), context)),
      takeUntil(fromEvent(socket, 'close')),
    ),
    send: (message) =>
      defer(() => {
        socket.write(`${encodeMessage(message)}\n`);
        return EMPTY;
      }),
    close: () => EMPTY,
  };
}

/** A fault between the session and its server gets the advice and the exit status that it has without a session. */
const asOwnFailure: Interceptor = (request, next) =>
  next(request).pipe(
    catchError((error: McpError) => {
      const { kind, reason, delivery } = fieldsOf(error.data) as Partial<McpError>;
      if (error.kind !== 'remote' || !kind || !reason) throw error;
      throw new McpError(kind, withoutCode(error), { reason, delivery });
    }),
  );
