// What one of the official package's servers answers, and what it tells its client unasked.
import { Server, type ServerContext, type ServerEvent } from '@modelcontextprotocol/server';
import { firstValueFrom, map, onErrorResumeNextWith, skip, Subscription, type Observable } from 'rxjs';
import type { McpAsyncClient } from '../client/async-client.js';
import { isNotOffered } from '../client/follow.js';
import type { McpHub } from '../hub/hub.js';
import type { McpError } from '../protocol/errors.js';
import type {
  CallToolRequest,
  CompleteRequest,
  GetPromptRequest,
  Implementation,
  JsonSchema,
  ReadResourceRequest,
  Tool,
} from '../protocol/types.js';
import type { Searchable } from '../search/searchable.js';
import { fieldsOf, isObject, itemsOf, mapValues, noop, raise } from '../support/objects.js';
import { protocolErrorOf, type Relays } from './relay.js';

export interface Offer {
  /** Has the tools. */
  source: McpAsyncClient | McpHub | Searchable;
  /** Has the rest: the source, or what a `searchable` stands in for. */
  origin: McpAsyncClient | McpHub;
  serverInfo: Implementation;
  instructions?: string;
  relays: Relays;
}

const KINDS = ['tools', 'resources', 'prompts'] as const;
type Kind = (typeof KINDS)[number];

const CAPABILITIES = {
  tools: { listChanged: true },
  resources: { listChanged: true, subscribe: true },
  prompts: { listChanged: true },
  completions: {},
};

/** A server for one connection, or for one modern request over HTTP. */
export function createServer(offer: Offer, isModern: boolean, contextOf: (request: ServerContext) => unknown): Server {
  const { serverInfo, instructions, relays } = offer;
  // What is used here is the same on all three.
  const [source, origin] = [offer.source as McpAsyncClient, offer.origin as McpAsyncClient];
  const server = new Server(serverInfo, { capabilities: CAPABILITIES, instructions });
  const outputSchemas = new Map<string, JsonSchema | undefined>();
  /** What a legacy client hears of: the lists that it has asked for, and by URI the resources that it has subscribed to. */
  const lists = new Map<Kind, Subscription>();
  const resources = new Map<string, Subscription>();
  const tell = (event: ServerEvent) => notify(server, event);
  server.onclose = () => [...lists.values(), ...resources.values()].forEach((each) => each.unsubscribe());

  function handle<Params>(method: string, answer: (params: Params, request: ServerContext) => Promise<object>): void {
    const handler = async ({ params }: { params?: unknown }, request: ServerContext) =>
      answer(params as Params, request).catch((error) => raise(protocolErrorOf(error, fieldsOf(params).uri)));
    server.setRequestHandler(method as 'ping', handler);
  }
  const optionsOf = (request: ServerContext) => ({ context: contextOf(request), signal: request.mcpReq.signal });
  const relay = (request: ServerContext, subject: string, send: Parameters<Relays['answer']>[2]) =>
    relays.answer({ server, request: request.mcpReq, isModern, context: contextOf(request) }, subject, send);

  async function list<Field extends string>(
    kind: Kind,
    field: Field,
    list$: Observable<Record<NoInfer<Field>, object[]>>,
  ) {
    if (!isModern && !lists.has(kind)) lists.set(kind, listChanges(offer, kind).subscribe(tell));
    const items = await firstValueFrom(list$).then((result) => result[field], orIfNotOffered([]));
    return { [field]: items.map(withoutHubFields) };
  }

  handle('tools/list', async (_, request) => {
    const tools = (await list('tools', 'tools', source.listTools(optionsOf(request)))).tools as Tool[];
    for (const { name, outputSchema } of tools) outputSchemas.set(name, outputSchema);
    return { tools: tools.map(servedTool) };
  });
  handle('prompts/list', (_, request) => list('prompts', 'prompts', origin.listPrompts(optionsOf(request))));
  handle('resources/list', (_, request) => list('resources', 'resources', origin.listResources(optionsOf(request))));
  handle('resources/templates/list', (_, request) =>
    list('resources', 'resourceTemplates', origin.listResourceTemplates(optionsOf(request))),
  );

  // A request's `_meta` is not passed on: a server might take the client's word in it for the application's.
  handle('tools/call', async ({ name, arguments: args }: CallToolRequest, request) => {
    const result = await relay(request, name, (options) => source.callTool({ name, arguments: args }, options));
    return result.content ? server.projectCallToolResult(result as never, outputSchemas.get(name)) : result;
  });
  handle('prompts/get', ({ name, arguments: args }: GetPromptRequest, request) =>
    relay(request, name, (options) => origin.getPrompt({ name, arguments: args }, options)),
  );
  handle('resources/read', ({ uri }: ReadResourceRequest, request) =>
    relay(request, uri, (options) => origin.readResource({ uri }, options)),
  );
  handle('completion/complete', async ({ ref, argument, context }: CompleteRequest, request) => {
    const completing = origin.promises.completeCompletion({ ref, argument, context }, optionsOf(request));
    return { completion: await completing.then((result) => result.completion, orIfNotOffered({ values: [] })) };
  });

  handle('resources/subscribe', async ({ uri }: ReadResourceRequest, request) => {
    const watch = new Subscription();
    resources.get(uri)?.unsubscribe();
    resources.set(uri, watch);
    await watchResource(offer, uri, contextOf(request), watch, tell);
    return {};
  });
  handle('resources/unsubscribe', async ({ uri }: ReadResourceRequest) => {
    resources.get(uri)?.unsubscribe();
    resources.delete(uri);
    return {};
  });
  return server;
}

