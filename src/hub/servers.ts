import {
  defer,
  distinctUntilChanged,
  EMPTY,
  map,
  merge,
  mergeMap,
  ReplaySubject,
  Subject,
  type Observable,
} from 'rxjs';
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
import { excerpt, hasSameItems, mapValues, raise, remembered, snapshot } from '../support/objects.js';
import { prefixOf, serverPrefix } from '../support/tool-names.js';
import { checkConfig, checkEntry } from './check-config.js';
import { define } from './definition.js';
import { HostedServer, type HubParts, type Named } from './hosted-server.js';
import { Pins } from './pins.js';
import type { FromServer, HubConfig, HubOptions, HubServer, HubStatus, ServerStatus } from './types.js';

/** The servers of a hub, and their coming and going. */
export class Servers {
  /** In the order of the config. */
  all: HostedServer[] = [];
  readonly owner = new Owner('hub');
  /** Emits when the hub begins to close, also to those who come later. */
  readonly closing$ = new ReplaySubject<void>(1);

  private readonly byPrefix = new Map<string, HostedServer>();
  private readonly changes = new Broadcast(null);
  private readonly added$ = new Subject<HostedServer>();
  private readonly leaving = new Map<string, Promise<unknown>>();
  private readonly parts: HubParts;
  private lastStatus = { statuses: [] as ServerStatus[], byName: Object.freeze({}) as HubStatus };
  private batches = 0;
  private isClosed = false;

  constructor(readonly options: HubOptions) {
    const changed = () => this.batches === 0 && this.changes.next(null);
    this.parts = { options, owner: this.owner, pins: new Pins(options.pinnedTools), changed };
  }

  get status(): HubStatus {
    const statuses = this.all.map(({ status }) => status);
    if (!hasSameItems(statuses, this.lastStatus.statuses)) {
      const byName = Object.freeze(Object.fromEntries(this.all.map(({ name, status }) => [name, status])));
      this.lastStatus = { statuses, byName };
    }
    return this.lastStatus.byName;
  }

  /** The server that a name of the hub's belongs to. */
  withPrefixOf(name: string): HostedServer | undefined {
    return this.byPrefix.get(prefixOf(name));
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
    const server = typeof name === 'string' ? this.withPrefixOf(serverPrefix(name)) : undefined;
    return server?.name === name ? server : undefined;
  }

  get(name: string): HostedServer {
    this.assertOpen();
    return this.find(name) ?? raise(refusal('unknown-server', `The hub has no server "${excerpt(String(name), 80)}".`));
  }

  apply(config: HubConfig): void {
    this.assertOpen();
    checkConfig(config);
    const entries = Object.entries(config.mcpServers).filter(([, entry]) => entry !== undefined);
    const places = new Map(entries.map(([name], index) => [name, index]));
    const warnings = config.problems?.filter(({ level }) => level === 'warning') ?? [];
    this.batch(() => {
      for (const server of this.all) if (!places.has(server.name)) this.remove(server);
      for (const [name, entry] of entries) {
        // A caller whose request fails on the way may close the hub.
        if (this.isClosed) return;
        this.put(
          name,
          entry,
          warnings.filter((each) => each.server === name).map(({ message }) => message),
        );
      }
      const placeOf = ({ name }: HostedServer) => places.get(name) ?? places.size;
      this.all = this.all.toSorted((one, other) => placeOf(one) - placeOf(other));
    });
  }

  add(name: string, entry: HubServer): void {
    this.assertOpen();
    if (typeof name !== 'string') throw configError('The name of a server must be a string.');
    if (this.find(name))
      throw configError(`The hub has a server "${name}" already. Remove it first, or use applyConfig.`);
    checkEntry(name, entry);
    this.batch(() => this.put(name, entry, []));
  }

  remove(server: HostedServer): void {
    this.batch(() => {
      this.all = this.all.filter((each) => each !== server);
      this.byPrefix.delete(prefixOf(serverPrefix(server.name)));
      server.close();
      const { name, closed } = server;
      this.leaving.set(name, closed);
      void closed.then(() => this.leaving.get(name) === closed && this.leaving.delete(name));
    });
  }

