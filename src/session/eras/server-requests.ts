import { defer, Subscription } from 'rxjs';
import { after } from '../../platform/timers.js';
import { ErrorCode, type McpError } from '../../protocol/errors.js';
import type { JsonRpcRequest, JsonRpcResponse } from '../../protocol/json-rpc.js';
import { LIMITS } from '../../protocol/limits.js';
import { mayAskForInput } from '../../protocol/methods.js';
import type { Result } from '../../protocol/types.js';
import { Recent } from '../../support/collections.js';
import { isLongInteger, writeJson } from '../../support/json.js';
import { attempt, fieldsOf, hasSameItems, isObject } from '../../support/objects.js';
import { handlerFor } from '../handlers.js';
import type { Channel } from '../rpc/channel.js';
import type { PendingRequest } from '../rpc/pending-request.js';
import { userOf } from '../settings.js';

const RELATED_TASK = 'io.modelcontextprotocol/related-task';
const MOST_ABANDONED = 1000;
const AMBIGUOUS =
  'the server did not say which call asks, and a call that has a handler of its own may be the one, so no handler was asked';
const CANNOT_PAUSE = 'a server before revision 2026-07-28 cannot pause a call for input';
const GIVE_HANDLER = 'Give the call or the client a handler for such servers';

interface OpenRequest {
  request: JsonRpcRequest;
  /** The request of ours that it belongs to, if that is known. */
  owner: PendingRequest | undefined;
  /** The server has said so itself. */
  isOwnerCertain: boolean;
  work: Subscription;
}

/** Answers the requests that a server makes over one connection: each once, unless the server takes it back. */
export class ServerRequests {
  readonly #open = new Map<unknown, OpenRequest>();
  /** By id, the calls that were given up and may still be running. */
  #abandoned: Recent<unknown, { user: unknown[]; until: number }> | undefined;

  constructor(protected readonly channel: Channel) {}

  /** Whether the server waits for an answer, which may keep it from giving any itself. */
  get areOpen(): boolean {
    return this.#open.size > 0;
  }

  request(request: JsonRpcRequest, during?: PendingRequest): void {
    const { id, method, params = {} } = request;
    const { reporter, handlers, user } = this.channel.parts;
    if (this.#open.has(id)) return reporter.report('stray', `the server sent request ${writeJson(id)} twice`);
    // What is asked on behalf of a task is answered in that task's name.
    const task = fieldsOf(params._meta)[RELATED_TASK];
    const named = during ?? this.#waiterFor(task);
    const candidates = named ? [named] : this.channel.requests.filter(mayAsk);
    const owner = named ?? (task ? undefined : this.#onlyOf(candidates));
    const open = {
      request,
      owner,
      isOwnerCertain: Boolean(named),
      work: new Subscription(() => this.#open.delete(id)),
    };
    const limit = LIMITS.concurrentServerRequests;
    if (this.#open.size >= limit)
      return this.#refuse(open, { message: `over the limit of ${limit} unanswered requests` });
    if (!owner && candidates.some(({ caller }) => caller.handlers?.[handlerFor(method, params) as 'sampling'])) {
      reporter.report('handler', `${method} was refused: ${AMBIGUOUS}`);
      return this.#refuse(open, { message: AMBIGUOUS });
    }
    this.#open.set(id, open);
    const answering = defer(() => handlers.answer(method, params, owner?.caller ?? user)).subscribe({
      next: (result: Pick<Result, '_meta'>) =>
        this.#reply(open, { result: task ? { ...result, _meta: { ...result._meta, [RELATED_TASK]: task } } : result }),
      error: (error: McpError) => {
        this.#refuse(open, error);
        if (error.kind === 'unsupported' && owner?.caller.pausesFor)
          owner.caller.interrupt('unsupported', `${CANNOT_PAUSE}: ${error.message}`, { advice: GIVE_HANDLER });
      },
    });
    open.work.add(answering);
    if (!open.work.closed) open.work.add(pause(candidates));
  }

  settled(pending: PendingRequest, hasEnded: boolean): void {
    if (!hasEnded && pending.delivery === 'unknown' && mayAskForInput(pending.frame.method)) {
      this.#abandoned ??= new Recent(MOST_ABANDONED);
      this.#abandoned.set(pending.id, { user: this.#userOf(pending), until: performance.now() + LIMITS.personWait });
    }
    if (!this.areOpen) return;
    for (const open of this.#open.values())
      if (open.owner === pending && (open.isOwnerCertain || !hasEnded))
        this.#refuse(open, { message: 'the request that this belongs to has ended' });
  }

  lateReply(id: unknown): void {
    this.#abandoned?.delete(id);
  }

  closing(): void {
    for (const { work } of this.#open.values()) work.unsubscribe();
  }

  protected drop(id: unknown): void {
    // In a cancellation, an id beyond 2^53 is a string of digits.
    const open = this.#open.get(id) ?? (isLongInteger(id) ? this.#open.get(BigInt(id)) : undefined);
    open?.work.unsubscribe();
  }

  #waiterFor(task: unknown): PendingRequest | undefined {
    if (!isObject(task)) return undefined;
    return this.channel.requests.find(
      ({ frame }) => frame.method === 'tasks/result' && frame.params?.taskId === task.taskId,
    );
  }

  /** The only call that can be asking. There is none while one that another user has given up may still be running. */
  #onlyOf([only, ...others]: PendingRequest[]): PendingRequest | undefined {
    if (!only || others.length > 0 || only.expectation.isOpening) return undefined;
    const abandoned = [...(this.#abandoned?.values() ?? [])].filter(({ until }) => performance.now() < until);
    return abandoned.every(({ user }) => hasSameItems(user, this.#userOf(only))) ? only : undefined;
  }

  /** What tells the call's user from others: their name, or else their `context`, or else their async context. */
  #userOf({ caller: { context } }: PendingRequest): unknown[] {
    const user = attempt(() => userOf(context, this.channel.parts.settings)) ?? context.given;
    return user === undefined ? context.stores : [user];
  }

  #refuse(open: OpenRequest, { code = ErrorCode.internal, message }: { code?: number; message: string }): void {
    this.#reply(open, { error: { code, message: this.channel.parts.reporter.redact(message) } });
  }

  #reply(open: OpenRequest, outcome: Pick<JsonRpcResponse, 'result' | 'error'>): void {
    const { request, owner, work } = open;
    work.unsubscribe();
    const response = { jsonrpc: '2.0', id: request.id, ...outcome } as const;
    this.channel.tellWithRetries(response, owner?.frame.options, owner?.caller.context).subscribe({
      error: ({ kind, message }: McpError) => {
        this.channel.parts.reporter.report(
          'background',
          `the answer to ${request.method} could not be sent: ${message}`,
        );
        // The server may take an error where it took no result, such as one that is too large for it.
        if (outcome.result && kind !== 'timeout') this.#refuse(open, { message });
      },
    });
  }
}

function mayAsk({ frame, expectation }: PendingRequest): boolean | undefined {
  return mayAskForInput(frame.method) || (expectation.isOpening && !expectation.isStream);
}

/** Stops the clocks of the requests that may be waiting for the answer. If there are several, not all are. */
function pause(waiting: PendingRequest[]): Subscription {
  const paused = new Subscription();
  for (const { caller } of waiting) paused.add(caller.clock.pause());
  if (waiting.length > 1) paused.add(after(LIMITS.personWait).subscribe(() => paused.unsubscribe()));
  return paused;
}
