import type * as O from '../client/options.js';
import type { ToolName, ToolRequest, ToolResult, Untyped, WithOutputSchema } from '../client/tools/typed.js';
import type { McpHub } from '../hub/hub.js';
import type { ListOptions } from '../hub/promises.js';
import type { FromServer, HubPrompt, HubState, HubStatus, HubTool } from '../hub/types.js';
import type { Diagnostic } from '../protocol/diagnostic.js';
import { McpError } from '../protocol/errors.js';
import type * as T from '../protocol/types/index.js';
import type { CloseOptions, RequestOptions } from '../session/options.js';
import { isObject } from '../support/objects.js';
import type { BlockingIterator } from './blocking-iterator.js';
import type { McpSyncHubOptions, SyncHubConfig, SyncHubServer } from './hub-options.js';
import { HUB } from './kinds.js';
import type { IteratorOptions, SyncCallToolOptions } from './options.js';
import { Remote } from './remote.js';
import { HUB_CONFIG, HUB_SERVER } from './shapes.js';
import { McpSyncClient } from './sync-client.js';

/**
 * Many MCP servers behind one catalogue, with methods that block, and return or throw. It is an `McpHub` in a worker
 * thread, so see there for what each method does. Unlike that, it does not keep the process alive.
 * `Tools`, which `rx-mcp types` prints, types the tool calls.
 */
export class McpSyncHub<in out Tools = Untyped> {
  readonly #remote: Remote<McpHub>;

  /** Starts the worker, which connects to the servers in the background. */
  constructor(config: SyncHubConfig = { mcpServers: {} }, options: McpSyncHubOptions = {}) {
    this.#remote = Remote.start(HUB, loaded(config), options);
  }

  /** The tools of the servers that work. It waits for servers that are starting. */
  listTools(options: ListOptions = {}): { tools: HubTool[] } {
    return this.#remote.call('listTools', [], options);
  }

  callTool<Output>(
    request: ToolRequest<Tools>,
    options: SyncCallToolOptions<Output> & WithOutputSchema<Output>,
  ): O.TypedToolResult<Output>;
  callTool<Name extends ToolName<Tools>>(
    request: ToolRequest<Tools, Name>,
    options?: SyncCallToolOptions,
  ): ToolResult<Tools, Name>;
  callTool(request: unknown, options: SyncCallToolOptions = {}): unknown {
    return this.#remote.callTool(request, options);
  }

  /** Like `callTool`, with progress and task status before the result. Leaving the loop cancels the call. */
  callToolStream<Output>(
    request: ToolRequest<Tools>,
    options: WithOutputSchema<Output>,
  ): BlockingIterator<O.ToolEvent<O.TypedToolResult<Output>>>;
  callToolStream<Name extends ToolName<Tools>>(
    request: ToolRequest<Tools, Name>,
    options?: O.CallToolOptions,
  ): BlockingIterator<O.ToolEvent<ToolResult<Tools, Name>>>;
  callToolStream(request: unknown, options: O.CallToolOptions = {}): BlockingIterator<unknown> {
    return this.#remote.follow('callToolStream', [request], options);
  }

  listPrompts(options: ListOptions = {}): { prompts: HubPrompt[] } {
    return this.#remote.call('listPrompts', [], options);
  }

  getPrompt(request: T.GetPromptRequest, options: RequestOptions = {}): T.GetPromptResult {
    return this.#remote.call('getPrompt', [request], options);
  }

  listResources(options: ListOptions = {}): { resources: FromServer<T.Resource>[] } {
    return this.#remote.call('listResources', [], options);
  }

  listResourceTemplates(options: ListOptions = {}): { resourceTemplates: FromServer<T.ResourceTemplate>[] } {
    return this.#remote.call('listResourceTemplates', [], options);
  }

  /** Also takes an entry of `listResources`. `server` is needed only when none or several offer the URI. */
  readResource(
    request: T.ReadResourceRequest & { server?: string },
    options: O.ReadOptions = {},
  ): T.ReadResourceResult {
    return this.#remote.call('readResource', [request], options);
  }

