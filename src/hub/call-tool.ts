// A call under a name of the hub's, on its way to its server.
import { catchError, map } from 'rxjs';
import { isNotOffered } from '../client/follow.js';
import type { CallToolOptions } from '../client/options.js';
import { amend, refusal, type McpError } from '../protocol/errors.js';
import { GET_PROMPT } from '../protocol/methods.js';
import type { CallToolResult, GetPromptResult } from '../protocol/types.js';
import type { Call } from '../session/call.js';
import { runHandler } from '../support/awaitable.js';
import { fieldsOf, messageOf, raise, snapshot } from '../support/objects.js';
import type { HostedServer, HubItems, Named } from './hosted-server.js';
import type { ServerClient } from './server-client.js';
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
  const isJudged = Boolean(approve ?? toolFilter) || server.isPinned;
  let tool = await find('tools', call, server, isJudged);
  if (approve) await server.await(call, approval(approve, tool, call));
  const turn$ = server.concurrency.enter(call.caller);
  if (turn$) await server.await(call, turn$);
  // The tool, or the selection, may have changed while the call waited.
  if (afterWait && (approve ?? turn$)) await afterWait();
  if (server.isPinned) tool = await find('tools', call, server, isJudged);
  if (!server.permits(tool)) throw unknown('tools', tool.name);
  const sent = { ...call, params: { ...call.params, name: tool.originalName } };
  return server.handOver(sent).callTool(sent);
}

export async function getHubPrompt(call: Call, servers: Servers): Promise<GetPromptResult> {
  const { server, originalName } = await findPrompt(call, servers);
  const sent = { ...call, params: { ...call.params, name: originalName } };
  return server.handOver(sent).requester.request(GET_PROMPT, sent);
}

export async function findPrompt(call: Call, servers: Servers) {
  const server = servers.serverFor('prompts', call);
  const { originalName } = await find('prompts', call, server, false);
  return { server, originalName };
}

/** Waits for this server alone. If the item `isJudged` by its definition, that is from a current list. */
export async function find<Kind extends Named>(kind: Kind, call: Call, server: HostedServer, isJudged: boolean) {
  for (;;) {
    const client = server.require();
    const item = await lookUp(kind, call, server, client, isJudged).catch((error: McpError) =>
      server.current === client && !isNotOffered(error) ? raise(error) : undefined,
    );
    if (item) return item;
    // If the server was restarted meanwhile, its new client is asked.
    if (server.current === client)
      throw client.itemsOf(kind) || client.hasServedCaller
        ? unknown(kind, String(call.params?.name))
        : server.unavailable();
  }
}

/** Looks in the list that the hub shows to all, and then in the caller's own, which for a single user is the same. */
async function lookUp<Kind extends Named>(
  kind: Kind,
  call: Call,
  server: HostedServer,
  client: ServerClient,
  isJudged: boolean,
): Promise<HubItems[Kind] | undefined> {
  const name = String(call.params?.name);
  const common = client.list(kind);
  if (client.login.isWaiting) await call.caller.wait(client.login.catchUp$);
  const wasPending = client.isPending(kind);
  if (wasPending) await server.awaitFirstList(kind, call);
  const listed = client.itemsOf(kind);
  // The rate limit of those who have no credentials must hold up nobody else.
  const isHeld = isJudged && !common.isCurrent && Boolean(common.partition.throttle?.heldFor);
  const item =
    listed && !isHeld && server.find(kind, name, isJudged && common.items ? await common.confirm(call) : listed);
  if (item) return item;

  // The name may be newer than the hub's list, or be listed only for this caller.
  const originalName = server.names[kind].originalName(name);
  // A server that the hub has given up on is tried again only for a name that it once had.
  if (!client.isAtHand(kind) && (listed || originalName === undefined)) return undefined;
  return client.withOwnList(kind, call, async (own) => {
    // The list that was just waited for is as new as any.
    if (own === common && wasPending && listed) return undefined;
    const hint = own.find(originalName) ?? client.source.lists(kind).lastFetched?.find(originalName);
    // The name is enough, and the server decides whether this caller may use it.
    if (hint && !isJudged) return server.find(kind, name, [hint]);
    const mayHaveIt = isHeld || (own.find(originalName) && own !== common);
    const items = await (mayHaveIt ? own.upToDate(call) : own.doubt(call, name));
    return items && server.find(kind, name, items);
  });
}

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
