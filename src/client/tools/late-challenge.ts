import { catchError, map, of, type Observable } from 'rxjs';
import { amend, shows, type McpError } from '../../protocol/errors.js';
import type { CallToolResult } from '../../protocol/types/index.js';
import type { Call } from '../../session/request/for-caller.js';
import type { McpClientSession } from '../../session/session.js';
import { runHandler } from '../../support/awaitable.js';

/** What a failed tool says of the token that it needs, in the form of a `WWW-Authenticate` header. */
export function challengeIn({ _meta }: CallToolResult): string | undefined {
  const texts = [_meta?.['mcp/www_authenticate']].flat().filter((text) => typeof text === 'string');
  return texts.length > 0 ? texts.join(', ') : undefined;
}

/** Emits the result once the next call has the tokens that it asks for. The tool has answered, so it is not called again. */
export function afterChallenge(
  session: McpClientSession,
  { caller, options }: Call,
  result: CallToolResult,
  challenge: { header: string; calledAt: number },
): Observable<CallToolResult> {
  // Credentials in the call's own headers are not the provider's to renew.
  if (Object.keys(options.headers ?? {}).some((name) => name.toLowerCase() === 'authorization')) return of(result);
  const meet = async (signal: AbortSignal) =>
    session.connections.latest?.channel.transport.meetChallenge?.({ ...challenge, context: options.context, signal });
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