  /** The resource now, on each update, and after each reconnect. It ends when its server is removed. */
  watchResource(
    uri: string,
    server?: string,
    options?: IteratorOptions & O.WatchOptions,
  ): BlockingIterator<T.ReadResourceResult> {
    return this.#remote.watch([uri, server], options);
  }

  /** The tools of the servers that work: first as `listTools()` gives them, then after each change. */
  tools(options?: IteratorOptions): BlockingIterator<HubTool[]> {
    return this.#remote.listen('tools$', options);
  }

  resources(options?: IteratorOptions): BlockingIterator<FromServer<T.Resource>[]> {
    return this.#remote.listen('resources$', options);
  }

  prompts(options?: IteratorOptions): BlockingIterator<HubPrompt[]> {
    return this.#remote.listen('prompts$', options);
  }

  /** The status of every server: now, then after each change. */
  status(options?: IteratorOptions): BlockingIterator<HubStatus> {
    return this.#remote.listen('status$', options);
  }

  notifications(options?: IteratorOptions): BlockingIterator<FromServer<T.McpNotification>> {
    return this.#remote.listen('notifications$', options);
  }

  logs(options?: IteratorOptions): BlockingIterator<FromServer<T.LoggingMessageNotification>> {
    return this.#remote.listen('logs$', options);
  }

  progress(options?: IteratorOptions): BlockingIterator<FromServer<T.ProgressNotification>> {
    return this.#remote.listen('progress$', options);
  }

  diagnostics(options?: IteratorOptions): BlockingIterator<FromServer<Diagnostic>> {
    return this.#remote.listen('diagnostics$', options);
  }

  stderr(options?: IteratorOptions): BlockingIterator<FromServer<{ line: string }>> {
    return this.#remote.listen('stderr$', options);
  }

  /** The server and its own name for a tool or prompt that the hub has named. */
  resolveName(name: string): { server: string; name: string } | undefined {
    return this.#remote.call('resolveName', [name]);
  }

  /** A client of an enabled server, on the hub's connection. What is asked of it passes no filter, approval or limit. */
  getClient(server: string): McpSyncClient | undefined {
    const remote = this.#remote.clientOf(server);
    return remote && new McpSyncClient(remote);
  }

  /** The status of every server. It still answers once the hub is closed. */
  snapshot(): HubStatus {
    return this.#remote.fact('snapshot');
  }

  /** Makes the hub's servers those of `config`. A server restarts only if the way to reach it has changed. */
  applyConfig(config: SyncHubConfig): void {
    this.#remote.configure('applyConfig', [], { value: loaded(config), shape: HUB_CONFIG });
  }

  addServer(name: string, server: SyncHubServer): void {
    this.#remote.configure('addServer', [name], { value: server, shape: HUB_SERVER, path: String(name) });
  }

  removeServer(name: string): void {
    this.#remote.call('removeServer', [name]);
  }

  enableServer(name: string): void {
    this.#remote.call('enableServer', [name]);
  }

  /** Shuts the server down, and fails its pending calls. */
  disableServer(name: string): void {
    this.#remote.call('disableServer', [name]);
  }

  /** Tries a server now, if it has failed, waits for its next try, or has not been started. */
  reconnect(name: string): void {
    this.#remote.call('reconnect', [name]);
  }

  /** What a later hub needs to list and call at once: see the option `state`. It still answers once this one is closed. */
  saveState(): HubState {
    return this.#remote.fact('saveState');
  }

  /** Returns once every server has been shut down. */
  close(): void {
    this.#remote.close();
  }

  /** `close()`, with options. */
  closeGracefully(options?: CloseOptions): void {
    this.#remote.close(options);
  }

  /** The same as `close()`, so that this can be added to a `Subscription`. */
  unsubscribe(): void {
    this.close();
  }

  [Symbol.dispose](): void {
    this.close();
  }
}

function loaded(config: unknown): unknown {
  if (!isObject(config) || typeof config.then !== 'function') return config;
  throw new McpError('config', 'The config is a Promise. Use loadConfigSync in place of loadConfig.');
}
