import {
  concatMap,
  defer,
  distinctUntilChanged,
  EMPTY,
  firstValueFrom,
  map,
  of,
  switchMap,
  type Observable,
} from 'rxjs';
import type { McpAsyncClient } from '../client/async-client.js';
import type * as O from '../client/options.js';
import type { StandardSchema } from '../client/tools/standard-schema.js';
import type { Diagnostic } from '../protocol/diagnostic.js';
import type * as T from '../protocol/types/index.js';
import type { RequestOptions } from '../session/options.js';
import { Catalogue } from './catalogue.js';
import type { Kind } from './connection.js';
import type { HubLists } from './member.js';
import { checkOptions } from './options.js';
import { serverOfResource, templatesOf } from './resources.js';
import { Roster } from './roster.js';
import { clientOf, Router } from './router.js';
import type { FromServer, HubConfig, HubOptions, HubPrompt, HubServer, HubStatus, HubTool } from './types.js';
import { whenReady } from './waiting.js';

type Typed<Output> = O.CallToolOptions<Output> & { outputSchema: StandardSchema<Output> };
type ListOptions = Pick<O.ReadOptions, 'signal' | 'maxTotalTimeout' | 'fresh'>;

/**
 * Many MCP servers behind one catalogue. It connects at once, and stays connected until it is closed. As on a client,
 * request methods return cold Observables: **each subscription sends the request again**.
 */
export class McpHub {
  readonly #roster: Roster;
  readonly #router: Router;
  readonly #lists: { [K in Kind]: Catalogue<K> };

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
    checkOptions(options);
    const roster = (this.#roster = new Roster({ ...options }));
    const catalogue = <K extends Kind>(kind: K) => new Catalogue(kind, roster, options.startupWait ?? 5000);
    this.#router = new Router(roster, options.approve);
    this.#lists = { tools: catalogue('tools'), resources: catalogue('resources'), prompts: catalogue('prompts') };
    this.tools$ = this.#lists.tools.live$;
    this.resources$ = this.#lists.resources.live$;
    this.prompts$ = this.#lists.prompts.live$;
    this.status$ = roster
      .watch(() => roster.members.map(({ name, status }) => [name, status] as const))
      .pipe(
        distinctUntilChanged(
          (one, other) => one.length === other.length && one.every(([, status], index) => status === other[index]?.[1]),
        ),
        map((entries) => Object.fromEntries(entries)),
      );
    this.notifications$ = roster.merge((client) => client.notifications$);
    this.logs$ = roster.merge((client) => client.logs$);
    this.progress$ = roster.merge((client) => client.progress$);
    this.diagnostics$ = roster.merge((client) => client.diagnostics$);
    this.stderr$ = roster.merge((client) => client.stderr$.pipe(map((line) => ({ line }))));
    roster.apply(config);
  }

  /** The tools of the servers that work, from the live catalogue. It waits for servers that are starting. */
  listTools(options?: ListOptions): Observable<{ tools: HubTool[] }> {
    return this.#list('tools', options).pipe(map((tools) => ({ tools })));
  }

  callTool<Output>(request: T.CallToolRequest, options: Typed<Output>): Observable<O.TypedToolResult<Output>>;
  callTool(request: T.CallToolRequest, options?: O.CallToolOptions): Observable<T.CallToolResult>;
  callTool(request: T.CallToolRequest, options: O.CallToolOptions = {}): Observable<T.CallToolResult> {
    return this.#router.tool(request, options, (client, ...call) => client.callTool(...call));
  }

  /** Like `callTool`, with progress and task status before the result. */
  callToolStream<Output>(
    request: T.CallToolRequest,
    options: Typed<Output>,
  ): Observable<O.ToolEvent<O.TypedToolResult<Output>>>;
  callToolStream(request: T.CallToolRequest, options?: O.CallToolOptions): Observable<O.ToolEvent>;
  callToolStream(request: T.CallToolRequest, options: O.CallToolOptions = {}): Observable<O.ToolEvent> {
    return this.#router.tool(request, options, (client, ...call) => client.callToolStream(...call));
  }

