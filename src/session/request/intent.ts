import { alwaysWantsProgress, takesArguments } from '../../protocol/methods.js';
import type { JsonObject } from '../../support/objects.js';
import type { Intent } from '../dialects/dialect.js';
import { tokenFor } from '../progress-tokens.js';
import type { SessionState } from '../state.js';
import type { OpenRequest } from './open-request.js';

/** Returns what each try of a request is to say: its params, the answers to the last questions, and its `_meta`. */
export function intentOf(
  request: OpenRequest,
  state: SessionState,
): (id: number, answers: JsonObject | undefined) => Intent {
  const { method, params: asked, options, caller, onNotification, outlives } = request.plan;
  const params = asked?.arguments == null && takesArguments(method) ? { ...asked, arguments: {} } : asked;
  const { headers, inputSchema } = options;
  const given = params?._meta as JsonObject | undefined;
  const meta = (given ?? options.meta) && { ...given, ...options.meta };
  const chosen = meta?.progressToken;
  const claim =
    chosen != null || outlives ? state.progress.claim({ chosen, notify: request.notify }, state.nextId()) : undefined;
  if (claim && outlives) outlives.lifetime.add(claim.release);
  else if (claim) request.onEnd(claim.release);

  return (id, answers) => {
    const wantsProgress = claim || alwaysWantsProgress(method) || onNotification || state.progress.watchers > 0;
    const _meta = wantsProgress ? { ...meta, progressToken: claim?.token ?? tokenFor(id) } : meta;
    const whole = answers ? { ...params, ...answers } : params;
    return { method, params: _meta ? { ...whole, _meta } : whole, headers, inputSchema, handlers: caller.handlers };
  };
}