/** Feeds a `subscriptions/listen` request until `until` is closed. Resolves once no update of a resource can be missed. */
export async function listen(offer: Offer, request: unknown, context: unknown, until: Subscription, tell: Tell) {
  const wanted = fieldsOf(fieldsOf(fieldsOf(request).params).notifications);
  for (const kind of KINDS) if (wanted[`${kind}ListChanged`]) until.add(listChanges(offer, kind).subscribe(tell));
  const uris = itemsOf(wanted.resourceSubscriptions).map(String);
  await Promise.allSettled(uris.map((uri) => watchResource(offer, uri, context, until, tell)));
}

type Tell = (event: ServerEvent) => void;

export function notify(server: Server, event: ServerEvent): void {
  const notification =
    event.kind === 'resource_updated'
      ? { method: 'notifications/resources/updated', params: { uri: event.uri } }
      : { method: `notifications/${event.kind.replace('_', '/')}` };
  server.notification(notification).catch(noop);
}

function listChanges({ origin }: Offer, kind: Kind): Observable<ServerEvent> {
  const list$: Observable<unknown> = origin[`${kind}$`];
  return list$.pipe(
    skip(1),
    map(() => ({ kind: `${kind}_list_changed` }) as const),
    onErrorResumeNextWith(),
  );
}

/** Resolves once the resource has been read for the first time. */
function watchResource({ origin }: Offer, uri: string, context: unknown, until: Subscription, tell: Tell) {
  const contents$ =
    'getClient' in origin ? origin.watchResource(uri, undefined, { context }) : origin.watchResource(uri, { context });
  return new Promise<void>((resolve, error) => {
    const next = (isUpdate: boolean) => (isUpdate ? tell({ kind: 'resource_updated', uri }) : resolve());
    const watch = contents$.pipe(map((_, index) => index > 0)).subscribe({ next, error });
    watch.add(resolve);
    until.add(watch);
  });
}

/** All that a hub could come to have is declared, so what a server lacks is empty and no error. */
function orIfNotOffered<Value>(empty: Value) {
  return (error: McpError) => (isNotOffered(error) ? empty : raise(error));
}

function withoutHubFields(item: object): object {
  const { server, originalName, ...rest } = fieldsOf(item);
  return rest;
}

/** The source waits for a task itself. An official client refuses a whole list for one schema without its type. */
function servedTool({ execution, ...tool }: Tool): Tool {
  return { ...tool, inputSchema: { ...withoutHeaderMarks(tool.inputSchema), type: 'object' } };
}

/** The source mirrors arguments into headers for its server. Nothing here would check a client's. */
function withoutHeaderMarks({ 'x-mcp-header': mark, ...schema }: JsonSchema): JsonSchema {
  if (!isObject(schema.properties)) return schema;
  return {
    ...schema,
    properties: mapValues(schema.properties, (each) => (isObject(each) ? withoutHeaderMarks(each) : each)),
  };
}