  setDisabled(name: string, disabled: boolean): void {
    const server = this.get(name);
    if (!disabled && !server.isSelected()) throw configError(`The hub's options exclude the server "${name}".`);
    if (server.definition) server.apply({ ...server.definition, disabled });
  }

  /** Resolves once every server, present or removed, has been shut down. */
  close(options?: CloseOptions): Promise<unknown> {
    if (!this.isClosed) {
      this.isClosed = true;
      this.closing$.next();
      this.batch(() => this.all.forEach((server) => server.close(options)));
      this.owner.close();
      this.added$.complete();
      this.changes.complete();
    }
    return Promise.all([...this.all.map(({ closed }) => closed), ...this.leaving.values()]);
  }

  /** The clients get the time that is left: for what was asked of them directly, and to cancel the rest. */
  async closeGracefully({ drain, keepSession }: CloseOptions): Promise<unknown> {
    if (drain === undefined || this.isClosed) return this.close({ keepSession });
    const due = performance.now() + drain;
    await this.owner.drain(drain);
    return this.close({ keepSession, drain: Math.max(0, Math.floor(due - performance.now())) });
  }

  /** What `read` gives now, and after any change to any server. Completes when the hub is closed. */
  watch<Value>(read: () => Value): Observable<Value> {
    return attending(this.owner.context, this.changes.latest$.pipe(map(read)));
  }

  /** Copies of the status of every server: now, then after each change. */
  liveStatus(): Observable<HubStatus> {
    const status$ = defer(() => {
      const copy = copier();
      return this.watch(() => this.status).pipe(
        distinctUntilChanged(),
        map((all) => mapValues(all, (status) => copy(status as ServerStatus))),
      );
    });
    return inSubscriberContext(status$);
  }

  /** One stream of every client, present or to come, with each value tagged by its server. */
  merge<Value extends object>(streamOf: (client: McpAsyncClient) => Observable<Value>): Observable<FromServer<Value>> {
    const merged$ = defer(() => {
      const subscriber = new AsyncContext();
      return merge(this.added$, this.all).pipe(
        mergeMap(({ name, current$ }) =>
          current$.pipe(
            // A client that is replaced has its say until its last calls have ended.
            mergeMap((current) => (current ? subscribedIn(subscriber, streamOf(current.client)) : EMPTY)),
            map((value) => ({ ...value, server: name })),
          ),
        ),
      );
    });
    return inSubscriberContext(merged$);
  }

  private assertOpen(): void {
    if (this.isClosed) throw unsent('closed', 'The hub is closed.');
  }

  private put(name: string, entry: HubServer, warnings: string[]): void {
    const server = this.find(name) ?? this.enrol(name);
    const definition = define(name, entry);
    server.apply({ ...definition, warnings: [...warnings, ...definition.warnings] });
  }

  private enrol(name: string): HostedServer {
    const prefix = prefixOf(serverPrefix(name));
    const rival = this.byPrefix.get(prefix);
    if (rival)
      throw configError(`The names of the servers "${name}" and "${rival.name}" have the same digest. Rename one.`);
    const server = new HostedServer(name, this.parts);
    server.closed = this.leaving.get(name) ?? server.closed;
    this.byPrefix.set(prefix, server);
    this.all = [...this.all, server];
    this.added$.next(server);
    return server;
  }

  /** Subscribers see the outcome of `work`, and no step on the way. */
  private batch(work: () => void): void {
    this.batches++;
    try {
      work();
    } finally {
      if (--this.batches === 0) this.changes.next(null);
    }
  }
}

export function unknown(kind: 'tools' | 'prompts', name: string): McpError {
  const what = kind === 'tools' ? 'tool' : 'prompt';
  return refusal(`unknown-${what}`, `The hub has no ${what} "${excerpt(name, 80)}": it is unknown, gone or excluded.`);
}

/** Copies for one subscriber. A value is copied once, so what has not changed costs nothing and keeps its identity. */
export function copier(): <Value extends object>(value: Value) => Value {
  const copies = new WeakMap<object, object>();
  return <Value extends object>(value: Value) => remembered(copies, value, () => snapshot(value)) as Value;
}
