import { catchError, map } from 'rxjs';
import type { CallToolOptions } from '../client/options.js';
import { amend, refusal } from '../protocol/errors.js';
import type { CallToolResult } from '../protocol/types.js';
import type { Call } from '../session/call.js';
import { runHandler } from '../support/awaitable.js';
import { fieldsOf, messageOf, raise, snapshot } from '../support/objects.js';
import { find } from './find.js';
import { unknown, type Servers } from './servers.js';
import type { HubOptions, HubTool } from './types.js';

/**
 * A call waits for its tool to be listed, for approval, and for its turn, in this order and once: the client's retries
 * lie below. Whatever it holds is released when its `Caller` closes. `afterWait` may still refuse it.
 */
export async function callHubTool(
  call: Call<CallToolOptions>,
  servers: Servers,
  afterWait?: () => Promise<void>,
): Promise<CallToolResult> {
  const { approve, toolFilter } = servers.options;
  const server = servers.serverFor('tools', call);
  const { offer } = server;
  // These decide by the tool's definition, which must then come from a current list.
  const isJudged = Boolean(approve ?? toolFilter) || offer.isPinned;

  let tool = await find('tools', call, server, isJudged);
  if (approve) await server.await(call, approval(approve, tool, call));
  const turn$ = server.concurrency.enter(call.caller);
  if (turn$) await server.await(call, turn$);

  // The tool, or the filters, may have changed while the call waited.
  if (afterWait && (approve ?? turn$)) await afterWait();
  if (offer.isPinned) tool = await find('tools', call, server, isJudged);
  if (!offer.permits(tool)) throw unknown('tools', tool.name);

  const sent = { ...call, params: { ...call.params, name: tool.originalName } };
  // It goes on in `client/tools/call-tool.ts`.
  return server.handOver(sent).callTool(sent);
}

/** Emits if the call is approved, and else fails. */
function approval(approve: NonNullable<HubOptions['approve']>, tool: HubTool, { method, params, options }: Call) {
  const asked = snapshot({ tool, arguments: fieldsOf(params?.arguments) });
  const request = { method, params: snapshot({ ...params, name: tool.originalName }) };
  const deny = (why: string, cause?: unknown) =>
    raise(amend(refusal('denied', `The call of ${tool.name} was not approved${why}`), { cause }));
  return runHandler((signal) =>
    approve(asked, { signal, context: options.context, server: tool.server, request }),
  ).pipe(
    catchError((cause: unknown) => deny(`: ${messageOf(cause)}`, cause)),
    map((verdict) => verdict === true || deny('.')),
  );
}
