import { BehaviorSubject, firstValueFrom, Subject } from 'rxjs';
import { McpError } from '../protocol/errors.js';
import type * as T from '../protocol/types/index.js';
import { messageOf, noop } from '../support/objects.js';
import { serverPrefix, ToolNames } from '../support/tool-names.js';
import { Connection, type Kind } from './connection.js';
import { isSameClient, type Definition } from './definition.js';
import { Gate } from './gate.js';
import { clientOptionsFor } from './options.js';
import { passes, toolPasses } from './selection.js';
import type { FromServer, HubOptions, HubPrompt, HubTool, ServerStatus } from './types.js';

export interface HubLists {
  tools: HubTool;
  resources: FromServer<T.Resource>;
  prompts: HubPrompt;
}

/** A list under the hub's names, and the server's list that it was made from. */
interface View<Item> {
  source: unknown;
  items: Item[];
  /** By original name. */
  index: Map<string, Item>;
}

const NONE: never[] = [];

/** A server of the hub. It outlives its clients, so names and queued calls survive a change of its entry. */
export class Member {
  readonly gate = new Gate();
  readonly names: Record<'tools' | 'prompts', ToolNames>;
  readonly connection$ = new BehaviorSubject<Connection | undefined>(undefined);
  /** Emits when the server is disabled or removed. */
  readonly stopped$ = new Subject<void>();
  /** Settles once all its earlier clients have closed. */
  closed: Promise<unknown> = Promise.resolve();
  status: ServerStatus = { state: 'disconnected', toolCount: 0 };
  definition: Definition | undefined;

  private views: { [K in Kind]?: View<HubLists[K]> } = {};
  private lastError: ServerStatus['lastError'];
  private resting: ServerStatus['state'] = 'disconnected';

  constructor(
    readonly name: string,
    private readonly options: HubOptions,
    private readonly changed: () => void,
  ) {
    const prefix = serverPrefix(name);
    this.names = { tools: new ToolNames(prefix), prompts: new ToolNames(prefix) };
  }

  get connection(): Connection | undefined {
    return this.connection$.value;
  }

  /** Starts, stops or restarts the server only if the new definition calls for it. */
  apply(definition: Definition): void {
    const before = this.definition;
    this.definition = definition;
    const filters = (each?: Definition) => [each?.includeTools, each?.excludeTools];
    if (!isSameClient(filters(before), filters(definition))) this.views.tools = undefined;
    try {
      if (definition.disabled || !this.isSelected()) this.rest('disabled');
      else if (definition.error) this.rest('error', new McpError('config', definition.error));
      else if (!this.connection || !isSameClient(before?.client, definition.client)) this.connect(definition);
    } catch (error) {
      this.rest('error', new McpError('config', `server "${this.name}": ${messageOf(error)}`));
    }
    this.gate.setLimit(definition.maxConcurrency ?? this.options.maxConcurrency);
    this.update();
  }

  close(): void {
    this.rest('disconnected');
    this.connection$.complete();
  }

  isSelected(): boolean {
    const { includeServers, excludeServers, serverFilter } = this.options;
    return passes(this.name, includeServers, excludeServers) && (!serverFilter || Boolean(serverFilter(this.name)));
  }

  /** Its share of the catalogue. The array stays the same until that changes. */
  listed<K extends Kind>(kind: K): HubLists[K][] {
    const items = this.view(kind)?.items;
    return this.connection?.available && items?.length ? items : NONE;
  }

  /** The tool or prompt with a name of the hub's, also during an outage. */
  find<K extends 'tools' | 'prompts'>(kind: K, name: string): HubLists[K] | undefined {
    const index = this.view(kind)?.index;
    const original = this.names[kind].originalName(name);
    return original === undefined ? undefined : index?.get(original);
  }

  permits(tool: HubTool): boolean {
    const { includeTools, excludeTools, toolFilter } = this.options;
    if (!toolPasses(tool, this.definition?.includeTools, this.definition?.excludeTools)) return false;
    if (!toolPasses(tool, includeTools, excludeTools)) return false;
    try {
      const verdict: unknown = toolFilter ? toolFilter(tool) : true;
      // A promise is truthy, and would let every tool through.
      if (verdict instanceof Promise) throw (verdict.catch(noop), new Error('it must not be async'));
      return Boolean(verdict);
    } catch (error) {
      this.lastError = { kind: 'config', message: `toolFilter failed on ${tool.name}: ${messageOf(error)}` };
      return false;
    }
  }

  private view<K extends Kind>(kind: K): View<HubLists[K]> | undefined {
    const source = this.connection?.feed(kind).items;
    if (!source) return undefined;
    if (this.views[kind]?.source !== source) {
      const items = kind === 'resources' ? source.map((item) => ({ ...item, server: this.name })) : undefined;
      const index = items ? new Map() : this.rename(kind as 'tools' | 'prompts', source);
      Object.assign(this.views, { [kind]: { source, index, items: items ?? [...index.values()] } });
    }
    return this.views[kind];
  }

  /** Excluded tools are named too, so that a filter changes no other tool's name. */
  private rename(kind: 'tools' | 'prompts', source: { name: string }[]): Map<string, unknown> {
    const names = this.names[kind].add(source);
    const renamed = source.map((item) => ({
      ...item,
      name: names.safeName(item.name),
      server: this.name,
      originalName: item.name,
    }));
    const permitted = kind === 'tools' ? renamed.filter((tool) => this.permits(tool as HubTool)) : renamed;
    return new Map(permitted.map((item) => [item.originalName, item]));
  }

  private connect({ client: { server, options } }: Definition): void {
    const connection = new Connection(server, clientOptionsFor(this.name, this.options, options), (error) => {
      if (connection === this.connection) this.update(error);
    });
    this.replace(connection);
    // The old process may hold a port or a lock that the new one needs.
    connection.open(this.closed);
  }

  private rest(state: ServerStatus['state'], error?: McpError): void {
    this.resting = state;
    this.note(error);
    this.replace(undefined);
    this.stopped$.next();
  }

  private replace(connection: Connection | undefined): void {
    const old = this.connection;
    this.connection$.next(connection);
    // Closing wakes the calls that wait, and they go by the status.
    if (!connection) this.update();
    if (old) this.closed = Promise.all([this.closed, firstValueFrom(old.close())]).then(noop, noop);
  }

  private note(error: McpError | undefined): void {
    if (error) this.lastError = { kind: error.kind, message: error.message };
  }

  private update(error?: McpError): void {
    this.note(error);
    const { connection, definition } = this;
    const toolCount = this.listed('tools').length;
    const { transport, protocolVersion, awaitingLogin } = connection?.status ?? {};
    const warnings = definition?.warnings.length ? definition.warnings : undefined;
    const status = {
      state: this.state(),
      transport,
      protocolVersion,
      toolCount,
      lastError: this.lastError,
      awaitingLogin,
      warnings,
    };
    const json = JSON.stringify(status);
    if (json !== JSON.stringify(this.status)) this.status = JSON.parse(json) as ServerStatus;
    this.changed();
  }

  private state(): ServerStatus['state'] {
    if (!this.connection) return this.resting;
    const { state } = this.connection.status;
    const { items, pending, isFollowing } = this.connection.feed('tools');
    if (state !== 'connected' || items) return state;
    return pending || isFollowing ? 'connecting' : 'error';
  }
}
