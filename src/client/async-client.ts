import { catchError, firstValueFrom, identity, map, of, throwError, type Observable } from 'rxjs';
import { forEachSubscriber } from '../platform/streams.js';
import { checkValue } from '../protocol/check-options.js';
import { ErrorCode, type Diagnostic, type McpError } from '../protocol/errors.js';
import {
  CALL_TOOL,
  COMPLETE,
  customList,
  customMethod,
  GET_PROMPT,
  LIST_PROMPTS,
  LIST_RESOURCE_TEMPLATES,
  LIST_RESOURCES,
  LIST_TOOLS,
  READ_RESOURCE,
  type ListMethod,
  type Method,
} from '../protocol/methods.js';
import type * as T from '../protocol/types.js';
import type { CallRecord } from '../session/call-records.js';
import { withEvents, type Call } from '../session/call.js';
import type { ListKind, Topic } from '../session/eras/era.js';
import type { AllowInputRequired, CloseOptions, RequestOptions } from '../session/options.js';
import type { Roots } from '../session/roots.js';
import type { ClientState } from '../session/saved-state.js';
import { connectionFor } from '../session/send.js';
import { initialize, McpClientSession, type HubRole, type SessionPort } from '../session/session.js';
import { LIST_RULES, READ_RULES, REQUEST_RULES } from '../session/settings.js';
import type { McpStatus, Traffic } from '../session/status.js';
import { raise, snapshot } from '../support/objects.js';
import type { McpServer } from '../transport/server.js';
import { setLogLevel, tellEverySession } from './client-settings.js';
import type { Items } from './live-list.js';
import type * as O from './options.js';
import { listOptions, type ListArguments } from './pages.js';
import type { Requester } from './requester.js';
import { readResource, subscribeResource, unsubscribeResource, watchResource } from './resources.js';
import { CLIENT_RULES, NAMED_REQUEST, thirdArgument, TOOL_RULES } from './rules.js';
import { ClientSource } from './source.js';
import { attachConsumers, logs, notificationsOf, progress } from './streams.js';
import { collectTask } from './tools/call-tool.js';
import { cancelTask } from './tools/follow-task.js';
import type {
  PausableOptions,
  PausableResult,
  ToolName,
  ToolRequest,
  ToolResult,
  Untyped,
  WithOutputSchema,
} from './tools/typed.js';
import { CLIENT_METHODS, promisesOf, type ClientPromises } from './twins.js';

/**
 * A client of one MCP server. Its request methods return cold Observables that emit once and complete:
 * **each subscription sends the request again**, and unsubscribing cancels it. The first request connects.
 * To `await` a request, use `promises`. `Tools`, which `rx-mcp types` prints, types the tool calls.
 */
export class McpAsyncClient<in out Tools = Untyped> {
  readonly #session: McpClientSession;
  readonly #port: SessionPort;
  readonly #source: ClientSource;
  /** What the getters have made, so that each gives the same object every time. */
  readonly #members: Record<string, unknown> = {};

  constructor(server: McpServer, options?: O.McpClientOptions);
  /** @internal */
  constructor(server: McpServer, options: O.McpClientOptions, role: HubRole);
  constructor(server: McpServer, options: O.McpClientOptions = {}, role?: HubRole) {
    this.#session = new McpClientSession(server, options, CLIENT_RULES, role);
    this.#port = this.#session.getPort();
    this.#source = new ClientSource(this.#port, options);
    attachConsumers(options, this.#source);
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
    const topics: Topic[] = ['tools', 'resources', 'prompts', 'logs'];
    return this.#kept('notifications$', (port) => notificationsOf(port, topics, identity, 'logs'));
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
    return this.#kept('status$', () => this.#session.status$);
  }

  /** Each oddity that the client coped with. */
  get diagnostics$(): Observable<Diagnostic> {
    return this.#kept('diagnostics$', () => this.#session.diagnostics$);
  }

  /** One record when each call ends, also for one that was never sent. */
  get calls$(): Observable<CallRecord> {
    return this.#kept('calls$', ({ owner }) => owner.calls$);
  }

  /** Each message sent or received. */
  get traffic$(): Observable<Traffic> {
    return this.#kept('traffic$', () => this.#session.traffic$);
  }

  /** The lines that a stdio server writes to stderr. */
  get stderr$(): Observable<string> {
    return this.#kept('stderr$', ({ reporter }) => forEachSubscriber(reporter.stderr.stream$));
  }

  /** Connects now rather than with the first request. */
  initialize(options?: RequestOptions): Observable<T.InitializeResult> {
    const connect = (call: Call) =>
      this.#port.partitions.use(call, (own, partition) => {
        call.caller.add(this.#source.toolLists.listWithProbe(partition));
        return initialize(own, partition);
      });
    return this.#start('initialize', undefined, options, connect, REQUEST_RULES);
  }

  ping(options?: RequestOptions): Observable<T.Result> {
    // A server that answers that it has no `ping` is there all the same.
    return this.request('ping', undefined, options).pipe(
      catchError((error: McpError) => (error?.code === ErrorCode.methodNotFound ? of(undefined) : raise(error))),
      map(() => ({})),
    );
  }

