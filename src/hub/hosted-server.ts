import { BehaviorSubject, Subject } from 'rxjs';
import type { AsyncContext } from '../platform/async-context.js';
import { amend, configError, unsent, type McpError } from '../protocol/errors.js';
import type { CloseOptions } from '../session/options.js';
import type { ClientState } from '../session/saved-state.js';
import { messageOf, noop } from '../support/objects.js';
import { snapshot } from '../support/snapshot.js';
import { serverPrefix, ToolNames } from '../support/tool-names.js';
import { ConcurrencyLimit } from './concurrency-limit.js';
import { isSameClient, type Definition } from './definition.js';
import { KeptClient } from './kept-client.js';
import { clientOptionsFor } from './options.js';
import { whyWithheld, withheldError, type Pins } from './pins.js';
import { passes, toolPasses, verdictOf } from './selection.js';
import type { Kind, Lists } from './server-list.js';
import type { FromServer, HubOptions, HubPrompt, HubTool, ServerStatus, WithheldTool } from './types.js';

export interface HubLists {
  tools: HubTool;
  resources: FromServer<Lists['resources']>;
  prompts: HubPrompt;
}
/** The kinds that the hub renames. */
export type Named = 'tools' | 'prompts';

/** A server's list under the hub's names, without what is excluded or withheld. */
interface View<Item> {
  items: Item[];
  byOriginalName: Map<string, Item>;
  /** By original name. */
  withheld?: Map<string, WithheldTool>;
}

/** A server of the hub. It outlives its clients, so names and queued calls survive a change of its entry. */
export class HostedServer {
  readonly concurrency = new ConcurrencyLimit();
  readonly names: Record<Named, ToolNames>;
  /** Whether it offers only the tools that fit their pins. */
  readonly isPinned: boolean;
  readonly kept$ = new BehaviorSubject<KeptClient | undefined>(undefined);
  /** Emits when the server is disabled or removed. */
  readonly stopped$ = new Subject<void>();
  /** Settles once all its earlier clients have closed. */
  closed: Promise<unknown> = Promise.resolve();
  status: ServerStatus = { state: 'disconnected', toolCount: 0 };
  definition: Definition | undefined;

  /** By the list that each was made from. */
  private readonly views: Record<Kind, WeakMap<object, View<unknown>>> = {
    tools: new WeakMap(),
    resources: new WeakMap(),
    prompts: new WeakMap(),
  };
  /** By name, the fingerprint that each withheld tool was last reported with. */
  private readonly reported = new Map<string, string>();
  /** Its last client, also once that is closed. */
  private latest: KeptClient | undefined;
  /** One of its clients has connected, and so learned more than the saved state knows. */
  private hasOutgrownState = false;
  private lastError: ServerStatus['lastError'];
  /** It tells a caller whether a login would help. */
  private lastAuthData: unknown;
  private resting: ServerStatus['state'] = 'disconnected';

  constructor(
    readonly name: string,
    private readonly options: HubOptions,
    private readonly pins: Pins,
    private readonly hubContext: AsyncContext,
    private readonly changed: () => void,
  ) {
    const prefix = serverPrefix(name);
    this.isPinned = pins.cover(name);
    this.names = { tools: new ToolNames(prefix), prompts: new ToolNames(prefix) };
  }

  get kept(): KeptClient | undefined {
    return this.kept$.value;
  }

  /** For a request that is about to be sent. */
  get client(): KeptClient['client'] {
    if (!this.kept) throw this.unavailable();
    return this.kept.client;
  }

  /** Starts, stops or restarts the server only if the new definition calls for it. */
  apply(definition: Definition): void {
    const before = this.definition;
    this.definition = definition;
    const filters = (each?: Definition) => [each?.includeTools, each?.excludeTools];
    if (!isSameClient(filters(before), filters(definition))) this.views.tools = new WeakMap();
    try {
      if (definition.disabled || !this.isSelected()) this.rest('disabled');
      else if (definition.error) this.rest('error', definition.error);
      else if (!this.kept || !isSameClient(before?.client, definition.client))
        this.hubContext.run(() => this.start(definition));
    } catch (error) {
      this.rest('error', configError(`server "${this.name}": ${messageOf(error)}`));
    }
    this.concurrency.setLimit(definition.maxConcurrency ?? this.options.maxConcurrency);
    this.update();
  }

