import { firstValueFrom, map, type Observable } from 'rxjs';
import type { Diagnostic } from '../protocol/diagnostic.js';
import * as methods from '../protocol/methods.js';
import type * as T from '../protocol/types/index.js';
import type { RequestOptions } from '../session/options.js';
import { McpClientSession } from '../session/session.js';
import type { McpStatus, Traffic } from '../session/status.js';
import { shareLatest } from '../support/operators.js';
import type { McpServer } from '../transport/server.js';
import { attachConsumers, type Lists } from './consumers.js';
import { setLogLevel } from './log-level.js';
import type * as O from './options.js';
import { listOptions, type ListArguments } from './pages.js';
import { ping } from './ping.js';
import { eventsThenResult, requestEvents } from './request-events.js';
import { Requester } from './requester.js';
import { Resources } from './resources.js';
import { announceRoots, changeRoots } from './roots.js';
import { liveList, logs, notificationsOf, progress } from './streams.js';
import { ToolCatalog } from './tools/catalog.js';
import type { StandardSchema } from './tools/standard-schema.js';
import { ToolCaller } from './tools/tool-caller.js';

type Typed<Output> = O.CallToolOptions<Output> & { outputSchema: StandardSchema<Output> };

/**
 * A client of one MCP server. Its request methods return cold Observables that emit once and complete:
 * **each subscription sends the request again**, and unsubscribing cancels it. The first request connects.
 */
export class McpAsyncClient {
  readonly #session: McpClientSession;
  readonly #requester: Requester;
  readonly #catalog: ToolCatalog;
  readonly #tools: ToolCaller;
  /** Made on first use, as most clients use few of them. */
  readonly #streams: Partial<Record<keyof McpAsyncClient, unknown>> = {};
  #resourcesInUse: Resources | undefined;

