import { firstValueFrom } from 'rxjs';
import type { McpAsyncClient } from '../client/async-client.js';
import { readResource as read } from '../client/resources.js';
import { NAMED_REQUEST } from '../client/rules.js';
import { TOOL_SOURCE } from '../frameworks/options.js';
import type { McpHub } from '../hub/hub.js';
import { ANYTHING, checkOptions, checkValue, SIGNAL, TEXT } from '../protocol/check-options.js';
import { protocolError, type McpError } from '../protocol/errors.js';
import { CALL_TOOL, LIST_RESOURCES, LIST_TOOLS, READ_RESOURCE } from '../protocol/methods.js';
import type * as T from '../protocol/types.js';
import { APP_MIME_TYPE, appUriOf, isAppUri } from '../protocol/ui-meta.js';
import type { Searchable } from '../search/searchable.js';
import type { Call } from '../session/call.js';
import { abortWith } from '../session/owner.js';
import { fieldsOf, raise } from '../support/objects.js';
import { serverOfClient, serverOfHub } from './app-server.js';
import { pageOf, type AppPage } from './page.js';

/** The `capabilities` of a client or hub that shows apps. A server may offer none without them. */
export const APP_CAPABILITIES = { extensions: { 'io.modelcontextprotocol/ui': { mimeTypes: [APP_MIME_TYPE] } } };

export interface AppOptions {
  /** The `context` of each request, those of the page included. */
  context?: unknown;
  /** Cancels the loading of the app, and every request of its page. */
  signal?: AbortSignal;
}

/** A signal, or what `AppBridge` gives its handlers. */
export type AppCallOptions = { signal?: AbortSignal } | { mcpReq: { signal: AbortSignal } };

export interface McpApp extends AppPage {
  /** The tools that the page could call when it was loaded. Each call is judged anew. */
  toolNames: string[];
  /** Takes the server's own name of a tool that is visible to apps. Only `name` and `arguments` are sent. */
  callTool(request: T.CallToolRequest, options?: AppCallOptions): Promise<T.CallToolResult>;
  /** Reads from the app's own server. Only `uri` is sent. */
  readResource(request: T.ReadResourceRequest, options?: AppCallOptions): Promise<T.ReadResourceResult>;
}

const RULES = { context: ANYTHING, signal: SIGNAL };

/** The app of a tool, or `undefined` if it has none. `toolName` is the name that `source` lists. */
export async function appOf<Tools>(
  source: McpAsyncClient<Tools> | McpHub<Tools> | Searchable,
  toolName: string,
  options: AppOptions = {},
): Promise<McpApp | undefined> {
  checkValue('the source of the tools', source, TOOL_SOURCE);
  checkValue('toolName', toolName, TEXT);
  checkOptions(options, RULES);
  if ('getOrigin' in source) {
    const isOwn = source.getStandIn().ownTools.some(({ name }) => name === toolName);
    return isOwn ? undefined : appOf(source.getOrigin(), toolName, options);
  }

  const { context, signal } = options;
  async function start<Result>(
    { name }: { name: string },
    params: object | undefined,
    work: (call: Call) => Promise<Result>,
    given?: AppCallOptions,
  ) {
    const run = (call: Call) => {
      if (signal) abortWith(signal, call.caller);
      return call.caller.closed ? undefined : work(call);
    };
    const call$ = source.getSource().owner.start(name, params, { context, signal: signalIn(given) }, RULES, run);
    return firstValueFrom(call$) as Promise<Result>;
  }

  const server = await start(LIST_TOOLS, { name: toolName }, (call) =>
    'getServers' in source ? serverOfHub(source.getServers(), call) : serverOfClient(source.getSource(), call),
  );
  const uri = appUriOf(server.tool);
  if (uri == null) return undefined;
  if (!isAppUri(uri)) throw protocolError(`The URI of the app of ${toolName} does not start with ui://.`);

  const callTool: McpApp['callTool'] = (request, given) => {
    const { name, arguments: input } = fieldsOf(request);
    const send = (call: Call) => {
      checkValue('request', call.params, NAMED_REQUEST);
      return server.callTool(call);
    };
    return start(CALL_TOOL, { name, arguments: input }, send, given);
  };
  const readResource: McpApp['readResource'] = (request, given) =>
    start(READ_RESOURCE, { uri: fieldsOf(request).uri }, (call) => read(call, server.client(call).requester), given);
  // A server need not list its apps, or anything. The page then gets no domain and no permission.
  const listed = (call: Call) =>
    server
      .client(call)
      .requester.list(LIST_RESOURCES, call)
      .then(
        ({ resources }) => resources.find((each) => each.uri === uri)?._meta?.ui,
        (error: McpError) => (error?.transient ? raise(error) : undefined),
      );

  const { contents } = await readResource({ uri });
  const page = await pageOf(uri, contents, () => start(LIST_RESOURCES, undefined, listed));
  return { ...page, toolNames: server.toolNames, callTool, readResource };
}

function signalIn(given: AppCallOptions = {}): AbortSignal | undefined {
  const { mcpReq, signal } = fieldsOf(given);
  if (!mcpReq) checkOptions(given, { signal: SIGNAL });
  return (fieldsOf(mcpReq).signal ?? signal) as AbortSignal | undefined;
}
