// The entry of the worker thread, built to sync-worker.js. It runs one async client or hub for the calling thread.
import { concat, filter, finalize, firstValueFrom, ignoreElements, map, merge } from 'rxjs';
import type { Observable, Subscription } from 'rxjs';
import { McpAsyncClient } from '../../client/async-client.js';
import type { CallToolOptions } from '../../client/options.js';
import type { McpHub } from '../../hub/hub.js';
import { unsent } from '../../protocol/errors.js';
import type { CloseOptions } from '../../session/options.js';
import { fromAwaitable } from '../../support/awaitable.js';
import { raise } from '../../support/objects.js';
import { CLIENT_FACTS, failureOf, HUB_FACTS, outcomeOf, unpack } from '../messages.js';
import type { Call, Outcome, Parcel } from '../messages.js';
import { auth, contextOf, listen, loadAuth, post, runAs, settle, unwrap } from './stand-ins.js';
import { StreamBuffer } from './stream-buffer.js';

/** A question that has no reply yet, or a stream that is open. */
interface Work {
  subscription?: Subscription;
  controller?: AbortController;
  buffer?: StreamBuffer;
}

const works = new Map<number, Work>();
let subject: McpAsyncClient | McpHub;

listen((message) => {
  switch (message.type) {
    case 'reply':
      return settle(message);
    case 'abort':
      return works.get(message.id)?.controller?.abort();
    case 'leave':
      works.get(message.id)?.subscription?.unsubscribe();
      return void works.delete(message.id);
    case 'read':
      return read(message.id, works.get(message.stream)?.buffer, message.timeout);
    case 'call':
      return runAs(message.caller, () => begin(message));
  }
});

function reply(id: number, outcome: Outcome): void {
  // What has no result may have begun to start a server. A script that ended on the spot would stop the worker after
  // the process was spawned and before it was guarded, so that reply waits until this turn of the event loop is over.
  if (outcome.value) post({ type: 'reply', id, ...outcome });
  else setImmediate(post, { type: 'reply', id, ...outcome });
  if (!works.get(id)?.buffer) works.delete(id);
}

function begin(call: Call): void {
  const { id, buffering } = call;
  const buffer = buffering && new StreamBuffer(buffering);
  const work: Work = { buffer };
  works.set(id, work);
  const values$ = fromAwaitable(() => use(call, work));
  work.subscription = buffer
    ? values$.pipe(finalize(() => buffer.complete())).subscribe(buffer)
    : values$.subscribe({
        next: (value) => reply(id, outcomeOf(value)),
        error: (error) => reply(id, failureOf(error)),
      });
  if (buffer) reply(id, {});
}

function read(id: number, buffer: StreamBuffer | undefined, timeout: number): void {
  if (!buffer) return reply(id, { isEnd: true });
  const work: Work = {};
  works.set(id, work);
  work.subscription = buffer.read(timeout).subscribe((outcome) => reply(id, outcome));
}

function use({ server, method, args = [], parcel, isAborted, caller }: Call, work: Work): unknown {
  if (!subject) return start(method, parcel as Parcel);
  const target = server === undefined ? subject : (subject as McpHub).getClient(server);
  if (!target) throw unsent('closed', `The server "${server}" is not running in the hub.`);
  const member = Reflect.get(target, method);
  if (typeof member !== 'function') {
    // The async client does not connect for these, and a blocked thread could not ask it to.
    const needsConnection = target instanceof McpAsyncClient && ['notifications$', 'logs$'].includes(method);
    return needsConnection ? whileConnected(target, member) : member;
  }
  // A call's own handlers end with it, so they are not kept with those of the servers.
  const rest = parcel ? unwrap(parcel, ['addServer', 'applyConfig'].includes(method) ? undefined : new Map()) : [];
  const options = rest[0] as CallToolOptions & CloseOptions;
  if (caller?.contextKey) options.context = contextOf(caller);
  if (isAborted !== undefined) {
    work.controller = new AbortController();
    options.signal = work.controller.signal;
    if (isAborted) work.controller.abort();
  }
  if (method === 'closeGracefully') return close(target, options);
  const result = member.call(target, ...args.map(unpack), ...rest);
  return method === 'getClient' ? Boolean(result) : result;
}

/** What only some need loads on demand. */
async function start(noun: string, parcel: Parcel): Promise<void> {
  // A hub's `clientOptions` may come up with a provider at a time when nothing can be awaited.
  if (noun === 'hub' || parcel.slots.some(({ way }) => way === 'provider')) await loadAuth();
  const Subject = noun === 'hub' ? (await import('../../hub/hub.js')).McpHub : McpAsyncClient;
  subject = Reflect.construct(Subject, unwrap(parcel));
}

/** Resolves to what the target still knows. */
async function close(target: typeof subject, options?: CloseOptions): Promise<object> {
  await firstValueFrom(target.closeGracefully(options));
  await auth?.renewalsEnded();
  const facts = target instanceof McpAsyncClient ? CLIENT_FACTS : HUB_FACTS;
  return Object.fromEntries(facts.map((name) => [name, Reflect.get(target, name).call(target)]));
}

function whileConnected(client: McpAsyncClient, source$: Observable<unknown>): Observable<unknown> {
  const givenUp$ = client.status$.pipe(
    filter(({ state }) => state === 'error'),
    map(({ cause }) => raise(cause)),
  );
  return merge(source$, concat(client.initialize(), givenUp$).pipe(ignoreElements()));
}
