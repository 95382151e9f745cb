import { distinctUntilChanged, map, merge, switchMap, type Observable, type Subject } from 'rxjs';
import type { ClientSource } from '../client/source.js';
import { configError, McpError, refusal, unsent } from '../protocol/errors.js';
import type { Call } from '../session/call.js';
import type { CloseOptions } from '../session/options.js';
import type { Owner } from '../session/owner.js';
import { Broadcast } from '../support/broadcast.js';
import { parseFrozen } from '../support/json.js';
import { messageOf, raise, snapshot } from '../support/objects.js';
import { ConcurrencyLimit } from './concurrency-limit.js';
import { isSameClient, type Definition } from './definition.js';
import { Offer } from './offer.js';
import { clientOptionsFor } from './options.js';
import type { Pins } from './pins.js';
import { passes, verdictOf } from './selection.js';
import { ServerClient } from './server-client.js';
import type { HubOptions, ServerStatus } from './types.js';

/** What the servers of a hub share. */
export interface Shared {
  options: HubOptions;
  owner: Owner;
  pins: Pins;
  /** The clients that are not closed yet, of servers that were restarted, stopped or removed. */
  retiring: Set<ServerClient>;
  /** Emits each new client, before it connects. */
  started$: Subject<ServerClient>;
  changed(): void;
}

/** A server of the hub. It outlives its clients, so names and queued calls survive a change of its entry. */
export class HostedServer {
  readonly concurrency = new ConcurrencyLimit();
  readonly offer: Offer;
  /** Emits after each change, and completes when the server is removed. */
  readonly changes = new Broadcast(null);
  /** Its client, unless it is disabled or its entry is faulty. */
  current: ServerClient | undefined;
  /** Its last client, also once that is closed. */
  latest: ServerClient | undefined;
  /** Frozen, and replaced when it changes. */
  status: ServerStatus = Object.freeze({ state: 'disconnected', toolCount: 0 });

  /** One of its clients has connected, and so learned more than the saved state knows. */
  #hasOutgrownState = false;
  #lastError: McpError | undefined;

