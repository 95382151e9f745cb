import { catchError, map, of, type Observable } from 'rxjs';
import { amend, shows, type McpError } from '../../protocol/errors.js';
import type { CallToolResult } from '../../protocol/types/index.js';
import type { Call } from '../../session/request/for-caller.js';
import type { McpClientSession } from '../../session/session.js';
import { runHandler } from '../../support/awaitable.js';
import { Recent } from '../../support/recent.js';
import { FOR_OAUTH } from '../../transport/http/challenge.js';

const MOST_TOOLS = 1000;

/** The challenges that failed tools put in their results. Such a tool has answered, so it is not called again. */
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
    const header = challengeIn(result);
    if (header === undefined) return void challenging.delete(params?.name);
    const since = challenging.get(params?.name) ?? Date.now();
    challenging.set(params?.name, since);
    const challenge = { header, calledAt, isRepeated: since <= calledAt, context: options.context };
    const meet = async (signal: AbortSignal) =>
      session.connections.latest?.channel.transport.meetChallenge?.({ ...challenge, signal }, options.headers);
    return runHandler((signal) => caller.context.run(() => meet(signal))).pipe(
      map(() => result),
      catchError((error: McpError) => {
        if (shows(error, 'needs-login'))
          throw amend(error, { delivery: undefined, data: { ...(error.data as object), result } });
        session.reporter.report('auth', `The tool asks for another token, which could not be had. ${error.message}`);
        return of(result);
      }),
    );
  }
}

/** In the form of a `WWW-Authenticate` header. Some servers put each in single quotes. */
function challengeIn({ isError, _meta }: CallToolResult): string | undefined {
  if (!isError) return undefined;
  const texts = [_meta?.['mcp/www_authenticate']].flat().filter((text) => typeof text === 'string');
  const header = texts.map((text) => text.replace(/^'(.*)'$/s, '$1')).join(', ');
  return FOR_OAUTH.test(header) ? header : undefined;
}
