import { of } from 'rxjs';
import { after } from '../../platform/timers.js';
import { amend, configError, didNotRun, ErrorCode, McpError } from '../../protocol/errors.js';
import { isRepeatable } from '../../protocol/methods.js';
import { elicitationsIn } from '../../protocol/redact-error.js';
import { messageOf } from '../../support/objects.js';
import type { Connection } from '../connection/connection.js';
import { missing } from '../connection/watch.js';
import type { SessionParts } from '../parts.js';
import { describeRequest } from '../reporter.js';
import { mergePolicies, needsRepeatable, retryDelay } from '../retry-policy.js';
import type { OpenRequest } from './open-request.js';

/** What follows a failed try. */
export class Retries<Value> {
  private attempt = 0;

  constructor(
    private readonly request: OpenRequest<Value>,
    private readonly parts: SessionParts,
  ) {}

  /** Resolves when the next try is due, or fails the request. `connection` is the one that the try was made on. */
  async pauseOrFail(thrown: unknown, connection: Connection | undefined): Promise<void> {
    const { request, parts } = this;
    const { plan } = request;
    if (!(thrown instanceof McpError))
      return request.fail(configError(`the request cannot be written: ${messageOf(thrown)}`, thrown));
    request.currentTry = { delivery: thrown.delivery ?? 'unknown' };

    // 1. What does the failure amount to? This may take a ping.
    const intent = { method: plan.method, headers: plan.options.headers };
    const error = connection ? await request.waitFor(connection.diagnose(thrown, intent, plan.caller)) : thrown;

    // A saved state that has turned out to be stale costs no try.
    if (connection?.isUnconfirmed && !connection.isUsable && didNotRun(error)) return;

    // 2. Would a second run do harm? That matters only if there may have been a first.
    const policy = mergePolicies(parts.settings.retry, plan.options.retry);
    const isInDoubt = needsRepeatable(policy, error);
    const repeatable = isInDoubt && (await request.waitFor(plan.isRepeatable?.() ?? of(isRepeatable(plan.method))));

    // 3. The policy decides. A failure that ended the connection has set off the reconnect by now.
    let delay: number | undefined;
    try {
      const reconnecting = connection?.isUsable === false;
      delay = retryDelay(policy, { error, method: plan.method, attempt: ++this.attempt, repeatable, reconnecting });
    } catch (fault) {
      parts.reporter.report('handler', `shouldRetry threw: ${messageOf(fault)}`);
    }
    const wasUnsafe = isInDoubt && !repeatable && !request.mayHaveRun;
    if (delay === undefined) return request.fail(this.finalForm(error, wasUnsafe, connection));

    request.mayHaveRun ||= !didNotRun(error) && error.delivery !== undefined;
    request.currentTry = { delivery: 'not-sent' };
    parts.reporter.report('retry', `${describeRequest(plan)} is tried again in ${delay} ms: ${error.message}`);
    if (delay > 0) await request.waitFor(after(delay));
  }

  private finalForm(error: McpError, wasUnsafe: boolean, connection: Connection | undefined): McpError {
    const { capability } = this.request.plan;
    for (const { elicitationId } of elicitationsIn(error)) this.parts.handlers.openLinks.set(elicitationId, true);
    if (wasUnsafe && error.kind === 'transport')
      return amend(error, { message: `it may have run, so it was not repeated: ${error.message}` });
    const isUndeclared = capability && !connection?.dialect.server.capabilities[capability as 'tools'];
    return isUndeclared && error.code === ErrorCode.methodNotFound
      ? amend(missing(capability), { cause: error, code: error.code })
      : error;
  }
}