  /** It does nothing until the first `apply`. */
  constructor(
    readonly name: string,
    public definition: Definition,
    private readonly hub: Shared,
  ) {
    // A saved state is read in the hub's constructor, before anyone can have subscribed.
    const report = (why: string) =>
      void Promise.resolve().then(() => this.current?.source.port.reporter.report('withheld', why));
    this.offer = new Offer(
      name,
      hub.options,
      hub.pins,
      hub.owner.context,
      (error) => (this.#lastError = error),
      report,
    );
  }

  /** Its client: now, then after each change. */
  get current$(): Observable<ServerClient | undefined> {
    return this.changes.latest$.pipe(
      map(() => this.current),
      distinctUntilChanged(),
    );
  }

  /** Starts, stops or restarts the server only if the new definition calls for it. */
  apply(definition: Definition): void {
    const { client, disabled, error, reason = 'bad-option', advice, maxConcurrency } = definition;
    const keepsClient = this.current && isSameClient(this.definition.client, client);
    this.definition = definition;
    this.offer.setFilters(definition);
    try {
      if (disabled || !this.#isSelected()) this.#stop('disabled');
      else if (error) this.#stop('error', refusal(reason, error, advice));
      else if (!keepsClient) this.hub.owner.context.run(() => this.#start());
    } catch (fault) {
      this.#stop('error', configError(`server "${this.name}": ${messageOf(fault)}`));
    }
    this.concurrency.setLimit(maxConcurrency ?? this.hub.options.maxConcurrency);
    this.#update();
  }

  setDisabled(disabled: boolean): void {
    if (!disabled && !this.#isSelected()) throw configError(`The hub's options exclude the server "${this.name}".`);
    this.apply({ ...this.definition, disabled });
  }

  reconnect(): void {
    if (this.current) this.current.tryNow().subscribe();
    else if (this.status.state !== 'disabled') this.apply(this.definition);
    else throw configError(`The server "${this.name}" is disabled.`);
  }

  close(options?: CloseOptions): void {
    this.#stop('disconnected', undefined, options);
    this.changes.complete();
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
    const using$ = this.current$.pipe(switchMap(() => this.require().source.owner.use$));
    return caller.wait(merge(using$, step$));
  }

  /** Why a request cannot go to it. */
  unavailable(): McpError {
    const error = this.current || this.status.state === 'error' ? this.#lastError : undefined;
    if (!error) return unsent('closed', `The server "${this.name}" is disabled or was removed.`);
    const { kind, reason, advice } = error;
    const message = `The server "${this.name}" is not available. ${error.message}`;
    // The data of an `auth` error tell a caller whether a login would help.
    const data = kind === 'auth' ? snapshot(error.data) : undefined;
    return new McpError(kind, message, { reason, advice, data, delivery: 'not-sent' });
  }

  #isSelected(): boolean {
    const { includeServers, excludeServers, serverFilter } = this.hub.options;
    return passes(this.name, includeServers, excludeServers) && (!serverFilter || verdictOf(serverFilter(this.name)));
  }

  #start(): void {
    const { name, hub, current: old } = this;
    const { client: entry } = this.definition;
    this.#hasOutgrownState ||= this.latest?.source.server !== undefined;
    const state = this.#hasOutgrownState ? undefined : hub.options.state;
    const options = clientOptionsFor(name, { ...hub.options, state }, entry);
    // An earlier process may hold a port or a lock that the new one needs. But new calls do not wait for its last ones.
    // Who has calls is asked a tick later, since a client that is being closed may still be failing them.
    const earlier = this.#clients();
    const gone = ({ source, closed }: ServerClient) => (source.owner.hasCalls ? undefined : closed);
    const after = Promise.resolve().then(() => Promise.all(earlier.map(gone)));
    const client = new ServerClient(entry.server, options, after, this.offer, (error) => {
      if (client === this.current) this.#update(error);
    });
    this.latest = client;
    this.current = client;
    hub.started$.next(client);
    if (old) this.#retire(old, old.source.owner.hasCalls ? { drain: Infinity } : {});
    client.open(hub.options);
  }

  #stop(state: ServerStatus['state'], error?: McpError, options?: CloseOptions): void {
    const clients = this.#clients();
    // A subscriber may start the server again during the update, and the new client must find this one.
    if (this.current) this.hub.retiring.add(this.current);
    this.current = undefined;
    this.#update(error, state);
    for (const client of clients) this.#retire(client, options);
  }

  /** Those that are not closed yet. The clients of a removed server of this name count too. */
  #clients(): ServerClient[] {
    return [...this.hub.retiring].filter(({ offer }) => offer.server === this.name).concat(this.current ?? []);
  }

  #retire(client: ServerClient, options?: CloseOptions): void {
    this.hub.retiring.add(client);
    void client.close(options).then(() => this.hub.retiring.delete(client));
  }

  /** `state` holds while it has no client. */
  #update(error?: McpError, state = this.status.state): void {
    this.#lastError = error ?? this.#lastError;
    const { warnings } = this.definition;
    // A caller's own list is not for all to see.
    const tools = this.current?.list('tools');
    const withheld = tools?.items && this.offer.view('tools', tools.items).withheld;
    const { kind, reason, message, advice } = this.#lastError ?? {};
    const json = JSON.stringify({
      state,
      ...this.current?.status,
      toolCount: tools?.share().length ?? 0,
      withheldTools: withheld?.size ? [...withheld.values()] : undefined,
      lastError: kind && { kind, reason, message, advice },
      warnings: warnings.length > 0 ? warnings : undefined,
    });
    if (json !== JSON.stringify(this.status)) this.status = parseFrozen(json);
    this.changes.next(null);
    this.hub.changed();
  }
}
