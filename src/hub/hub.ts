import { defer, EMPTY, firstValueFrom, map, switchAll, switchMap, throwError, type Observable } from 'rxjs';
import type { McpAsyncClient } from '../client/async-client.js';
import type * as O from '../client/options.js';
import { readResource } from '../client/resources.js';
import { thirdArgument, TOOL_RULES, WATCH_RULES } from '../client/rules.js';
import type { Source } from '../client/source.js';
import type {
  PausableOptions,
  PausableResult,
  ToolName,
  ToolRequest,
  ToolResult,
  Untyped,
  WithOutputSchema,
} from '../client/tools/typed.js';
import { collectTask } from '../client/tools/call-tool.js';
import { cancelTask } from '../client/tools/follow-task.js';
import { promisesOf } from '../client/twins.js';
import { inSubscriberContext, subscribedIn } from '../platform/streams.js';
import { checkOptions } from '../protocol/check-options.js';
import type { Diagnostic } from '../protocol/errors.js';
import {
  CALL_TOOL,
  COMPLETE,
  GET_PROMPT,
  LIST_RESOURCE_TEMPLATES,
  READ_RESOURCE,
  type Method,
} from '../protocol/methods.js';
import type * as T from '../protocol/types.js';
import type { CallRecord } from '../session/call-records.js';
import { withEvents, type Call } from '../session/call.js';
import type { ListKind } from '../session/eras/era.js';
import type { AllowInputRequired, CloseOptions, RequestOptions } from '../session/options.js';
import { STATE_VERSION } from '../session/saved-state.js';
import { CLOSE_RULES, READ_RULES, REQUEST_RULES } from '../session/settings.js';
import type { Traffic } from '../session/status.js';
import { fieldsOf, snapshot } from '../support/objects.js';
import { callHubTool } from './call-tool.js';
import { liveList, liveStatus, viewOf } from './catalogue.js';
import { findPrompt, serverOfResource, templatesOf } from './find.js';
import type { HostedServer } from './hosted-server.js';
import type { HubItems } from './offer.js';
import { HUB_LIST_RULES, ownHubOptions } from './options.js';
import { Servers } from './servers.js';
import { HUB_METHODS, type HubPromises, type HubReadRequest, type ListOptions } from './twins.js';
import type { FromServer, HubConfig, HubOptions, HubPrompt, HubServer, HubState, HubStatus, HubTool } from './types.js';

/**
 * Many MCP servers behind one catalogue. By default it connects at once, and stays connected until it is closed.
 * As on a client, request methods return cold Observables: **each subscription sends the request again**.
 * To `await` a request, use `promises`. `Tools`, which `rx-mcp types` prints, types the tool calls.
 */
export class McpHub<in out Tools = Untyped> {
  readonly #servers: Servers;
  readonly #source: Source;
  readonly #promises = promisesOf<HubPromises<Tools>>(this, HUB_METHODS);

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
  readonly traffic$: Observable<FromServer<Traffic>>;
  /** One record when each call of the hub's ends, also for one that was denied or never sent. */
  readonly calls$: Observable<CallRecord>;

