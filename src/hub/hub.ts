import type * as O from '../client/options.js';
import type * as T from '../protocol/types/index.js';
import { concatMap, defer, EMPTY, firstValueFrom, map, of, switchMap, type Observable } from 'rxjs';
import type { McpAsyncClient } from '../client/async-client.js';
import { TOOL_RULES, WATCH_RULES } from '../client/rules.js';
import type { ToolName, ToolRequest, ToolResult, Untyped, WithOutputSchema } from '../client/tools/typed.js';
import { promisesOf } from '../client/twins.js';
import { AsyncContext } from '../platform/async-context.js';
import { inSubscriberContext, subscribedIn } from '../platform/streams.js';
import { checkOptions } from '../protocol/check-options.js';
import type { Diagnostic } from '../protocol/diagnostic.js';
import type { CloseOptions, RequestOptions } from '../session/options.js';
import { CLOSE_RULES, READ_RULES, REQUEST_RULES } from '../session/settings.js';
import { snapshot } from '../support/snapshot.js';
import { Catalogue } from './catalogue.js';
import type { HubLists } from './hosted-server.js';
import { HUB_LIST_RULES, ownHubOptions } from './options.js';
import { serverOfResource, templatesOf } from './resources.js';
import { Router } from './router.js';
import { hubStateOf } from './saved-state.js';
import type { Kind } from './server-list.js';
import { Servers } from './servers.js';
import { HUB_METHODS, type HubPromises, type ListOptions } from './twins.js';
import type { FromServer, HubConfig, HubOptions, HubPrompt, HubServer, HubState, HubStatus, HubTool } from './types.js';
import { forHubCaller, whenReady } from './waiting.js';

/**
 * Many MCP servers behind one catalogue. By default it connects at once, and stays connected until it is closed.
 * As on a client, request methods return cold Observables: **each subscription sends the request again**.
 * To `await` a request, use `promises`. `Tools`, which `rx-mcp types` prints, types the tool calls.
 */
export class McpHub<in out Tools = Untyped> {
  readonly #servers: Servers;
  readonly #router: Router;
  readonly #lists: { [K in Kind]: Catalogue<K> };
  readonly #promises: HubPromises<Tools> = promisesOf<HubPromises<Tools>>(this, HUB_METHODS);

  /** The tools of the servers that work: first as `listTools()` gives them, then after each change. */
  readonly tools$: Observable<HubTool[]>;
  readonly resources$: Observable<FromServer<T.Resource>[]>;
  readonly prompts$: Observable<HubPrompt[]>;
  /** The status of every server: now, then after each change. */
  readonly status$: Observable<HubStatus>;

  readonly notifications$: Observable<FromServer<T.McpNotification>>;
  readonly logs$: Observable<FromServer<T.LoggingMessageNotification>>;
  readonly progress$: Observable<FromServer<T.ProgressNotification>>;
  readonly diagnostics$: Observable<FromServer<Diagnostic>>;
  readonly stderr$: Observable<FromServer<{ line: string }>>;

  constructor(config: HubConfig = { mcpServers: {} }, options: HubOptions = {}) {
    const own = ownHubOptions(options);
    const servers = new Servers(own);
    const catalogue = <K extends Kind>(kind: K) => new Catalogue(kind, servers, own.startupWait ?? 5000);
    this.#servers = servers;
    this.#router = new Router(servers, own);
    this.#lists = { tools: catalogue('tools'), resources: catalogue('resources'), prompts: catalogue('prompts') };
    this.tools$ = this.#lists.tools.live();
    this.resources$ = this.#lists.resources.live();
    this.prompts$ = this.#lists.prompts.live();
    this.status$ = servers.liveStatus();
    this.notifications$ = servers.merge((client) => client.notifications$);
    this.logs$ = servers.merge((client) => client.logs$);
    this.progress$ = servers.merge((client) => client.progress$);
    this.diagnostics$ = servers.merge((client) => client.diagnostics$);
    this.stderr$ = servers.merge((client) => client.stderr$.pipe(map((line) => ({ line }))));
    servers.apply(config);
  }

