// The worker's line to the calling thread, and its stand-ins for the functions that stay there.
import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';
import { receiveMessageOnPort, workerData, type MessagePort } from 'node:worker_threads';
import { map, Observable, type Subscriber } from 'rxjs';
import { standingStill } from '../../platform/timers.js';
import { closedError } from '../../protocol/errors.js';
import { Recent } from '../../support/collections.js';
import { remembered } from '../../support/objects.js';
import { CALLER_BELL, nextId, pack, ring, valueOf, WORKER_BELL } from '../messages.js';
import type { Caller, Invocation, Outcome, Parcel, Reply, ToCaller, ToWorker, Way } from '../messages.js';

/** Time to collect the exit of child processes, which would otherwise stay as zombies. */
const LINGER = 1000;
/** The most that may wait for a thread that is busy elsewhere, in characters. Each notice counts for some more. */
const MOST_BACKLOG = 32 * 2 ** 20;
const NOTICE_OVERHEAD = 1000;
const MOST_CONTEXTS = 10_000;

/** A call of a function, before it is given an id. */
type Asked = Omit<Invocation, 'id'>;

const { port, bells } = workerData as { port: MessagePort; bells: Int32Array };
const present = new AsyncLocalStorage<Caller | undefined>();
const unusedCallers = new FinalizationRegistry((id: number) => post({ type: 'forget', id }));
const firstCallers = new Recent<unknown, WeakRef<Caller>>(MOST_CONTEXTS);
/** Stand-ins and providers by their id, so that one that crosses again is the same object. */
const lasting = new Map<string, unknown>();
const pending = new Map<number, (outcome: Outcome) => void>();
/** While the backlog is full: the latest notice for each consumer. */
const held = new Map<string, [Asked, Subscriber<Outcome>]>();
let backlog = 0;
let isExiting = false;
let accept: (message: ToWorker) => void;

export let auth: typeof import('../../auth/from-portable.js') | undefined;

export async function loadAuth(): Promise<void> {
  auth = await import('../../auth/from-portable.js');
}

export function listen(listener: typeof accept): void {
  // A message that comes during a lookup must not be taken for work of that lookup's caller.
  accept = AsyncResource.bind(listener);
  port.on('message', (message: ToWorker) => (message.type === 'exit' ? exit() : listener(message)));
  port.on('close', exit);
}

function exit(): void {
  isExiting = true;
  setTimeout(() => process.exit(), LINGER);
}

export function post(message: ToCaller): void {
  port.postMessage(message);
  ring(bells, CALLER_BELL);
}

/** An `AsyncLocalStorage` slows every promise from its first use on, so it waits for a call that has a caller. */
export function runAs(caller: Caller | undefined, work: () => void): void {
  if (!caller) return work();
  unusedCallers.register(caller, caller.id);
  present.run(caller, work);
}

/** The client tells by identity that calls have the same `context`, so the first of their callers stands for it in all. */
export function contextOf(caller: Caller): Caller {
  const first = firstCallers.get(caller.contextKey)?.deref() ?? caller;
  firstCallers.set(caller.contextKey, new WeakRef(first));
  return first;
}

export function settle(reply: Reply): void {
  const deliver = pending.get(reply.id);
  pending.delete(reply.id);
  deliver?.(reply);
}

/** Puts together what `Crossing` took apart. */
export function unwrap({ values, slots }: Parcel, made = lasting): unknown[] {
  for (const { holder, key, id, way } of slots) {
    const recipe = holder[key] as never;
    holder[key] = remembered(made, id, () =>
      way === 'provider' ? (auth?.fromPortable(recipe) ?? recipe) : standIn(way, id),
    );
  }
  return values;
}

function standIn(type: Way, callback: string) {
  return (...args: unknown[]) => {
    const asked = { type, callback, args: pack(args), caller: present.getStore() };
    if (type === 'lookup') return lookUp(asked);
    const send = type === 'handler' ? ask : notify;
    return new Observable<Outcome>((subscriber) => send(asked, subscriber)).pipe(map(valueOf));
  };
}

/**
 * Blocks the worker until the function has run, which takes as long as the calling thread is busy elsewhere. That is
 * how a hub's filters can be synchronous, and it keeps a ping or a reconnect from timing out before it has left.
 */
function lookUp(asked: Asked): unknown {
  const id = nextId();
  post({ ...asked, id });
  const outcome = standingStill(() => awaitAnswer(id));
  return outcome.parcel ? unwrap(outcome.parcel)[0] : valueOf(outcome);
}

function awaitAnswer(id: number): Outcome {
  while (!isExiting) {
    // Read before the port is, so that nothing slips in between.
    const rung = Atomics.load(bells, WORKER_BELL);
    const message: ToWorker | undefined = receiveMessageOnPort(port)?.message;
    if (!message) Atomics.wait(bells, WORKER_BELL, rung);
    else if (message.type === 'exit') exit();
    else if (message.type === 'reply' && message.id === id) return message;
    else queueMicrotask(() => accept(message));
  }
  throw closedError('not-sent');
}

function invoke(asked: Asked, subscriber: Subscriber<Outcome>, afterwards?: () => void): number {
  const id = nextId();
  post({ ...asked, id });
  pending.set(id, (outcome) => {
    subscriber.next(outcome);
    subscriber.complete();
    afterwards?.();
  });
  return id;
}

function ask(asked: Asked, subscriber: Subscriber<Outcome>): void {
  const withdrawn = new Int32Array(new SharedArrayBuffer(4));
  const id = invoke({ ...asked, withdrawn }, subscriber);
  subscriber.add(() => {
    if (!pending.delete(id)) return;
    Atomics.store(withdrawn, 0, 1);
    post({ type: 'withdraw', id });
  });
}

/** Its failure, like that of any consumer, becomes a diagnostic. */
function notify(asked: Asked, subscriber: Subscriber<Outcome>): void {
  if (backlog < MOST_BACKLOG) return sendNotice(asked, subscriber);
  held.get(asked.callback)?.[1].error(new Error('the calling thread fell behind, so a value was dropped'));
  held.set(asked.callback, [asked, subscriber]);
}

function sendNotice(asked: Asked, subscriber: Subscriber<Outcome>): void {
  const weight = (asked.args?.length ?? 0) + NOTICE_OVERHEAD;
  backlog += weight;
  invoke(asked, subscriber, () => {
    backlog -= weight;
    if (backlog >= MOST_BACKLOG) return;
    for (const notice of held.values()) sendNotice(...notice);
    held.clear();
  });
}