  constructor(config: HubConfig = { mcpServers: {} }, options: HubOptions = {}) {
    const servers = new Servers(ownHubOptions(options));
    this.#servers = servers;
    this.#source = {
      owner: servers.owner,
      callTool: (call) => callHubTool(call, servers),
      tools: (call, need) => viewOf(servers, 'tools', call, need),
    };
    this.tools$ = liveList(servers, 'tools');
    this.resources$ = liveList(servers, 'resources');
    this.prompts$ = liveList(servers, 'prompts');
    this.status$ = liveStatus(servers);
    this.notifications$ = servers.merge((client) => client.notifications$);
    this.logs$ = servers.merge((client) => client.logs$);
    this.progress$ = servers.merge((client) => client.progress$);
    this.diagnostics$ = servers.merge((client) => client.diagnostics$);
    this.stderr$ = servers.merge((client) => client.stderr$.pipe(map((line) => ({ line }))));
    this.traffic$ = servers.merge((client) => client.traffic$);
    this.calls$ = servers.owner.calls$;
    servers.apply(config);
  }

  /** The request methods, returning promises. */
  get promises(): HubPromises<Tools> {
    return this.#promises;
  }

  /** The tools of the servers that work, from the live catalogue. It waits for servers that are starting. */
  listTools(options?: ListOptions): Observable<{ tools: HubTool[] }> {
    return this.#list('tools', options);
  }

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
    return this.#servers.owner.start(CALL_TOOL.name, request, options, TOOL_RULES, this.#source.callTool);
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
    return this.#servers.owner.start(CALL_TOOL.name, request, options, TOOL_RULES, withEvents(this.#source.callTool));
  }

  /** Follows a task that was started earlier on `server`, perhaps by another process. Unsubscribing leaves it running. */
  watchTask(taskId: string, server: string, options?: O.TaskOptions): Observable<O.ToolEvent> {
    const collect = (call: Call) => collectTask(call, taskId, this.#servers.get(server).handOver(call).requester);
    return this.#servers.owner.start('watchTask', undefined, options, TOOL_RULES, withEvents(collect));
  }

  cancelTask(taskId: string, server: string, options?: RequestOptions): Observable<void> {
    const cancel = (call: Call) => cancelTask(call, this.#servers.get(server).handOver(call).requester);
    return this.#servers.owner.start('tasks/cancel', { taskId }, options, READ_RULES, cancel);
  }

  listPrompts(options?: ListOptions): Observable<{ prompts: HubPrompt[] }> {
    return this.#list('prompts', options);
  }

  getPrompt(
    request: T.GetPromptRequest,
    options: RequestOptions & AllowInputRequired,
  ): Observable<O.OrInputRequired<T.GetPromptResult>>;
  getPrompt(request: T.GetPromptRequest, options?: RequestOptions): Observable<T.GetPromptResult>;
  getPrompt(request: T.GetPromptRequest, options?: RequestOptions): Observable<unknown> {
    return this.#servers.owner.start(GET_PROMPT.name, request, options, REQUEST_RULES, async (call) => {
      const { server, name } = await findPrompt(call, this.#servers);
      return ask(server, GET_PROMPT, call, { name });
    });
  }

  /** Asks the server of the prompt, or of the resource template, that `ref` names. */
  completeCompletion(request: T.CompleteRequest, options?: RequestOptions): Observable<T.CompleteResult> {
    return this.#servers.owner.start(COMPLETE.name, request, options, REQUEST_RULES, async (call) => {
      const ref = fieldsOf(call.params?.ref);
      if (ref.type !== 'ref/prompt')
        return ask(await serverOfResource({ ...call, params: ref }, this.#servers), COMPLETE, call);
      const { server, name } = await findPrompt({ ...call, params: { name: ref.name } }, this.#servers);
      return ask(server, COMPLETE, call, { ref: { ...ref, name } });
    });
  }

  listResources(options?: ListOptions): Observable<{ resources: FromServer<T.Resource>[] }> {
    return this.#list('resources', options);
  }

  listResourceTemplates(options?: ListOptions): Observable<{ resourceTemplates: FromServer<T.ResourceTemplate>[] }> {
    return this.#servers.owner.start(LIST_RESOURCE_TEMPLATES.name, undefined, options, HUB_LIST_RULES, async (call) => {
      await viewOf(this.#servers, 'resources', { ...call, options: {} });
      return { resourceTemplates: await templatesOf(call, this.#servers) };
    });
  }

  /** Also takes an entry of `listResources`. `server` is needed only when none or several offer the URI. */
  readResource(
    request: HubReadRequest,
    options: O.ReadOptions & AllowInputRequired,
  ): Observable<O.OrInputRequired<T.ReadResourceResult>>;
  readResource(request: HubReadRequest, options?: O.ReadOptions): Observable<T.ReadResourceResult>;
  readResource(request: HubReadRequest, options?: O.ReadOptions): Observable<unknown> {
    return this.#servers.owner.start(READ_RESOURCE.name, request, options, READ_RULES, async (call) => {
      const server = await serverOfResource(call, this.#servers);
      return readResource(call, server.handOver(call).requester);
    });
  }

  /** The resource now, on each update, and after each reconnect. It completes when its server is removed. */
  watchResource(uri: string, server?: string, options?: O.WatchOptions): Observable<T.ReadResourceResult> {
    const follow = async (call: Call<O.WatchOptions>) => {
      const { current$ } = await serverOfResource(call, this.#servers);
      return current$.pipe(
        switchMap((current) =>
          current ? subscribedIn(call.caller.context, current.client.watchResource(uri, call.options)) : EMPTY,
        ),
      );
    };
    const found$ = this.#servers.owner.start('watchResource', { uri, server }, options, WATCH_RULES, follow);
    return inSubscriberContext(found$.pipe(switchAll()));
  }

  /** The server and its own name for a tool or prompt that the hub has named. */
  resolveName(name: string): { server: string; name: string } | undefined {
    const offer = this.#servers.withPrefixOf(name)?.offer;
    const original = offer?.names.tools.originalName(name) ?? offer?.names.prompts.originalName(name);
    return offer && original !== undefined ? { server: offer.server, name: original } : undefined;
  }

  /** The present client of an enabled server. What is asked of it directly passes no filter, approval or limit. */
  getClient(server: string): McpAsyncClient | undefined {
    return this.#servers.find(server)?.current?.client;
  }

  /** What `status$` would emit now. It is frozen, and stays the same object until something changes. */
  snapshot(): HubStatus {
    return this.#servers.status;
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
    this.#servers.get(name).setDisabled(false);
  }

  /** Shuts the server down, and fails its pending calls. */
  disableServer(name: string): void {
    this.#servers.get(name).setDisabled(true);
  }

  /** Tries a server now, if it has failed, waits for its next try, or has not been started. One that works is left alone. */
  reconnect(name: string): void {
    this.#servers.get(name).reconnect();
  }

  /** What a later hub needs to list and call at once: see the option `state`. It still answers once this one is closed. */
  saveState(): HubState {
    const states = this.#servers.all.map(({ name, latest }) => [name, latest?.client.saveState()]);
    return { version: STATE_VERSION, servers: Object.fromEntries(states.filter(([, state]) => state)) };
  }

  /** Fails pending requests and completes all streams at once. The servers are shut down in the background. */
  close(): void {
    void this.#servers.close();
  }

  /** Like `close()`, and emits once every server has been shut down. */
  closeGracefully(options: CloseOptions = {}): Observable<void> {
    return defer(async () => {
      checkOptions(options, CLOSE_RULES);
      await this.#servers.close(options);
    });
  }

  /** The same as `close()`, so that this can be added to a `Subscription`. */
  unsubscribe(): void {
    this.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return firstValueFrom(this.closeGracefully());
  }

  /** @internal For the adapters and search. */
  getSource(): Source {
    return this.#source;
  }

  /** @internal For apps, which stay with one server. */
  getServers(): Servers {
    return this.#servers;
  }

  #list<Kind extends ListKind>(kind: Kind, options?: ListOptions): Observable<Record<Kind, HubItems[Kind][]>> {
    return this.#servers.owner.start(`${kind}/list`, undefined, options, HUB_LIST_RULES, async (call) => {
      const { items } = await viewOf(this.#servers, kind, call);
      return { [kind]: snapshot(items) } as Record<Kind, HubItems[Kind][]>;
    });
  }
}

/** Sends a request on to its server, with `renamed` in place of the hub's names. */
function ask<Result>(server: HostedServer, method: Method<Result>, call: Call, renamed?: object): Promise<Result> {
  const sent = { ...call, params: { ...call.params, ...renamed } };
  return server.handOver(sent).requester.request(method, sent);
}
