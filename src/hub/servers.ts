import { defer, map, merge, mergeMap, ReplaySubject, Subject, type Observable } from 'rxjs';
import type { McpAsyncClient } from '../client/async-client.js';
import { NAMED_REQUEST } from '../client/rules.js';
import { AsyncContext } from '../platform/async-context.js';
import { attending } from '../platform/invocations.js';
import { inSubscriberContext, subscribedIn } from '../platform/streams.js';
import { checkValue } from '../protocol/check-options.js';
import { configError, refusal, unsent, type McpError } from '../protocol/errors.js';
import type { Call } from '../session/call.js';
import type { CloseOptions } from '../session/options.js';
import { Owner } from '../session/owner.js';
import { Broadcast } from '../support/broadcast.js';
import { excerpt, hasSameItems, raise } from '../support/objects.js';
import { prefixOf, serverPrefix } from '../support/tool-names.js';
import { checkConfig, checkEntry } from './check-config.js';
import { define } from './definition.js';
import { HostedServer, type Shared } from './hosted-server.js';
import type { Named } from './offer.js';
import { Pins } from './pins.js';
import type { ServerClient } from './server-client.js';
import type { FromServer, HubConfig, HubOptions, HubServer, HubStatus, ServerStatus } from './types.js';

/** The servers of a hub, and their coming and going. */
export class Servers implements Shared {
  readonly owner = new Owner('hub');
  readonly pins: Pins;
  readonly started$ = new Subject<ServerClient>();
  readonly retiring = new Set<ServerClient>();
  /** Emits when the hub begins to close, also to those who come later. */
  readonly closing$ = new ReplaySubject<void>(1);

  /** In the order of the config. */
  readonly #byPrefix = new Map<string, HostedServer>();
  readonly #changes = new Broadcast(null);
  #statuses: ServerStatus[] = [];
  #status: HubStatus = Object.freeze({});
  #batches = 0;
  #isClosed = false;

  constructor(readonly options: HubOptions) {
    this.pins = new Pins(options.pinnedTools);
  }

  get all(): HostedServer[] {
    return [...this.#byPrefix.values()];
  }

  /** Emits now, and after any change to any server. Completes when the hub is closed. */
  get changes$(): Observable<unknown> {
    return attending(this.owner.context, this.#changes.latest$);
  }

  get status(): HubStatus {
    const { all } = this;
    const statuses = all.map(({ status }) => status);
    if (!hasSameItems(statuses, this.#statuses))
      this.#status = Object.freeze(Object.fromEntries(all.map(({ name, status }) => [name, status])));
    this.#statuses = statuses;
    return this.#status;
  }

  /** The server that a name of the hub's belongs to. */
  withPrefixOf(name: string): HostedServer | undefined {
    return this.#byPrefix.get(prefixOf(name));
  }

  /** The same for a call. Throws if there is none. */
  serverFor(kind: Named, { params, caller }: Call): HostedServer {
    checkValue('request', params, NAMED_REQUEST);
    const name = String(params?.name);
    const server = this.withPrefixOf(name) ?? raise(unknown(kind, name));
    if (caller.tally) caller.tally.subject.server = server.name;
    return server;
  }

  find(name: string): HostedServer | undefined {
    const server = this.#byPrefix.get(keyOf(String(name)));
    return server?.name === name ? server : undefined;
  }

  get(name: string): HostedServer {
    this.#assertOpen();
    return this.find(name) ?? raise(refusal('unknown-server', `The hub has no server "${excerpt(String(name), 80)}".`));
  }

  apply(config: HubConfig): void {
    this.#assertOpen();
    checkConfig(config);
    const entries = new Map(Object.entries(config.mcpServers).filter(([, entry]) => entry !== undefined));
    const warnings = config.problems?.filter(({ level }) => level === 'warning') ?? [];
    const warningsOf = (name: string) => warnings.filter(({ server }) => server === name).map(({ message }) => message);
    this.#batch(() => {
      for (const server of this.all) if (!entries.has(server.name)) this.remove(server);
      // A caller whose request fails on the way may close the hub.
      for (const [name, entry] of entries) if (!this.#isClosed) this.#put(name, entry, warningsOf(name));
    });
  }

  add(name: string, entry: HubServer): void {
    this.#assertOpen();
    if (typeof name !== 'string') throw configError('The name of a server must be a string.');
    if (this.find(name))
      throw configError(`The hub has a server "${name}" already. Remove it first, or use applyConfig.`);
    checkEntry(name, entry);
    this.#batch(() => this.#put(name, entry));
  }

  remove(server: HostedServer): void {
    this.#byPrefix.delete(keyOf(server.name));
    this.#batch(() => server.close());
  }

  /** Resolves once every server, present or removed, has been shut down. */
  async close({ drain, keepSession }: CloseOptions = {}): Promise<unknown> {
    let left: number | undefined;
    if (drain !== undefined && !this.#isClosed) {
      const due = performance.now() + drain;
      await this.owner.drain(drain);
      // The clients get the time that is left: for what was asked of them directly, and to cancel the rest.
      left = Math.max(0, Math.floor(due - performance.now()));
    }
    if (!this.#isClosed) {
      this.#isClosed = true;
      this.closing$.next();
      this.#batch(() => this.all.forEach((server) => server.close({ keepSession, drain: left })));
      this.owner.close();
      this.started$.complete();
      this.#changes.complete();
    }
    return Promise.all([...this.retiring].map(({ closed }) => closed));
  }

  /** One stream of every client, present or to come, with each value tagged by its server. */
  merge<Value extends object>(streamOf: (client: McpAsyncClient) => Observable<Value>): Observable<FromServer<Value>> {
    const merged$ = defer(() => {
      const subscriber = new AsyncContext();
      // A client that is replaced has its say until its last calls have ended.
      return merge(
        this.started$,
        this.all.flatMap(({ current }) => current ?? []),
      ).pipe(
        mergeMap(({ client, offer: { server } }) =>
          subscribedIn(subscriber, streamOf(client)).pipe(map((value) => ({ ...value, server }))),
        ),
      );
    });
    return inSubscriberContext(merged$);
  }

  changed(): void {
    if (this.#batches === 0) this.#changes.next(null);
  }

  #assertOpen(): void {
    if (this.#isClosed) throw unsent('closed', 'The hub is closed.');
  }

  /** The server takes the last place. */
  #put(name: string, entry: HubServer, warnings?: string[]): void {
    const key = keyOf(name);
    const definition = define(name, entry, warnings);
    const server = this.#byPrefix.get(key) ?? new HostedServer(name, definition, this);
    if (server.name !== name)
      throw configError(`The names of the servers "${name}" and "${server.name}" have the same digest. Rename one.`);
    this.#byPrefix.delete(key);
    this.#byPrefix.set(key, server);
    server.apply(definition);
  }

  /** Subscribers see the outcome of `work`, and no step on the way. */
  #batch(work: () => void): void {
    this.#batches++;
    try {
      work();
    } finally {
      this.#batches--;
      this.changed();
    }
  }
}

function keyOf(server: string): string {
  return prefixOf(serverPrefix(server));
}

export function unknown(kind: Named, name: string): McpError {
  const what = kind === 'tools' ? 'tool' : 'prompt';
  return refusal(`unknown-${what}`, `The hub has no ${what} "${excerpt(name, 80)}": it is unknown, gone or excluded.`);
}
