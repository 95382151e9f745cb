import { map, type Observable } from 'rxjs';
import type { CallToolResult } from '../../protocol/types/index.js';
import type { Call } from '../../session/request/for-caller.js';
import type { McpClientSession } from '../../session/session.js';
import { runHandler } from '../../support/awaitable.js';
import { Recent } from '../../support/recent.js';

const MOST_TOOLS = 1000;

/** Hands the challenges that failed tools put in their results to the auth provider. No tool is called again for them. */
export class LateChallenges {
  /** By tool: since when its answers have been challenges. */
  private readonly challenging = new Recent<unknown, number>(MOST_TOOLS);

  constructor(private readonly session: McpClientSession) {}

  /** If the result has a challenge: emits the result once the next call has the tokens that it asks for. */
  meet(
    { caller, params, options }: Call,
    result: CallToolResult,
    calledAt: number,
  ): Observable<CallToolResult> | undefined {
    const { session, challenging } = this;
    if (!result.isError || !result._meta?.['mcp/www_authenticate']) return void challenging.delete(params?.name);
    const since = challenging.get(params?.name) ?? Date.now();
    challenging.set(params?.name, since);
    const challenge = { result, calledAt, isRepeated: since <= calledAt, context: options.context };
    const meet = (signal: AbortSignal) =>
      session.getConnections().latest?.channel.transport.meetChallenge?.({ ...challenge, signal }, options.headers);
    return runHandler((signal) => caller.context.run(() => meet(signal))).pipe(map(() => result));
  }
}