  constructor(server: McpServer, options: O.McpClientOptions = {}) {
    this.#session = new McpClientSession(server, options);
    const requester = (this.#requester = new Requester(this.#session, options.interceptors));
    this.#catalog = new ToolCatalog(requester, options.enableCallToolSchemaCaching ?? true);
    this.#tools = new ToolCaller(requester, this.#catalog, options);
    attachConsumers(options, requester, this.#lists);
  }

  /** The server's tools: now, on each change, and after each reconnect. Subscribing connects. */
  get tools$(): Observable<T.Tool[]> {
    return this.#stream('tools$', (session) => liveList(session, 'tools', this.#lists.tools).pipe(shareLatest()));
  }

  get resources$(): Observable<T.Resource[]> {
    return this.#stream('resources$', (session) =>
      liveList(session, 'resources', this.#lists.resources).pipe(shareLatest()),
    );
  }

  get prompts$(): Observable<T.Prompt[]> {
    return this.#stream('prompts$', (session) => liveList(session, 'prompts', this.#lists.prompts).pipe(shareLatest()));
  }

  /** Every notification from the server. */
  get notifications$(): Observable<T.McpNotification> {
    return this.#stream('notifications$', (session) =>
      notificationsOf(session, ['tools', 'resources', 'prompts', 'logs'], (each) => each),
    );
  }

  /** @internal The notifications that arrive anyway. Unlike `notifications$`, it asks the server for none. */
  get overheard$(): Observable<T.McpNotification> {
    return this.#session.notifications$;
  }

  get logs$(): Observable<T.LoggingMessageNotification> {
    return this.#stream('logs$', logs);
  }

  /** The progress of all requests. For one call's, see `callToolStream`. */
  get progress$(): Observable<T.ProgressNotification> {
    return this.#stream('progress$', progress);
  }

  /** The current status, then each change. */
  get status$(): Observable<McpStatus> {
    return this.#stream('status$', (session) => session.status$);
  }

  /** Each oddity that the client coped with. */
  get diagnostics$(): Observable<Diagnostic> {
    return this.#stream('diagnostics$', (session) => session.diagnostics$);
  }

  /** Each message sent or received. */
  get traffic$(): Observable<Traffic> {
    return this.#stream('traffic$', (session) => session.traffic$);
  }

  /** The lines that a stdio server writes to stderr. */
  get stderr$(): Observable<string> {
    return this.#stream('stderr$', (session) => session.scope.stderr.stream$);
  }

  /** Connects now rather than with the first request. */
  initialize(options?: RequestOptions): Observable<T.InitializeResult> {
    return this.#session.initialize(options);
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
  callTool<Output>(request: T.CallToolRequest, options: Typed<Output>): Observable<O.TypedToolResult<Output>>;
  callTool(request: T.CallToolRequest, options?: O.CallToolOptions): Observable<T.CallToolResult>;
  callTool(request: T.CallToolRequest, options: O.CallToolOptions = {}): Observable<T.CallToolResult> {
    return this.#tools.call(request, options);
  }

  /** Like `callTool`, with progress and task status before the result. */
  callToolStream<Output>(
    request: T.CallToolRequest,
    options: Typed<Output>,
  ): Observable<O.ToolEvent<O.TypedToolResult<Output>>>;
  callToolStream(request: T.CallToolRequest, options?: O.CallToolOptions): Observable<O.ToolEvent>;
  callToolStream(request: T.CallToolRequest, options: O.CallToolOptions = {}): Observable<O.ToolEvent> {
    return eventsThenResult<O.ToolEvent, T.CallToolResult>((emit) => this.#tools.call(request, options, emit));
  }

  /** Follows a task that was started earlier, perhaps by another process. Unsubscribing leaves it running. */
  watchTask(taskId: string, options: O.TaskOptions = {}): Observable<O.ToolEvent> {
    return eventsThenResult<O.ToolEvent, T.CallToolResult>((emit) => this.#tools.watchTask(taskId, options, emit));
  }

  cancelTask(taskId: string, options?: RequestOptions): Observable<void> {
    return this.request('tasks/cancel', { taskId }, options).pipe(map(() => undefined));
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
  watchResource(uri: string): Observable<T.ReadResourceResult> {
    return this.#resources.watch(uri);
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
    return this.#requester.request(methods.GET_PROMPT, request, options);
  }

  completeCompletion(request: T.CompleteRequest, options?: RequestOptions): Observable<T.CompleteResult> {
    return this.#requester.request(methods.COMPLETE, request, options);
  }

  /** The level holds across reconnects. */
  setLoggingLevel(level: T.LoggingLevel, options: RequestOptions = {}): Observable<void> {
    return setLogLevel(this.#requester, level, options);
  }

  addRoot(root: T.Root): Observable<void> {
    return changeRoots(this.#session, (roots) => roots.addRoot(root));
  }

  removeRoot(uri: string): Observable<void> {
    return changeRoots(this.#session, (roots) => roots.removeRoot(uri));
  }

  rootsListChangedNotification(): Observable<void> {
    return announceRoots(this.#session);
  }

  /** Any method. Its result is handed over unchecked, and it is not repeated if it may have run. */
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
    return this.#session.dialect !== undefined;
  }

  /** What the server said of itself when it last connected. */
  getCurrentInitializationResult(): T.InitializeResult | undefined {
    return this.#session.server;
  }

  getServerInfo(): T.Implementation | undefined {
    return this.#session.server?.serverInfo;
  }

  getServerCapabilities(): T.ServerCapabilities | undefined {
    return this.#session.server?.capabilities;
  }

  getServerInstructions(): string | undefined {
    return this.#session.server?.instructions;
  }

  getClientInfo(): T.Implementation {
    return this.#session.scope.settings.clientInfo;
  }

  getClientCapabilities(): T.ClientCapabilities {
    return this.#session.scope.inputs.capabilities;
  }

  getRoots(): T.Root[] {
    return this.#session.scope.inputs.listRoots();
  }

  /** Fails pending requests and completes all streams at once. The server is shut down in the background. */
  close(): void {
    this.#session.close();
  }

  /** Like `close()`, and emits once the server process has ended or the HTTP session is deleted. */
  closeGracefully(): Observable<void> {
    return this.#session.closeGracefully();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return firstValueFrom(this.closeGracefully());
  }

  #stream<Stream>(name: keyof McpAsyncClient, make: (session: McpClientSession) => Stream): Stream {
    return (this.#streams[name] ??= make(this.#session)) as Stream;
  }

  get #resources(): Resources {
    return (this.#resourcesInUse ??= new Resources(this.#requester));
  }

  get #lists(): Lists {
    return {
      tools: () => this.listTools({ fresh: true }).pipe(map(({ tools }) => tools)),
      resources: () => this.listResources({ fresh: true }).pipe(map(({ resources }) => resources)),
      prompts: () => this.listPrompts({ fresh: true }).pipe(map(({ prompts }) => prompts)),
    };
  }
}
