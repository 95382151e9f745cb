import { defer, Subscription } from 'rxjs';
import { after } from '../../platform/timers.js';
import { ErrorCode, type McpError } from '../../protocol/errors.js';
import type { JsonRpcRequest, JsonRpcResponse } from '../../protocol/json-rpc.js';
import { LIMITS } from '../../protocol/limits.js';
import { mayAskForInput } from '../../protocol/methods.js';
import type { Extensible } from '../../protocol/types/common.js';
import { isLongInteger, writeJson } from '../../support/json.js';
import { fieldsOf, isObject } from '../../support/objects.js';
import type { SessionParts } from '../parts.js';
import type { Channel } from '../rpc/channel.js';
import type { PendingRequest } from '../rpc/pending-request.js';

const RELATED_TASK = 'io.modelcontextprotocol/related-task';

interface OpenQuestion {
  request: JsonRpcRequest;
  /** The request of ours that it belongs to, where that is certain. */
  owner: PendingRequest | undefined;
  work: Subscription;
}

/** Answers the requests that a server makes over one connection: each once, unless the server takes it back. */
export class ServerRequests {
  readonly #open = new Map<unknown, OpenQuestion>();

  constructor(
    private readonly channel: Channel,
    private readonly parts: SessionParts,
  ) {}

  /** Whether the server waits for an answer, which may keep it from giving any itself. */
  get areOpen(): boolean {
    return this.#open.size > 0;
  }

  answer(request: JsonRpcRequest, during?: PendingRequest): void {
    const { id, method, params = {} } = request;
    if (this.#open.has(id))
      return this.parts.reporter.report('stray', `the server sent request ${writeJson(id)} twice`);
    // What is asked on behalf of a task is answered in that task's name.
    const task = fieldsOf(params._meta)[RELATED_TASK];
    const owner = during ?? this.#waiterFor(task);
    const question = { request, owner, work: new Subscription(() => this.#open.delete(id)) };
    if (this.#open.size >= LIMITS.concurrentServerRequests)
      return this.#refuse(question, {
        message: `over the limit of ${LIMITS.concurrentServerRequests} unanswered requests`,
      });
    this.#open.set(id, question);
    // A question that cannot be tied to a call is answered as nobody's.
    const answer$ = defer(() =>
      this.parts.handlers.answer(method, params, owner?.caller ?? { context: this.parts.clientContext }),
    );
    const answering = answer$.subscribe({
      next: (result: Extensible) =>
        this.#reply(question, {
          result: task ? { ...result, _meta: { ...result._meta, [RELATED_TASK]: task } } : result,
        }),
      error: (error: McpError) => this.#refuse(question, error),
    });
    question.work.add(answering);
    if (!question.work.closed) question.work.add(this.#pauseThoseWhoWait(owner));
  }

  drop(id: unknown): void {
    // In a cancellation, an id beyond 2^53 is a string of digits.
    const question = this.#open.get(id) ?? (isLongInteger(id) ? this.#open.get(BigInt(id)) : undefined);
    question?.work.unsubscribe();
  }

  dropAll(): void {
    for (const { work } of this.#open.values()) work.unsubscribe();
  }

  refuseThoseOf(pending: PendingRequest): void {
    for (const question of this.#open.values())
      if (question.owner === pending) this.#refuse(question, { message: 'the request that this belongs to has ended' });
  }

  #waiterFor(task: unknown): PendingRequest | undefined {
    if (!isObject(task)) return undefined;
    return this.channel.requests.find(
      ({ frame }) => frame.method === 'tasks/result' && frame.params?.taskId === task.taskId,
    );
  }

  /** Without an owner, any request that can ask may be the one that waits. If there are several, not all do. */
  #pauseThoseWhoWait(owner: PendingRequest | undefined): Subscription {
    const mayWait = ({ frame, handler }: PendingRequest) =>
      mayAskForInput(frame.method) || (handler.opening && !handler.longLived);
    const waiting = owner ? [owner] : this.channel.requests.filter(mayWait);
    const paused = new Subscription();
    for (const { caller } of waiting) paused.add(caller.clock.pause());
    if (waiting.length > 1) paused.add(after(LIMITS.personWait).subscribe(() => paused.unsubscribe()));
    return paused;
  }

  #refuse(question: OpenQuestion, fault: { code?: number; message: string }): void {
    this.#reply(question, {
      error: { code: fault.code ?? ErrorCode.internal, message: this.parts.reporter.redact(fault.message) },
    });
  }

  #reply(question: OpenQuestion, outcome: Pick<JsonRpcResponse, 'result' | 'error'>): void {
    const { request, owner, work } = question;
    work.unsubscribe();
    const response = { jsonrpc: '2.0', id: request.id, ...outcome } as const;
    this.channel.tellWithRetries(response, owner?.frame.options, owner?.caller.context).subscribe({
      error: (error: McpError) => {
        this.parts.reporter.report('background', `the answer to ${request.method} could not be sent: ${error.message}`);
        // The server may take an error where it took no result, such as one that is too large for it.
        if (outcome.result && error.kind !== 'timeout') this.#refuse(question, { message: error.message });
      },
    });
  }
}
