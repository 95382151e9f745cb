import * as methods from '../protocol/methods.js';
import type * as T from '../protocol/types/index.js';
import type * as O from './options.js';
import { defer, distinctUntilChanged, firstValueFrom, map, merge, take, type Observable } from 'rxjs';
import { forEachSubscriber, subscribedIn } from '../platform/streams.js';
import { checkValue } from '../protocol/check-options.js';
import type { Diagnostic } from '../protocol/diagnostic.js';
import type { ListKind } from '../session/dialects/dialect.js';
import type { CloseOptions, RequestOptions } from '../session/options.js';
import type { ClientState } from '../session/saved-state.js';
import { McpClientSession } from '../session/session.js';
import type { McpStatus, Traffic } from '../session/status.js';
import { canonicalJson, remembered } from '../support/objects.js';
import { snapshot } from '../support/snapshot.js';
import type { McpServer } from '../transport/server.js';
import { attachConsumers, type Lists } from './consumers.js';
import { setLogLevel } from './log-level.js';
import { listOptions, type ListArguments } from './pages.js';
import { ping } from './ping.js';
import { requestEvents } from './request-events.js';
import { Requester } from './requester.js';
import { Resources } from './resources.js';
import { announceRoots, changeRoots } from './roots.js';
import { CLIENT_RULES, NAMED_REQUEST } from './rules.js';
import { liveList, logs, notificationsOf, progress, sharedIfAlike, toolChanges } from './streams.js';
import { ToolCatalog } from './tools/catalog.js';
import { ToolCaller } from './tools/tool-caller.js';
import type { ToolName, ToolRequest, ToolResult, Untyped, WithOutputSchema } from './tools/typed.js';
import { CLIENT_METHODS, promisesOf, type ClientPromises } from './twins.js';

/**
 * A client of one MCP server. Its request methods return cold Observables that emit once and complete:
 * **each subscription sends the request again**, and unsubscribing cancels it. The first request connects.
 * To `await` a request, use `promises`. `Tools`, which `rx-mcp types` prints, types the tool calls.
 */
export class McpAsyncClient<in out Tools = Untyped> {
  readonly #session: McpClientSession;
  readonly #requester: Requester;
  readonly #catalog: ToolCatalog;
  readonly #tools: ToolCaller;
  readonly #resources: Resources;
  readonly #lists: Lists;
  /** A list that no call has needed yet must not open a login, and is of no use where callers differ. */
  readonly #mayListUnasked: boolean;
  /** What the getters have made, so that each gives the same object every time. */
  readonly #members = new Map<string, unknown>();

  constructor(server: McpServer, options: O.McpClientOptions = {}) {
    this.#session = new McpClientSession(server, options, CLIENT_RULES);
    this.#requester = new Requester(this.#session, options.interceptors);
    this.#catalog = new ToolCatalog(this.#requester, options.enableCallToolSchemaCaching ?? true);
    this.#tools = new ToolCaller(this.#requester, this.#catalog, options.jsonSchemaValidator);
    this.#mayListUnasked = !options.auth && !this.credentialsFollowCaller;
    this.#resources = new Resources(this.#requester);
    this.#lists = {
      tools: defer(() => this.listTools({ fresh: true })).pipe(map(({ tools }) => tools)),
      resources: defer(() => this.listResources({ fresh: true })).pipe(map(({ resources }) => resources)),
      prompts: defer(() => this.listPrompts({ fresh: true })).pipe(map(({ prompts }) => prompts)),
    };
    attachConsumers(options, this.#requester, this.#lists);
  }

  /** The request methods, returning promises. */
  get promises(): ClientPromises<Tools> {
    return this.#kept('promises', () => promisesOf<ClientPromises<Tools>>(this, CLIENT_METHODS));
  }

  /** The server's tools: now, and whenever they differ, also after a reconnect. Subscribing connects. */
  get tools$(): Observable<T.Tool[]> {
    return this.#liveList('tools');
  }

  get resources$(): Observable<T.Resource[]> {
    return this.#liveList('resources');
  }

  get prompts$(): Observable<T.Prompt[]> {
    return this.#liveList('prompts');
  }

