import { defer, firstValueFrom, map, Observable, of, tap } from 'rxjs';
import type { Diagnostic } from '../protocol/diagnostic.js';
import * as methods from '../protocol/methods.js';
import type * as T from '../protocol/types/index.js';
import { badOption, type RequestOptions } from '../session/options.js';
import { McpClientSession } from '../session/session.js';
import type { McpStatus, Traffic } from '../session/status.js';
import type { McpServer } from '../transport/server.js';
import { attachConsumers, type Lists } from './consumers.js';
import type * as O from './options.js';
import { Requester } from './requester.js';
import { ResourceWatches } from './resource-watches.js';
import { liveList, logs, notificationsOf, progress, shareLatest } from './streams.js';
import { ToolCatalog } from './tools/catalog.js';
import type { StandardSchema } from './tools/standard-schema.js';
import { ToolCaller } from './tools/tool-caller.js';

const LOGGING_LEVELS = ['debug', 'info', 'notice', 'warning', 'error', 'critical', 'alert', 'emergency'];
const PING = methods.customMethod<T.Result>('ping');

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
  readonly #resources: ResourceWatches;

  /** The server's tools: now, on each change, and after each reconnect. Subscribing connects. */
  readonly tools$: Observable<T.Tool[]>;
  readonly resources$: Observable<T.Resource[]>;
  readonly prompts$: Observable<T.Prompt[]>;

  constructor(server: McpServer, options: O.McpClientOptions = {}) {
    const session = (this.#session = new McpClientSession(server, options));
    const requester = (this.#requester = new Requester(session, options.interceptors));
    this.#catalog = new ToolCatalog(requester, options.enableCallToolSchemaCaching ?? true);
    this.#tools = new ToolCaller(requester, this.#catalog, options);
    this.#resources = new ResourceWatches(requester);
    const lists: Lists = {
      tools: () => this.listTools({ fresh: true }).pipe(map(({ tools }) => tools)),
      resources: () => this.listResources({ fresh: true }).pipe(map(({ resources }) => resources)),
      prompts: () => this.listPrompts({ fresh: true }).pipe(map(({ prompts }) => prompts)),
    };
    this.tools$ = liveList(session, 'tools', lists.tools).pipe(shareLatest());
    this.resources$ = liveList(session, 'resources', lists.resources).pipe(shareLatest());
    this.prompts$ = liveList(session, 'prompts', lists.prompts).pipe(shareLatest());
    attachConsumers(options, requester, lists);
  }

  /** Every notification from the server. */
  get notifications$(): Observable<T.McpNotification> {
    return notificationsOf(this.#session, ['tools', 'resources', 'prompts', 'logs'], (notification) => notification);
  }

  get logs$(): Observable<T.LoggingMessageNotification> {
    return logs(this.#session);
  }

  /** The progress of all requests. For one call's, see `callToolStream`. */
  get progress$(): Observable<T.ProgressNotification> {
    return progress(this.#session);
  }

  /** The current status, then each change. */
  get status$(): Observable<McpStatus> {
    return this.#session.status$;
  }

  /** Each oddity that the client coped with. */
  get diagnostics$(): Observable<Diagnostic> {
    return this.#session.diagnostics$;
  }

  /** Each message sent or received. */
  get traffic$(): Observable<Traffic> {
    return this.#session.traffic$;
  }

  /** The lines that a stdio server writes to stderr. */
  get stderr$(): Observable<string> {
    return this.#session.scope.stderr.stream$;
  }

  /** Connects now rather than with the first request. */
  initialize(options?: RequestOptions): Observable<T.InitializeResult> {
    return this.#session.initialize(options);
  }

  ping(options?: RequestOptions): Observable<T.Result> {
    return this.#requester.request(PING, undefined, options).pipe(map(() => ({})));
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
    return defer(() => {
      if (typeof request?.uri !== 'string')
        throw badOption('the request', "an object such as { uri: 'file:///notes.txt' }");
      const { uri, _meta } = request;
      return this.#requester.request(
        methods.READ_RESOURCE,
        _meta && !('name' in request) ? { uri, _meta } : { uri },
        options,
      );
    });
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
    const session = this.#session;
    const method = 'logging/setLevel';
    const send = (request: O.McpRequest) => {
      const wanted = request.params?.level as T.LoggingLevel;
      const { headers, meta } = request.options;
      return session
        .perform({
          method,
          options: request.options,
          capability: 'logging',
          run: ({ dialect }) => dialect.setLogLevel(wanted, { headers, params: meta && { _meta: meta } }),
        })
        .pipe(tap(() => (session.scope.logLevel = wanted)));
    };
    return session.bound({ method, options }, () => {
      if (!LOGGING_LEVELS.includes(level)) throw badOption('the level', `one of ${LOGGING_LEVELS.join(', ')}`);
      return this.#requester.intercept(method, { level }, options, send).pipe(map(() => undefined));
    });
  }

  addRoot(root: T.Root): Observable<void> {
    return defer(() => (this.#session.scope.inputs.addRoot(root), this.#rootsChanged()));
  }

  removeRoot(uri: string): Observable<void> {
    return defer(() => (this.#session.scope.inputs.removeRoot(uri), this.#rootsChanged()));
  }

  rootsListChangedNotification(): Observable<void> {
    return defer(() => {
      this.#session.scope.inputs.requireRoots();
      const plan = { method: 'notifications/roots/list_changed', options: {} };
      return this.#session
        .perform({ ...plan, run: ({ dialect }) => dialect.announceRoots() })
        .pipe(map(() => undefined));
    });
  }

  /** Any method. Its result is handed over unchecked, and it is not repeated if it may have run. */
  request<Result = T.Result>(method: string, params?: object, options?: O.ReadOptions): Observable<Result> {
    return this.#requester.request(methods.customMethod<Result>(method), params, options);
  }

  /** Like `request`, with the request's own notifications before the result. Each of them starts the timeout again. */
  requestStream<Result = T.Result>(
    method: string,
    params?: object,
    options: RequestOptions = {},
  ): Observable<O.RequestEvent<Result>> {
    return eventsThenResult<O.RequestEvent<Result>, Result>((emit) =>
      this.#session.bound({ method, params, options }, (clock) => {
        const onNotification = (each: T.McpNotification) =>
          emit({ type: 'notification', method: each.method, params: each.params });
        return this.#requester.step(methods.customMethod<Result>(method), params, options, {
          clock,
          onNotification,
          longLived: true,
        });
      }),
    );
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

  /** A server that is not connected asks for the roots when it is. */
  #rootsChanged(): Observable<void> {
    return this.isInitialized() ? this.rootsListChangedNotification() : of(undefined);
  }
}

type ListArguments = [cursorOrOptions?: string | O.ListOptions, options?: O.ListOptions];

function listOptions([first, second]: ListArguments): O.ListOptions {
  return typeof first === 'string' ? { ...second, cursor: first } : (first ?? second ?? {});
}

function eventsThenResult<Event, Result>(
  work: (emit: (event: Event) => void) => Observable<Result>,
): Observable<Event | { type: 'result'; result: Result }> {
  return new Observable((subscriber) =>
    work((event) => subscriber.next(event))
      .pipe(map((result) => ({ type: 'result', result }) as const))
      .subscribe(subscriber),
  );
}