  listTools(...args: ListArguments): Observable<T.ListToolsResult> {
    const list = (call: Call) => this.#source.toolLists.list(call) as Promise<T.ListToolsResult>;
    return this.#start(LIST_TOOLS.name, undefined, listOptions(args), list, LIST_RULES);
  }

  /** If the tool runs as a task, this waits for the task's result. */
  callTool<Name extends ToolName<Tools>, Output = never>(
    request: ToolRequest<Tools, Name>,
    options: PausableOptions<Output>,
  ): Observable<PausableResult<Tools, Name, Output>>;
  callTool<Output>(
    request: ToolRequest<Tools>,
    options: WithOutputSchema<Output>,
  ): Observable<O.TypedToolResult<Output>>;
  callTool<Name extends ToolName<Tools>>(
    request: ToolRequest<Tools, Name>,
    options?: O.CallToolOptions,
  ): Observable<ToolResult<Tools, Name>>;
  callTool(request: object, options?: O.CallToolOptions, third?: unknown): Observable<unknown> {
    if (third !== undefined) return throwError(thirdArgument);
    return this.#port.owner.start(CALL_TOOL.name, request, options, TOOL_RULES, (call) => this.#source.callTool(call));
  }

  /** Like `callTool`, with progress and task status before the result. */
  callToolStream<Name extends ToolName<Tools>, Output = never>(
    request: ToolRequest<Tools, Name>,
    options: PausableOptions<Output>,
  ): Observable<O.ToolEvent<PausableResult<Tools, Name, Output>>>;
  callToolStream<Output>(
    request: ToolRequest<Tools>,
    options: WithOutputSchema<Output>,
  ): Observable<O.ToolEvent<O.TypedToolResult<Output>>>;
  callToolStream<Name extends ToolName<Tools>>(
    request: ToolRequest<Tools, Name>,
    options?: O.CallToolOptions,
  ): Observable<O.ToolEvent<ToolResult<Tools, Name>>>;
  callToolStream(request: object, options?: O.CallToolOptions): Observable<unknown> {
    const callTool = withEvents((call: Call) => this.#source.callTool(call));
    return this.#start(CALL_TOOL.name, request, options, callTool, TOOL_RULES);
  }

  /** Follows a task that was started earlier, perhaps by another process. Unsubscribing leaves it running. */
  watchTask(taskId: string, options?: O.TaskOptions): Observable<O.ToolEvent> {
    const collect = withEvents((call: Call) => collectTask(call, taskId, this.#source.requester));
    return this.#start('watchTask', undefined, options, collect, TOOL_RULES);
  }

  cancelTask(taskId: string, options?: RequestOptions): Observable<void> {
    return this.#start('tasks/cancel', { taskId }, options, cancelTask);
  }

  listResources(...args: ListArguments): Observable<T.ListResourcesResult> {
    return this.#list(LIST_RESOURCES, listOptions(args));
  }

  listResourceTemplates(...args: ListArguments): Observable<T.ListResourceTemplatesResult> {
    return this.#list(LIST_RESOURCE_TEMPLATES, listOptions(args));
  }

  /** Also takes an entry of `listResources`. */
  readResource(
    request: T.ReadResourceRequest,
    options: O.ReadOptions & AllowInputRequired,
  ): Observable<O.OrInputRequired<T.ReadResourceResult>>;
  readResource(request: T.ReadResourceRequest, options?: O.ReadOptions): Observable<T.ReadResourceResult>;
  readResource(request: T.ReadResourceRequest, options?: O.ReadOptions): Observable<unknown> {
    return this.#start(READ_RESOURCE.name, request, options, readResource);
  }

  /** The resource now, on each update, and after each reconnect. Subscribing connects. */
  watchResource(uri: string, options: O.WatchOptions = {}): Observable<T.ReadResourceResult> {
    return watchResource(uri, options, this.#source.requester);
  }

  /** Has updates arrive on `notifications$` until `unsubscribeResource`, across reconnects. */
  subscribeResource(request: T.ReadResourceRequest, options?: RequestOptions): Observable<void> {
    return this.#start('resources/subscribe', request, options, subscribeResource);
  }

  unsubscribeResource(request: T.ReadResourceRequest, options?: RequestOptions): Observable<void> {
    return this.#start('resources/unsubscribe', request, options, unsubscribeResource);
  }

  listPrompts(...args: ListArguments): Observable<T.ListPromptsResult> {
    return this.#list(LIST_PROMPTS, listOptions(args));
  }

  getPrompt(
    request: T.GetPromptRequest,
    options: RequestOptions & AllowInputRequired,
  ): Observable<O.OrInputRequired<T.GetPromptResult>>;
  getPrompt(request: T.GetPromptRequest, options?: RequestOptions): Observable<T.GetPromptResult>;
  getPrompt(request: T.GetPromptRequest, options?: RequestOptions): Observable<unknown> {
    return this.#start(GET_PROMPT.name, request, options, (call, requester) => {
      checkValue('request', call.params, NAMED_REQUEST);
      return requester.request(GET_PROMPT, call);
    });
  }

  completeCompletion(request: T.CompleteRequest, options?: RequestOptions): Observable<T.CompleteResult> {
    return this.#request(COMPLETE, request, options);
  }

  /** The level holds across reconnects. */
  setLoggingLevel(level: T.LoggingLevel, options?: RequestOptions): Observable<void> {
    return this.#start('logging/setLevel', { level }, options, setLogLevel);
  }

  addRoot(root: T.Root): Observable<void> {
    return this.#changeRoots((roots) => roots.add(root));
  }

  removeRoot(uri: string): Observable<void> {
    return this.#changeRoots((roots) => roots.remove(uri));
  }

  rootsListChangedNotification(): Observable<void> {
    return this.#changeRoots((roots) => roots.require(), 'and connect');
  }

  /** Any method. Its result is handed over unchecked. If it may have run, only MCP's own lists, reads and the like are repeated. */
  request<Result = T.Result>(method: string, params?: object, options?: O.ReadOptions): Observable<Result> {
    return this.#request(customMethod<Result>(method), params, options);
  }

  /** Like `request`, for a paged method: the entries in `field` of every page, as one result. */
  requestList<Result extends T.Result = T.Result>(
    method: string,
    field: string,
    options: O.ListOptions = {},
  ): Observable<Result> {
    return this.#list(customList<Result>(method, field), options);
  }

  /** Like `request`, with the request's own notifications before the result. Each of them starts the timeout again. */
  requestStream<Result = T.Result>(
    method: string,
    params?: object,
    options?: RequestOptions,
  ): Observable<O.RequestEvent<Result>> {
    const request = withEvents((call: Call) => {
      const notify = (each: T.McpNotification) =>
        call.caller.emit({ type: 'notification', method: each.method, params: snapshot(each.params) });
      return this.#source.requester.request(customMethod<Result>(method), call, {}, { notify, isStream: true });
    });
    return this.#start(method, params, options, request);
  }

  isInitialized(): boolean {
    return this.#port.status.state === 'connected';
  }

  /** What the server said of itself when it last connected. */
  getCurrentInitializationResult(): T.InitializeResult | undefined {
    return snapshot(this.#source.server);
  }

  getServerInfo(): T.Implementation | undefined {
    return snapshot(this.#source.server?.serverInfo);
  }

  getServerCapabilities(): T.ServerCapabilities | undefined {
    return snapshot(this.#source.server?.capabilities);
  }

  getServerInstructions(): string | undefined {
    return this.#source.server?.instructions;
  }

  getClientInfo(): T.Implementation {
    return snapshot(this.#port.settings.clientInfo);
  }

  getClientCapabilities(): T.ClientCapabilities {
    return snapshot(this.#port.handlers.capabilities);
  }

  getRoots(): T.Root[] {
    return this.#port.handlers.roots.list();
  }

  /** What a later client needs to make its first call at once: see the option `state`. It still answers once this is closed. */
  saveState(): ClientState {
    return this.#port.saveState(this.#source.toolLists.saveable);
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

  /** @internal For a hub, the adapters and the extensions. A getter would lead whoever inspects the client inside. */
  getSource(): ClientSource {
    return this.#source;
  }

  #start<Options extends RequestOptions, Result>(
    method: string,
    params: object | undefined,
    options: Options | undefined,
    work: (call: Call<Options>, requester: Requester) => Promise<Result>,
    rules = READ_RULES,
  ): Observable<Result> {
    return this.#port.owner.start(method, params, options, rules, (call) => work(call, this.#source.requester));
  }

  #request<Result>(method: Method<Result>, params?: object, options?: O.ReadOptions): Observable<Result> {
    return this.#start(method.name, params, options, (call, requester) => requester.request(method, call));
  }

  #list<Result extends T.Result, Item>(method: ListMethod<Result, Item>, options: O.ListOptions): Observable<Result> {
    return this.#start(method.name, undefined, options, (call, requester) => requester.list(method, call), LIST_RULES);
  }

  #changeRoots(change: (roots: Roots) => void, connects?: 'and connect'): Observable<void> {
    return this.#start('notifications/roots/list_changed', undefined, {}, async (call) => {
      const { handlers, partitions } = this.#port;
      change(handlers.roots);
      // A server that is not connected asks for the roots when it is.
      if (connects) await partitions.use(call, connectionFor);
      await tellEverySession(call, partitions.all, ({ era }) => era.announceRoots?.());
    });
  }

  #kept<Member>(name: string, make: (port: SessionPort) => Member): Member {
    this.#members[name] ??= make(this.#port);
    return this.#members[name] as Member;
  }

  #liveList<Kind extends ListKind>(kind: Kind): Observable<Items[Kind][]> {
    return this.#kept(kind, () => this.#source.lists(kind).stream());
  }
}