  /** Every notification from the server. */
  get notifications$(): Observable<T.McpNotification> {
    return this.#kept('notifications$', (session) =>
      notificationsOf(session, ['tools', 'resources', 'prompts', 'logs'], (each) => each),
    );
  }

  /**
   * @internal For the hub and the extensions, which decide when there is a connection or have work of their own on it.
   * A getter would lead whoever inspects the client inside.
   */
  getSession(): McpClientSession {
    return this.#session;
  }

  /** @internal Whether callers may differ in their credentials without passing `headers`. */
  get credentialsFollowCaller(): boolean {
    return this.#session.credentialSource !== 'fixed';
  }

  /** @internal Emits whenever the tools may have changed. It neither lists nor connects. */
  get toolChanges$(): Observable<unknown> {
    return toolChanges(this.#session);
  }

  /** @internal The notifications that arrive anyway. Unlike `notifications$`, it asks the server for none. */
  get overheard$(): Observable<T.McpNotification> {
    return this.#session.notifications$;
  }

  /** @internal A live list that emits after each fetch, for one who keeps a list that it also gets in other ways. */
  everyList<Kind extends ListKind>(kind: Kind): Lists[Kind] {
    const fetch$: Observable<object[]> = this.#lists[kind];
    return this.#kept(kind, (session) =>
      sharedIfAlike(session, (context) => liveList(session, kind, subscribedIn(context, fetch$))),
    ) as Lists[Kind];
  }

  get logs$(): Observable<T.LoggingMessageNotification> {
    return this.#kept('logs$', logs);
  }

  /** The progress of all requests. For one call's, see `callToolStream`. */
  get progress$(): Observable<T.ProgressNotification> {
    return this.#kept('progress$', progress);
  }

  /** The current status, then each change. */
  get status$(): Observable<McpStatus> {
    return this.#kept('status$', (session) => session.status$);
  }

  /** Each oddity that the client coped with. */
  get diagnostics$(): Observable<Diagnostic> {
    return this.#kept('diagnostics$', (session) => session.diagnostics$);
  }

  /** Each message sent or received. */
  get traffic$(): Observable<Traffic> {
    return this.#kept('traffic$', (session) => session.traffic$);
  }

  /** The lines that a stdio server writes to stderr. */
  get stderr$(): Observable<string> {
    return this.#kept('stderr$', (session) => forEachSubscriber(session.reporter.stderr.stream$));
  }

  /** Connects now rather than with the first request. */
  initialize(options?: RequestOptions): Observable<T.InitializeResult> {
    const result$ = this.#session.initialize(options);
    return this.#mayListUnasked ? merge(this.#catalog.listWithProbe(), result$).pipe(take(1)) : result$;
  }

  ping(options?: RequestOptions): Observable<T.Result> {
    return ping(this.#requester, options);
  }

  listTools(cursor?: string, options?: O.ListOptions): Observable<T.ListToolsResult>;
  listTools(options: O.ListOptions): Observable<T.ListToolsResult>;
  listTools(...args: ListArguments): Observable<T.ListToolsResult> {
    return this.#catalog.list(listOptions(args));
  }

  /** If the tool runs as a task, this waits for the task's result. */
  callTool<Output>(
    request: ToolRequest<Tools>,
    options: WithOutputSchema<Output>,
  ): Observable<O.TypedToolResult<Output>>;
  callTool<Name extends ToolName<Tools>>(
    request: ToolRequest<Tools, Name>,
    options?: O.CallToolOptions,
  ): Observable<ToolResult<Tools, Name>>;
  callTool(request: unknown, options: O.CallToolOptions = {}): Observable<unknown> {
    return this.#tools.call(request as T.CallToolRequest, options);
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
    return this.#tools.stream(request as T.CallToolRequest, options);
  }

  /** Follows a task that was started earlier, perhaps by another process. Unsubscribing leaves it running. */
  watchTask(taskId: string, options: O.TaskOptions = {}): Observable<O.ToolEvent> {
    return this.#tools.watchTask(taskId, options);
  }

  cancelTask(taskId: string, options?: RequestOptions): Observable<void> {
    return this.#tools.cancelTask(taskId, options);
  }

  listResources(cursor?: string, options?: O.ListOptions): Observable<T.ListResourcesResult>;
  listResources(options: O.ListOptions): Observable<T.ListResourcesResult>;
  listResources(...args: ListArguments): Observable<T.ListResourcesResult> {
    return this.#requester.list(methods.LIST_RESOURCES, listOptions(args));
  }

  listResourceTemplates(cursor?: string, options?: O.ListOptions): Observable<T.ListResourceTemplatesResult>;
  listResourceTemplates(options: O.ListOptions): Observable<T.ListResourceTemplatesResult>;
  listResourceTemplates(...args: ListArguments): Observable<T.ListResourceTemplatesResult> {
    return this.#requester.list(methods.LIST_RESOURCE_TEMPLATES, listOptions(args));
  }

  /** Also takes an entry of `listResources`. */
  readResource(request: T.ReadResourceRequest, options?: O.ReadOptions): Observable<T.ReadResourceResult> {
    return this.#resources.read(request, options);
  }

  /** The resource now, on each update, and after each reconnect. Subscribing connects. */
  watchResource(uri: string, options: O.WatchOptions = {}): Observable<T.ReadResourceResult> {
    return this.#resources.watch(uri, options);
  }

  /** Has updates arrive on `notifications$` until `unsubscribeResource`, across reconnects. */
  subscribeResource(request: T.ReadResourceRequest, options: RequestOptions = {}): Observable<void> {
    return this.#resources.subscribe(request, options);
  }

  unsubscribeResource(request: T.ReadResourceRequest, options: RequestOptions = {}): Observable<void> {
    return this.#resources.unsubscribe(request, options);
  }

  listPrompts(cursor?: string, options?: O.ListOptions): Observable<T.ListPromptsResult>;
  listPrompts(options: O.ListOptions): Observable<T.ListPromptsResult>;
  listPrompts(...args: ListArguments): Observable<T.ListPromptsResult> {
    return this.#requester.list(methods.LIST_PROMPTS, listOptions(args));
  }

  getPrompt(request: T.GetPromptRequest, options?: RequestOptions): Observable<T.GetPromptResult> {
    return defer(() => {
      checkValue('request', request, NAMED_REQUEST);
      return this.#requester.request(methods.GET_PROMPT, request, options);
    });
  }

  completeCompletion(request: T.CompleteRequest, options?: RequestOptions): Observable<T.CompleteResult> {
    return this.#requester.request(methods.COMPLETE, request, options);
  }

  /** The level holds across reconnects. */
  setLoggingLevel(level: T.LoggingLevel, options: RequestOptions = {}): Observable<void> {
    return setLogLevel(this.#requester, level, options);
  }

  addRoot(root: T.Root): Observable<void> {
    return changeRoots(this.#session, (roots) => roots.add(root));
  }

  removeRoot(uri: string): Observable<void> {
    return changeRoots(this.#session, (roots) => roots.remove(uri));
  }

  rootsListChangedNotification(): Observable<void> {
    return announceRoots(this.#session);
  }

  /** Any method. Its result is handed over unchecked. If it may have run, only MCP's own lists, reads and the like are repeated. */
  request<Result = T.Result>(method: string, params?: object, options?: O.ReadOptions): Observable<Result> {
    return this.#requester.request(methods.customMethod<Result>(method), params, options);
  }

  /** Like `request`, for a paged method: the entries in `field` of every page, as one result. */
  requestList<Result extends T.Result = T.Result>(
    method: string,
    field: string,
    options: O.ListOptions = {},
  ): Observable<Result> {
    return this.#requester.list(methods.customList<Result>(method, field), options);
  }

  /** Like `request`, with the request's own notifications before the result. Each of them starts the timeout again. */
  requestStream<Result = T.Result>(
    method: string,
    params?: object,
    options: RequestOptions = {},
  ): Observable<O.RequestEvent<Result>> {
    return requestEvents(this.#requester, method, params, options);
  }

  isInitialized(): boolean {
    return this.#session.isConnected;
  }

  /** What the server said of itself when it last connected. */
  getCurrentInitializationResult(): T.InitializeResult | undefined {
    return snapshot(this.#session.dialect?.server);
  }

  getServerInfo(): T.Implementation | undefined {
    return snapshot(this.#session.dialect?.server.serverInfo);
  }

  getServerCapabilities(): T.ServerCapabilities | undefined {
    return snapshot(this.#session.dialect?.server.capabilities);
  }

  getServerInstructions(): string | undefined {
    return this.#session.dialect?.server.instructions;
  }

  getClientInfo(): T.Implementation {
    return snapshot(this.#session.settings.clientInfo);
  }

  getClientCapabilities(): T.ClientCapabilities {
    return snapshot(this.#session.handlers.capabilities);
  }

  getRoots(): T.Root[] {
    return this.#session.handlers.roots.list();
  }

  /** What a later client needs to make its first call at once: see the option `state`. It still answers once this is closed. */
  saveState(): ClientState {
    return this.#session.stateWith(this.#catalog.toolsToSave());
  }

  /** Fails pending requests and completes all streams at once. The server is shut down in the background. */
  close(): void {
    this.#session.close();
  }

  /** Like `close()`, and emits once the server process has ended or the HTTP session is deleted. */
  closeGracefully(options?: CloseOptions): Observable<void> {
    return this.#session.closeGracefully(options);
  }

  /** The same as `close()`, so that this can be added to a `Subscription`. */
  unsubscribe(): void {
    this.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return firstValueFrom(this.closeGracefully());
  }

  #kept<Member>(name: string, make: (session: McpClientSession) => Member): Member {
    return remembered(this.#members, name, () => make(this.#session)) as Member;
  }

  /** Lists are compared as text that is taken before the subscriber gets them, since it may change its copy. */
  #liveList<Kind extends ListKind>(kind: Kind): Lists[Kind] {
    const every$: Observable<object[]> = this.everyList(kind);
    return this.#kept(`${kind}$`, () => every$.pipe(distinctUntilChanged(Object.is, canonicalJson))) as Lists[Kind];
  }
}