  reconnect(): void {
    const { kept, definition } = this;
    if (kept) return kept.tryNow();
    if (!definition || this.resting === 'disabled') throw configError(`The server "${this.name}" is disabled.`);
    this.apply(definition);
  }

  saveState(): ClientState | undefined {
    return this.latest?.saveState();
  }

  close(options?: CloseOptions): void {
    this.rest('disconnected', undefined, options);
    this.kept$.complete();
  }

  isSelected(): boolean {
    const { includeServers, excludeServers, serverFilter } = this.options;
    return passes(this.name, includeServers, excludeServers) && (!serverFilter || verdictOf(serverFilter(this.name)));
  }

  /** Its share of the catalogue, if any. `own` is a caller's list. The array stays the same until the share changes. */
  listed<K extends Kind>(kind: K, own?: Lists[K][]): HubLists[K][] | undefined {
    const list = this.kept?.list(kind);
    const source = list?.isPersonal ? own : list?.items;
    const items = source && this.view(kind, source).items;
    return this.kept?.isAvailable && items?.length ? items : undefined;
  }

  /** The tool or prompt in `source` that has this name of the hub's. Throws if it is withheld. */
  find<K extends Named>(kind: K, name: string, source: Lists[K][]): HubLists[K] | undefined {
    const { byOriginalName, withheld } = this.view(kind, source);
    const original = this.names[kind].originalName(name);
    if (original === undefined) return undefined;
    const changed = withheld?.get(original);
    if (changed) throw withheldError(changed);
    return byOriginalName.get(original);
  }

  permits(tool: HubTool): boolean {
    const { includeTools, excludeTools, toolFilter } = this.options;
    if (!toolPasses(tool, this.definition?.includeTools, this.definition?.excludeTools)) return false;
    if (!toolPasses(tool, includeTools, excludeTools)) return false;
    try {
      return !toolFilter || verdictOf(toolFilter(snapshot(tool)));
    } catch (error) {
      this.lastError = {
        kind: 'config',
        reason: 'bad-option',
        message: `toolFilter failed on ${tool.name}: ${messageOf(error)}`,
      };
      return false;
    }
  }

  /** Why a request cannot go to it. */
  unavailable(): McpError {
    const { lastError, state } = this.status;
    const hasFailed = this.kept !== undefined || (state === 'error' && !this.definition?.disabled);
    if (!hasFailed || !lastError) return unsent('closed', `The server "${this.name}" is disabled or was removed.`);
    const message = `The server "${this.name}" is not available. ${lastError.message}`;
    return amend(unsent(lastError.kind, message), { ...lastError, message, data: this.lastAuthData });
  }

  private view<K extends Kind>(kind: K, source: Lists[K][]): View<HubLists[K]> {
    const views = this.views[kind];
    // Whoever happens to need a view first must not be the one that `toolFilter` sees.
    if (!views.has(source)) this.hubContext.run(() => views.set(source, this.makeView(kind, source)));
    return views.get(source) as View<HubLists[K]>;
  }

  private makeView(kind: Kind, source: { name: string }[]): View<unknown> {
    const server = this.name;
    if (kind === 'resources') return { items: source.map((item) => ({ ...item, server })), byOriginalName: new Map() };
    // Excluded tools are named too, so that a filter changes no other tool's name.
    const names = this.names[kind].add(source);
    const renamed = source.map((item) => ({
      ...item,
      name: names.safeName(item.name),
      server,
      originalName: item.name,
    }));
    return kind === 'tools' ? this.viewOfTools(renamed as HubTool[]) : viewOf(renamed);
  }

