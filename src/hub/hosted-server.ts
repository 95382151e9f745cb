import { distinctUntilChanged, filter, map, merge, noop, switchMap, type Observable } from 'rxjs';
import type { Items } from '../client/live-list.js';
import type { ClientSource } from '../client/source.js';
import { configError, McpError, unsent } from '../protocol/errors.js';
import type { Resource } from '../protocol/types.js';
import type { Call } from '../session/call.js';
import type { ListKind } from '../session/eras/era.js';
import type { CloseOptions } from '../session/options.js';
import type { Owner } from '../session/owner.js';
import type { ClientState } from '../session/saved-state.js';
import { Broadcast } from '../support/broadcast.js';
import { parseFrozen } from '../support/json.js';
import { fieldsOf, IGNORE, isSameJson, messageOf, raise, remembered, snapshot } from '../support/objects.js';
import { serverPrefix, ToolNames } from '../support/tool-names.js';
import { ConcurrencyLimit } from './concurrency-limit.js';
import { isSameClient, type Definition } from './definition.js';
import { clientOptionsFor } from './options.js';
import { whyWithheld, withheldError, type Pins } from './pins.js';
import { passes, toolPasses, verdictOf } from './selection.js';
import { ServerClient } from './server-client.js';
import type { FromServer, HubOptions, HubPrompt, HubTool, ServerStatus, WithheldTool } from './types.js';

export interface HubItems {
  tools: HubTool;
  resources: FromServer<Resource>;
  prompts: HubPrompt;
}
/** The kinds that the hub renames. */
export type Named = 'tools' | 'prompts';

/** A server's list under the hub's names, without what is excluded or withheld. */
interface View<Item> {
  items: Item[];
  byOriginalName?: Map<string, Item>;
  /** By original name. */
  withheld?: Map<string, WithheldTool>;
}

export interface HubParts {
  options: HubOptions;
  owner: Owner;
  pins: Pins;
  changed(): void;
}

/** A server of the hub. It outlives its clients, so names and queued calls survive a change of its entry. */
export class HostedServer {
  readonly concurrency = new ConcurrencyLimit();
  readonly names: Record<Named, ToolNames>;
  /** Whether it offers only the tools that fit their pins. */
  readonly isPinned: boolean;
  /** Its client, unless it is disabled or its entry is faulty. */
  current: ServerClient | undefined;
  /** Settles once all its earlier clients have closed. */
  closed: Promise<unknown> = Promise.resolve();
  /** Frozen, and replaced when it changes. */
  status: ServerStatus = Object.freeze({ state: 'disconnected', toolCount: 0 });
  definition: Definition | undefined;

  readonly #changes = new Broadcast(null);
  /** By the list that each was made from. */
  #views = new WeakMap<object, View<unknown>>();
  /** By name, the fingerprint that each withheld tool was last reported with. */
  readonly #reported = new Map<string, string>();
  /** Its last client, also once that is closed. */
  #latest: ServerClient | undefined;
  /** Replaced clients whose calls are still running. */
  readonly #draining = new Set<ServerClient>();
  /** One of its clients has connected, and so learned more than the saved state knows. */
  #hasOutgrownState = false;
  #lastError: McpError | undefined;
  #resting: ServerStatus['state'] = 'disconnected';

  constructor(
    readonly name: string,
    private readonly hub: HubParts,
  ) {
    const prefix = serverPrefix(name);
    this.isPinned = hub.pins.cover(name);
    this.names = { tools: new ToolNames(prefix), prompts: new ToolNames(prefix) };
  }