  listPrompts(options?: ListOptions): Observable<{ prompts: HubPrompt[] }> {
    return this.#list('prompts', options).pipe(map((prompts) => ({ prompts })));
  }

  getPrompt(request: T.GetPromptRequest, options: RequestOptions = {}): Observable<T.GetPromptResult> {
    return this.#router.prompt(request, options, (client, ...call) => client.getPrompt(...call));
  }

  listResources(options?: ListOptions): Observable<{ resources: FromServer<T.Resource>[] }> {
    return this.#list('resources', options).pipe(map((resources) => ({ resources })));
  }

  listResourceTemplates(
    options: ListOptions = {},
  ): Observable<{ resourceTemplates: FromServer<T.ResourceTemplate>[] }> {
    const templates$ = this.#lists.resources.ready().pipe(concatMap(() => templatesOf(this.#roster)));
    return whenReady(this.#roster, options, templates$, (resourceTemplates) => of({ resourceTemplates }));
  }

  /** Also takes an entry of `listResources`. `server` is needed only when none or several offer the URI. */
  readResource(
    request: T.ReadResourceRequest & { server?: string },
    options: O.ReadOptions = {},
  ): Observable<T.ReadResourceResult> {
    const member$ = serverOfResource(this.#roster, this.#lists.resources, request);
    return whenReady(this.#roster, options, member$, (member, rest) => clientOf(member).readResource(request, rest));
  }

  /** The resource now, on each update, and after each reconnect. It completes when its server is removed. */
  watchResource(uri: string, server?: string): Observable<T.ReadResourceResult> {
    return whenReady(
      this.#roster,
      {},
      serverOfResource(this.#roster, this.#lists.resources, { uri, server }),
      (member) => member.connection$.pipe(switchMap((connection) => connection?.client.watchResource(uri) ?? EMPTY)),
    );
  }

  /** The server and its own name for a tool or prompt that the hub has named. */
  resolveName(name: string): { server: string; name: string } | undefined {
    const member = this.#roster.ownerOf(name);
    const original = member?.names.tools.originalName(name) ?? member?.names.prompts.originalName(name);
    return member && original !== undefined ? { server: member.name, name: original } : undefined;
  }

  /** The present client of an enabled server. What is asked of it directly passes no filter, approval or limit. */
  getClient(server: string): McpAsyncClient | undefined {
    return this.#roster.find(server)?.connection?.client;
  }

  /** What `status$` would emit now, as a copy. */
  snapshot(): HubStatus {
    return JSON.parse(
      JSON.stringify(Object.fromEntries(this.#roster.members.map(({ name, status }) => [name, status]))),
    );
  }

  /** Makes the hub's servers those of `config`. A server restarts only if the way to reach it has changed. */
  applyConfig(config: HubConfig): void {
    this.#roster.apply(config);
  }

  addServer(name: string, server: HubServer): void {
    this.#roster.add(name, server);
  }

  removeServer(name: string): void {
    this.#roster.remove(this.#roster.get(name));
  }

  enableServer(name: string): void {
    this.#roster.setDisabled(name, false);
  }

  /** Shuts the server down, and fails its pending calls. */
  disableServer(name: string): void {
    this.#roster.setDisabled(name, true);
  }

  /** Fails pending requests and completes all streams at once. The servers are shut down in the background. */
  close(): void {
    void this.#roster.close();
  }

  /** Like `close()`, and emits once every server has been shut down. */
  closeGracefully(): Observable<void> {
    return defer(() => this.#roster.close()).pipe(map(() => undefined));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return firstValueFrom(this.closeGracefully());
  }

  #list<K extends Kind>(kind: K, options: ListOptions = {}): Observable<HubLists[K][]> {
    const list = this.#lists[kind];
    const ready$ = options.fresh ? list.ready().pipe(concatMap(() => list.refresh())) : list.ready();
    return whenReady(this.#roster, options, ready$, () => of([...list.current()]));
  }
}
