// Finds what a request names: a tool, a prompt, or the server of a resource.
import { catchError, filter, forkJoin, map, of } from 'rxjs';
import { isNotOffered } from '../client/follow.js';
import { RESOURCE_REQUEST } from '../client/rules.js';
import { checkValue } from '../protocol/check-options.js';
import { refusal, type McpError } from '../protocol/errors.js';
import type { ResourceTemplate } from '../protocol/types.js';
import type { Call } from '../session/call.js';
import { matches } from '../support/matching.js';
import { excerpt, IGNORE, raise } from '../support/objects.js';
import { withoutCredentials } from '../support/secrets.js';
import { listsOf, viewOf } from './catalogue.js';
import type { HostedServer } from './hosted-server.js';
import type { HubItems, Named } from './offer.js';
import type { ServerClient, ServerList } from './server-client.js';
import { unknown, type Servers } from './servers.js';
import type { FromServer } from './types.js';

/** Waits for this server alone. If the item `isJudged` by its definition, that is from a current list. */
export async function find<Kind extends Named>(
  kind: Kind,
  call: Call,
  server: HostedServer,
  isJudged?: boolean,
): Promise<HubItems[Kind]> {
  // If the server is restarted meanwhile, its new client is asked. Recursion would cost ticks, and the call its place.
  for (;;) {
    const client = server.require();
    const list = client.list(kind);
    const item = await lookUp(list, call, server, isJudged).catch((error: McpError) =>
      server.current === client && !isNotOffered(error) ? raise(error) : undefined,
    );
    if (item) return item;
    if (server.current === client)
      throw list.items || client.hasServedCaller ? unknown(kind, String(call.params?.name)) : server.unavailable();
  }
}

/** Looks in the list that the hub shows to all, and then in the caller's own, which for a single user is the same. */
async function lookUp<Kind extends Named>(
  list: ServerList<Kind>,
  call: Call,
  server: HostedServer,
  isJudged?: boolean,
) {
  const { kind, common, host } = list;
  const { offer } = server;
  const name = String(call.params?.name);
  if (host.login.isWaiting) await call.caller.wait(host.login.catchUp$);
  const wasPending = list.isPending;
  if (wasPending) await firstAnswer(list, call, server);
  const listed = list.items;
  // The rate limit of those who have no credentials must hold up nobody else.
  const isHeld = isJudged && !common.isCurrent && host.nobody.throttle?.heldFor;
  const item =
    listed && !isHeld && offer.find(kind, name, isJudged && common.items ? await common.confirm(call) : listed);
  if (item) return item;

  // The name may be newer than the hub's list, or be listed only for this caller.
  const originalName = offer.names[kind].originalName(name);
  // A server that the hub has given up on is tried again only for a name that it once had.
  if (!list.isAtHand && (listed || originalName === undefined)) return undefined;
  return list.withOwn(call, async (own) => {
    // The list that was just waited for is as new as any.
    if (own === common && wasPending && listed) return undefined;
    const hint = own.find(originalName) ?? host.source.lists(kind).lastFetched?.find(originalName);
    // The name is enough, and the server decides whether this caller may use it.
    if (hint && !isJudged) return offer.find(kind, name, [hint]);
    const mayHaveIt = isHeld || (own.find(originalName) && own !== common);
    const items = await (mayHaveIt ? own.upToDate(call) : own.doubt(call, name));
    return items && offer.find(kind, name, items);
  });
}

function firstAnswer(list: ServerList<Named>, { caller }: Call, server: HostedServer): Promise<unknown> {
  // The client's own fetch waits for the notification stream, which over HTTP would cost the call a round trip.
  if (list.host.source.port.known.transports[0]?.kind === 'http') list.common.load().subscribe(IGNORE);
  list.want();
  return caller.wait(server.changes.latest$.pipe(filter(() => server.current !== list.host || !list.isPending)));
}

/** The server of the prompt that the call names, and its own name for it. */
export async function findPrompt(call: Call, servers: Servers) {
  const server = servers.serverFor('prompts', call);
  const { originalName } = await find('prompts', call, server);
  return { server, name: originalName };
}

/** The templates of the servers that work, asked for in the caller's name. One that has none, or fails, adds none. */
export async function templatesOf({ caller }: Call, servers: Servers): Promise<FromServer<ResourceTemplate>[]> {
  const ask = ({ client, offer: { server } }: ServerClient) =>
    client.listResourceTemplates({ context: caller.context.given }).pipe(
      map(({ resourceTemplates }) => resourceTemplates.map((template) => ({ ...template, server }))),
      catchError(() => of([])),
    );
  const lists = listsOf(servers, 'resources').filter((list) => list.isAtHand && !list.isKnownEmpty);
  return (await caller.wait(forkJoin([of([]), ...lists.map(({ host }) => ask(host))]))).flat();
}

/** URIs are not renamed, so a resource's server is the one named, or else the only one that lists or templates it. */
export async function serverOfResource(call: Call, servers: Servers): Promise<HostedServer> {
  checkValue('the request', call.params, RESOURCE_REQUEST);
  const { uri, server } = call.params as { uri: string; server?: string };
  if (server !== undefined) return servers.get(server);
  const fits = ({ uriTemplate }: ResourceTemplate) => matches(uriTemplate.replace(/\{[^}]*\}/g, '*'), uri);
  const { items } = await viewOf(servers, 'resources', { ...call, options: { context: call.options.context } });
  const listed = items.filter((resource) => resource.uri === uri);
  const offers = listed.length > 0 ? listed : (await templatesOf(call, servers)).filter(fits);
  const names = [...new Set(offers.map((offer) => offer.server))];
  if (names.length === 1) return servers.get(String(names[0]));
  const shown = excerpt(withoutCredentials(uri), 120);
  const advice = 'Say which to ask, with { uri, server }';
  if (names.length === 0) throw refusal('unknown-resource', `No server offers ${shown}`, advice);
  throw refusal('ambiguous-resource', `The servers ${names.join(', ')} all offer ${shown}`, advice);
}
