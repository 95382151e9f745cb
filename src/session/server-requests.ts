import { Subscription } from 'rxjs';
import { ErrorCode, type McpError } from '../protocol/errors.js';
import type { JsonRpcRequest, JsonRpcResponse } from '../protocol/json-rpc.js';
import { LIMITS } from '../protocol/limits.js';
import type { Extensible } from '../protocol/types/common.js';
import type { JsonObject } from '../support/objects.js';
import type { Exchange } from './exchange.js';
import type { Link } from './link.js';

const RELATED_TASK = 'io.modelcontextprotocol/related-task';

/** Answers the requests that a server makes over one connection. */
export class ServerRequests {
  private answering: Map<unknown, { work: Subscription; during?: Exchange }> | undefined;

  constructor(private readonly link: Link) {}

  /** `during` is the client's request on whose stream this one came, where the transport can tell. */
  answer({ id, method, params = {} }: JsonRpcRequest, during?: Exchange): void {
    const { link } = this;
    const answering = (this.answering ??= new Map());
    const { inputs, report, secrets } = link.scope;
    const reply = (outcome: Pick<JsonRpcResponse, 'result' | 'error'>) =>
      link.tell({ jsonrpc: '2.0', id, ...outcome }, during?.framed.options ?? link.dialect?.sendOptions).subscribe({
        error(error: McpError) {
          report('background', `the answer to ${method} could not be sent: ${error.message}`);
          if (error.kind === 'config' && outcome.result) refuse(error);
        },
      });
    const refuse = ({ code = ErrorCode.internal, message }: { code?: number; message: string }): unknown =>
      reply({ error: { code, message: secrets.redact(message) } });

    if (answering.has(id)) return report('stray', `the server sent request ${JSON.stringify(id)} twice`);
    if (answering.size >= LIMITS.concurrentServerRequests) {
      return void refuse({ message: `over the limit of ${LIMITS.concurrentServerRequests} unanswered requests` });
    }
    const work = new Subscription(() => answering.delete(id));
    answering.set(id, { work, during });
    const answer$ = inputs.answer(method, params, during?.waiter.clock ?? { pause: () => this.pauseWaiting() });
    work.add(
      answer$.subscribe({
        next: (result) => reply({ result: withTaskOf(params, result) }),
        error: (error: McpError) => (work.unsubscribe(), refuse(error)),
        complete: () => work.unsubscribe(),
      }),
    );
  }

  /** Whether the server waits for an answer, which may keep it from giving any itself. */
  get areOpen(): boolean {
    return Boolean(this.answering?.size);
  }

  cancel(id: unknown): boolean {
    const found = this.answering?.get(id);
    found?.work.unsubscribe();
    return found !== undefined;
  }

  /** Stops the handlers that work for `exchange`, or all. */
  cancelAll(exchange?: Exchange): void {
    if (!this.answering?.size) return;
    for (const { work, during } of [...this.answering.values()])
      if (!exchange || during === exchange) work.unsubscribe();
  }

  /** On a shared channel any pending request may be the one that waits, so all their clocks stop. Later ones run. */
  private pauseWaiting(): () => void {
    const { link } = this;
    const resumes = (link.dialect ? link.clocks : [link.scope.clock]).map((clock) => clock.pause());
    return () => resumes.forEach((resume) => resume());
  }
}

/** What is asked on behalf of a task is answered in that task's name. */
function withTaskOf(params: JsonObject, result: Extensible): object {
  const task = (params as Extensible)._meta?.[RELATED_TASK];
  return task ? { ...result, _meta: { ...result._meta, [RELATED_TASK]: task } } : result;
}