  /** Its client: now, then after each change. It completes when the server is removed. */
  get current$(): Observable<ServerClient | undefined> {
    return this.#changes.latest$.pipe(
      map(() => this.current),
      distinctUntilChanged(),
    );
  }

  /** Starts, stops or restarts the server only if the new definition calls for it. */
  apply(definition: Definition): void {
    const before = this.definition;
    this.definition = definition;
    const filters = (each?: Definition) => [each?.includeTools, each?.excludeTools];
    if (!isSameJson(filters(before), filters(definition))) this.#views = new WeakMap();
    try {
      if (definition.disabled || !this.isSelected()) this.#stop('disabled');
      else if (definition.error) this.#stop('error', definition.error);
      else if (!this.current || !isSameClient(before?.client, definition.client))
        this.hub.owner.context.run(() => this.#start(definition));
    } catch (error) {
      this.#stop('error', configError(`server "${this.name}": ${messageOf(error)}`));
    }
    this.concurrency.setLimit(definition.maxConcurrency ?? this.hub.options.maxConcurrency);
    this.#update();
  }

  reconnect(): void {
    const { current, definition } = this;
    if (current) current.tryNow().subscribe();
    else if (definition && this.#resting !== 'disabled') this.apply(definition);
    else throw configError(`The server "${this.name}" is disabled.`);
  }

  saveState(): ClientState | undefined {
    return this.#latest?.client.saveState();
  }

  close(options?: CloseOptions): void {
    this.#stop('disconnected', undefined, options);
    this.#changes.complete();
  }

  isSelected(): boolean {
    const { includeServers, excludeServers, serverFilter } = this.hub.options;
    return passes(this.name, includeServers, excludeServers) && (!serverFilter || verdictOf(serverFilter(this.name)));
  }

  require(): ServerClient {
    return this.current ?? raise(this.unavailable());
  }

  /** Hands a call of the hub's over to the client, which it can be sent on from then on. */
  handOver(call: Call): ClientSource {
    if (call.caller.tally) call.caller.tally.subject.server = this.name;
    const { source } = this.require();
    source.owner.admit(call);
    return source;
  }

  /** A wait before the call leaves. It counts as a use of the server, and fails if that is disabled or removed. */
  await<T>({ caller }: Call, step$: Observable<T>): Promise<T> {
    const using$ = this.current$.pipe(switchMap((current) => (current ?? this.require()).source.owner.use$));
    return caller.wait(merge(using$, step$));
  }

  /** The client's own fetch waits for the notification stream, which over HTTP would cost the call a round trip. */
  awaitFirstList(kind: ListKind, call: Call): Promise<unknown> {
    const client = this.require();
    if (client.source.port.known.transports[0]?.kind === 'http') client.list(kind).load().subscribe(IGNORE);
    client.wake();
    const isOver = () => this.current !== client || !client.isPending(kind);
    return call.caller.wait(this.#changes.latest$.pipe(filter(isOver)));
  }

  /** Its share of the catalogue. `own` is a caller's list. The array stays the same until the share changes. */
  share<Kind extends ListKind>(kind: Kind, own?: readonly Items[Kind][]): HubItems[Kind][] {
    const listed = own ?? this.current?.itemsOf(kind);
    const items = listed ? this.#view(kind, listed).items : [];
    return own || this.current?.isUp ? items : [];
  }

  /** The tool or prompt in `listed` that has this name of the hub's. Throws if it is withheld. */
  find<Kind extends Named>(kind: Kind, name: string, listed: readonly Items[Kind][]): HubItems[Kind] | undefined {
    const { byOriginalName, withheld } = this.#view(kind, listed);
    const original = this.names[kind].originalName(name) as string;
    const changed = withheld?.get(original);
    return changed ? raise(withheldError(changed)) : byOriginalName?.get(original);
  }

  permits(tool: HubTool): boolean {
    const { includeTools, excludeTools, toolFilter } = this.hub.options;
    if (!toolPasses(tool, this.definition?.includeTools, this.definition?.excludeTools)) return false;
    if (!toolPasses(tool, includeTools, excludeTools)) return false;
    try {
      return !toolFilter || verdictOf(toolFilter(snapshot(tool)));
    } catch (error) {
      this.#lastError = configError(`toolFilter failed on ${tool.name}: ${messageOf(error)}`);
      return false;
    }
  }

  /** Why a request cannot go to it. */
  unavailable(): McpError {
    const error = this.#lastError;
    const hasFailed = this.current !== undefined || (this.#resting === 'error' && !this.definition?.disabled);
    if (!hasFailed || !error) return unsent('closed', `The server "${this.name}" is disabled or was removed.`);
    const { kind, reason, advice, message, data } = error;
    // The data of an `auth` error tell a caller whether a login would help.
    const details = {
      reason,
      advice,
      data: kind === 'auth' ? snapshot(data) : undefined,
      delivery: 'not-sent',
    } as const;
    return new McpError(kind, `The server "${this.name}" is not available. ${message}`, details);
  }

  #view<Kind extends ListKind>(kind: Kind, listed: readonly Items[Kind][]): View<HubItems[Kind]> {
    // Whoever happens to need a view first must not be the one that `toolFilter` sees.
    const make = () => this.hub.owner.context.run(() => this.#makeView(kind, listed));
    return remembered(this.#views, listed, make) as View<HubItems[Kind]>;
  }

  #makeView(kind: ListKind, listed: readonly { name: string }[]): View<unknown> {
    const server = this.name;
    if (kind === 'resources') return { items: listed.map((item) => ({ ...item, server })) };
    // Excluded tools are named too, so that a filter changes no other tool's name.
    const names = this.names[kind].add(listed);
    const renamed = listed.map((item) => ({
      ...item,
      name: names.safeName(item.name),
      server,
      originalName: item.name,
    }));
    if (kind === 'prompts') return viewOf(renamed);

    const permitted = (renamed as HubTool[]).filter((tool) => this.permits(tool));
    const withheld = this.hub.pins.unapproved(this.isPinned ? permitted : []);
    const offered = permitted.filter(({ originalName }) => !withheld.has(originalName));
    for (const { name } of offered) this.#reported.delete(name);
    for (const tool of withheld.values()) this.#reportOnce(tool);
    return { ...viewOf(offered), withheld };
  }

  #reportOnce(tool: WithheldTool): void {
    if (this.#reported.get(tool.name) === tool.fingerprint) return;
    this.#reported.set(tool.name, tool.fingerprint);
    // A saved state is read in the hub's constructor, before anyone can have subscribed.
    void Promise.resolve().then(() => this.current?.source.port.reporter.report('withheld', whyWithheld(tool)));
  }

  #start({ client: { server, options: own, registered } }: Definition): void {
    const old = this.current;
    const { options } = this.hub;
    this.#hasOutgrownState ||= this.#latest?.hasEverConnected === true;
    const state = this.#hasOutgrownState ? undefined : options.state;
    const entry = { server, options: clientOptionsFor(this.name, { ...options, state }, own) };
    const { auth } = entry.options;
    if (registered) entry.options.auth = auth?.asClient?.(String(fieldsOf(server).url), registered) ?? auth;
    // The old process may hold a port or a lock that the new one needs. But new calls do not wait for its last ones.
    const isBusy = old?.source.owner.hasCalls;
    const after = isBusy ? Promise.resolve() : Promise.resolve().then(() => this.closed);
    const client = new ServerClient(entry, { name: this.name, after }, (error) => {
      if (client === this.current) this.#update(error);
    });
    this.#latest = client;
    this.current = client;
    if (old) this.#retire(old, isBusy ? { drain: Infinity } : undefined);
    client.open(options);
  }

  #stop(state: ServerStatus['state'], error?: McpError, options?: CloseOptions): void {
    const old = this.current;
    this.#resting = state;
    this.current = undefined;
    this.#update(error);
    for (const client of [...this.#draining, ...(old ? [old] : [])]) this.#retire(client, options);
  }

  #retire(client: ServerClient, options?: CloseOptions): void {
    this.#draining.add(client);
    const closed = client.close(options).finally(() => this.#draining.delete(client));
    this.closed = Promise.allSettled([this.closed, closed]).then(noop);
  }

  #update(error?: McpError): void {
    this.#lastError = error ?? this.#lastError;
    const { current, definition } = this;
    const toolCount = this.share('tools').length;
    const { transport, protocolVersion, awaitingLogin } = current?.source.port.status ?? {};
    // A caller's own list is not for all to see.
    const listed = current?.itemsOf('tools');
    const withheld = listed && this.#view('tools', listed).withheld;
    const { kind, reason, message, advice } = this.#lastError ?? {};
    const status = {
      state: this.#state(),
      transport,
      protocolVersion,
      toolCount,
      withheldTools: withheld?.size ? [...withheld.values()] : undefined,
      lastError: kind && { kind, reason, message, advice },
      failing: current?.isFailing || undefined,
      awaitingLogin,
      warnings: definition?.warnings.length ? definition.warnings : undefined,
    };
    const json = JSON.stringify(status);
    if (json !== JSON.stringify(this.status)) this.status = parseFrozen(json);
    this.#changes.next(null);
    this.hub.changed();
  }

  #state(): ServerStatus['state'] {
    const { current } = this;
    if (!current) return this.#resting;
    const { state } = current.source.port.status;
    if (state !== 'connected') return state;
    if (current.itemsOf('tools') ?? current.hasServedCaller) return state;
    return current.list('tools').fault ? 'error' : 'connecting';
  }
}

function viewOf<Item extends { originalName: string }>(items: Item[]): View<Item> {
  const byOriginalName = new Map(items.map((item) => [item.originalName, item]));
  return { items: [...byOriginalName.values()], byOriginalName };
}