  /** The request methods, returning promises. */
  get promises(): HubPromises<Tools> {
    return this.#promises;
  }

  /** The tools of the servers that work, from the live catalogue. It waits for servers that are starting. */
  listTools(options?: ListOptions): Observable<{ tools: HubTool[] }> {
    return this.#list('tools', options).pipe(map((tools) => ({ tools })));
  }

  callTool<Output>(
    request: ToolRequest<Tools>,
    options: WithOutputSchema<Output>,
  ): Observable<O.TypedToolResult<Output>>;
  callTool<Name extends ToolName<Tools>>(
    request: ToolRequest<Tools, Name>,
    options?: O.CallToolOptions,
  ): Observable<ToolResult<Tools, Name>>;
  callTool(request: unknown, options: O.CallToolOptions = {}): Observable<unknown> {
    return forHubCaller(
      this.#servers,
      { request: request as T.CallToolRequest, options, rules: TOOL_RULES },
      (...own) => this.#router.tool(...own, (client, ...call) => client.callTool(...call)),
    );
  }

  /** Like `callTool`, with progress and task status before the result. */
  callToolStream<Output>(
    request: ToolRequest<Tools>,
    options: WithOutputSchema<Output>,
  ): Observable<O.ToolEvent<O.TypedToolResult<Output>>>;
  callToolStream<Name extends ToolName<Tools>>(
    request: ToolRequest<Tools, Name>,
    options?: O.CallToolOptions,
  ): Observable<O.ToolEvent<ToolResult<Tools, Name>>>;
  callToolStream(request: unknown, options: O.CallToolOptions = {}): Observable<unknown> {
    return forHubCaller(
      this.#servers,
      { request: request as T.CallToolRequest, options, rules: TOOL_RULES },
      (...own) => this.#router.tool(...own, (client, ...call) => client.callToolStream(...call)),
    );
  }

  listPrompts(options?: ListOptions): Observable<{ prompts: HubPrompt[] }> {
    return this.#list('prompts', options).pipe(map((prompts) => ({ prompts })));
  }

  getPrompt(request: T.GetPromptRequest, options: RequestOptions = {}): Observable<T.GetPromptResult> {
    return forHubCaller(this.#servers, { request, options, rules: REQUEST_RULES }, (...own) =>
      this.#router.prompt(...own, (client, ...call) => client.getPrompt(...call)),
    );
  }

  listResources(options?: ListOptions): Observable<{ resources: FromServer<T.Resource>[] }> {
    return this.#list('resources', options).pipe(map((resources) => ({ resources })));
  }

  listResourceTemplates(
    options: ListOptions = {},
  ): Observable<{ resourceTemplates: FromServer<T.ResourceTemplate>[] }> {
    const templatesFor = ({ context }: ListOptions) =>
      this.#lists.resources.current({ context }).pipe(concatMap(() => templatesOf(this.#servers, context)));
    return this.#answer(options, templatesFor).pipe(map((resourceTemplates) => ({ resourceTemplates })));
  }

  /** Also takes an entry of `listResources`. `server` is needed only when none or several offer the URI. */
  readResource(
    request: T.ReadResourceRequest & { server?: string },
    options: O.ReadOptions = {},
  ): Observable<T.ReadResourceResult> {
    return forHubCaller(this.#servers, { request, options, rules: READ_RULES }, (resource, own) => {
      const server$ = serverOfResource(this.#servers, this.#lists.resources, resource, own.context);
      return whenReady(this.#servers, own, server$, ({ client }, remaining) =>
        client.readResource(resource, remaining),
      );
    });
  }