  private viewOfTools(tools: HubTool[]): View<HubTool> {
    const permitted = tools.filter((tool) => this.permits(tool));
    const withheld = this.pins.unapproved(this.isPinned ? permitted : []);
    const offered = permitted.filter(({ originalName }) => !withheld.has(originalName));
    for (const { name } of offered) this.reported.delete(name);
    for (const tool of withheld.values()) this.reportOnce(tool);
    return { ...viewOf(offered), withheld };
  }

  private reportOnce(tool: WithheldTool): void {
    if (this.reported.get(tool.name) === tool.fingerprint) return;
    this.reported.set(tool.name, tool.fingerprint);
    // A saved state is read in the hub's constructor, before anyone can have subscribed.
    void Promise.resolve().then(() => this.kept?.client.getSession().reporter.report('withheld', whyWithheld(tool)));
  }

  /** Those of the hub's own list. A caller's list is not for all to see. */
  private withheldTools(): WithheldTool[] | undefined {
    const list = this.kept?.list('tools');
    const withheld = list?.items && !list.isPersonal ? this.view('tools', list.items).withheld : undefined;
    return withheld?.size ? [...withheld.values()] : undefined;
  }

  private start({ client: { server, options } }: Definition): void {
    this.hasOutgrownState ||= this.latest?.hasEverConnected === true;
    const hubOptions = this.hasOutgrownState ? { ...this.options, state: undefined } : this.options;
    const clientOptions = clientOptionsFor(this.name, hubOptions, options);
    const kept = new KeptClient(server, clientOptions, this.hubContext, (error) => {
      if (kept === this.kept) this.update(error);
    });
    this.latest = kept;
    this.replace(kept);
    // The old process may hold a port or a lock that the new one needs.
    kept.open(this.closed, this.options);
  }

  private rest(state: ServerStatus['state'], error?: McpError, closing?: CloseOptions): void {
    this.resting = state;
    this.note(error);
    this.replace(undefined, closing);
    this.stopped$.next();
  }

  private replace(kept: KeptClient | undefined, closing?: CloseOptions): void {
    const old = this.kept;
    this.kept$.next(kept);
    // Closing wakes the calls that wait, and they go by the status.
    if (!kept) this.update();
    if (old) this.closed = Promise.all([this.closed, old.close(closing)]).then(noop, noop);
  }

  private note(error: McpError | undefined): void {
    if (!error) return;
    this.lastError = {
      kind: error.kind,
      reason: error.reason,
      message: error.message,
      ...(error.advice && { advice: error.advice }),
    };
    this.lastAuthData = error.kind === 'auth' ? error.data : undefined;
  }

  private update(error?: McpError): void {
    this.note(error);
    const { kept, definition } = this;
    const toolCount = this.listed('tools')?.length ?? 0;
    const { transport, protocolVersion, awaitingLogin } = kept?.status ?? {};
    const warnings = definition?.warnings.length ? definition.warnings : undefined;
    const status = {
      state: this.state(),
      transport,
      protocolVersion,
      toolCount,
      withheldTools: this.withheldTools(),
      lastError: this.lastError,
      awaitingLogin,
      warnings,
    };
    const json = JSON.stringify(status);
    if (json !== JSON.stringify(this.status)) this.status = JSON.parse(json) as ServerStatus;
    this.changed();
  }

  private state(): ServerStatus['state'] {
    if (!this.kept) return this.resting;
    const { state } = this.kept.status;
    const { items, hasServedCaller, hasFailed } = this.kept.list('tools');
    if (state !== 'connected' || items || hasServedCaller) return state;
    return hasFailed ? 'error' : 'connecting';
  }
}

function viewOf<Item extends { originalName: string }>(items: Item[]): View<Item> {
  const byOriginalName = new Map(items.map((item) => [item.originalName, item]));
  return { items: [...byOriginalName.values()], byOriginalName };
}