  /** The resource now, on each update, and after each reconnect. It completes when its server is removed. */
  watchResource(uri: string, server?: string, options: O.WatchOptions = {}): Observable<T.ReadResourceResult> {
    const contents$ = defer(() => {
      checkOptions(options, WATCH_RULES);
      const caller = new AsyncContext();
      const { context } = options;
      const server$ = serverOfResource(this.#servers, this.#lists.resources, { uri, server }, context);
      return whenReady(this.#servers, {}, server$, ({ kept$ }) =>
        kept$.pipe(
          switchMap((kept) => (kept ? subscribedIn(caller, kept.client.watchResource(uri, { context })) : EMPTY)),
        ),
      );
    });
    return inSubscriberContext(contents$);
  }

  /** The server and its own name for a tool or prompt that the hub has named. */
  resolveName(name: string): { server: string; name: string } | undefined {
    const owner = this.#servers.ownerOf(name);
    const original = owner?.names.tools.originalName(name) ?? owner?.names.prompts.originalName(name);
    return owner && original !== undefined ? { server: owner.name, name: original } : undefined;
  }

  /** The present client of an enabled server. What is asked of it directly passes no filter, approval or limit. */
  getClient(server: string): McpAsyncClient | undefined {
    return this.#servers.find(server)?.kept?.client;
  }

  /** What `status$` would emit now, as a copy. */
  snapshot(): HubStatus {
    return Object.fromEntries(this.#servers.all.map(({ name, status }) => [name, snapshot(status)]));
  }

  /** Makes the hub's servers those of `config`. A server restarts only if the way to reach it has changed. */
  applyConfig(config: HubConfig): void {
    this.#servers.apply(config);
  }

  addServer(name: string, server: HubServer): void {
    this.#servers.add(name, server);
  }

  removeServer(name: string): void {
    this.#servers.remove(this.#servers.get(name));
  }

  enableServer(name: string): void {
    this.#servers.setDisabled(name, false);
  }

  /** Shuts the server down, and fails its pending calls. */
  disableServer(name: string): void {
    this.#servers.setDisabled(name, true);
  }

  /** Tries a server now, if it has failed, waits for its next try, or has not been started. One that works is left alone. */
  reconnect(name: string): void {
    this.#servers.get(name).reconnect();
  }

  /** What a later hub needs to list and call at once: see the option `state`. It still answers once this one is closed. */
  saveState(): HubState {
    return hubStateOf(this.#servers.all.map((server) => [server.name, server.saveState()]));
  }

  /** Fails pending requests and completes all streams at once. The servers are shut down in the background. */
  close(): void {
    void this.#servers.close();
  }

  /** Like `close()`, and emits once every server has been shut down. */
  closeGracefully(options: CloseOptions = {}): Observable<void> {
    return defer(async () => {
      checkOptions(options, CLOSE_RULES);
      await this.#servers.closeGracefully(options);
    });
  }

  /** The same as `close()`, so that this can be added to a `Subscription`. */
  unsubscribe(): void {
    this.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return firstValueFrom(this.closeGracefully());
  }

  /** @internal Like `tools$`, but not copied, and `undefined` in place of a list that depends on who asks. */
  get commonTools$(): Observable<HubTool[] | undefined> {
    return this.#lists.tools.common((client) => client.toolChanges$);
  }

  /** @internal Emits when this server, or each one that works, has been asked for its tools again. */
  refreshTools(server?: string): Observable<void> {
    return defer(() => {
      if (server === undefined) return this.#lists.tools.refresh();
      const list = this.#servers.find(server)?.kept?.list('tools');
      return list && !list.isPersonal ? list.refresh() : of(undefined);
    });
  }

  #list<K extends Kind>(kind: K, options: ListOptions = {}): Observable<HubLists[K][]> {
    return this.#answer(options, (own) => this.#lists[kind].current(own).pipe(map(snapshot)));
  }

  /** For a request that the hub answers itself. */
  #answer<Value>(options: ListOptions, valueFor: (options: ListOptions) => Observable<Value>): Observable<Value> {
    return forHubCaller(this.#servers, { options, rules: HUB_LIST_RULES }, (_request, own) =>
      whenReady(this.#servers, own, valueFor(own), (value) => of(value)),
    );
  }
}
