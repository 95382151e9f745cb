import { defer, EMPTY, map, merge, mergeMap, Subject, switchMap, type Observable } from 'rxjs';
import type { McpAsyncClient } from '../client/async-client.js';
import { McpError } from '../protocol/errors.js';
import { Broadcast } from '../support/broadcast.js';
import { excerpt, isObject } from '../support/objects.js';
import { prefixOf, serverPrefix } from '../support/tool-names.js';
import { define } from './definition.js';
import { Member } from './member.js';
import type { FromServer, HubConfig, HubOptions, HubServer } from './types.js';

/** The servers of a hub, and their coming and going. */
export class Roster {
  /** In the order of the config. */
  members: Member[] = [];
  isClosed = false;
  /** Emits once, when the hub is closed. */
  readonly closing$ = new Subject<void>();

  private readonly byPrefix = new Map<string, Member>();
  private readonly changes = new Broadcast<null>(null);
  private readonly added$ = new Subject<Member>();
  private readonly leaving = new Map<string, Promise<unknown>>();
  private batches = 0;

  constructor(private readonly options: HubOptions) {}

  /** The server that a name of the hub's belongs to. */
  ownerOf(name: string): Member | undefined {
    return this.byPrefix.get(prefixOf(name));
  }

  find(server: string): Member | undefined {
    const member = typeof server === 'string' ? this.ownerOf(serverPrefix(server)) : undefined;
    return member?.name === server ? member : undefined;
  }

  get(server: string): Member {
    this.assertOpen();
    const member = this.find(server);
    if (!member) throw refusal(`The hub has no server "${excerpt(String(server), 80)}".`);
    return member;
  }

  apply(config: HubConfig): void {
    this.assertOpen();
    if (!isObject(config?.mcpServers)) {
      throw refusal('A hub needs { mcpServers }, or what parseConfig or an awaited loadConfig returns.');
    }
    const entries = Object.entries(config.mcpServers).filter(([, server]) => server !== undefined);
    const places = new Map(entries.map(([name], index) => [name, index]));
    const warnings = config.problems?.filter(({ level }) => level === 'warning') ?? [];
    this.batch(() => {
      for (const member of this.members) if (!places.has(member.name)) this.remove(member);
      for (const [name, server] of entries) {
        // A caller whose request fails on the way may close the hub.
        if (this.isClosed) return;
        this.put(
          name,
          server,
          warnings.filter((each) => each.server === name).map(({ message }) => message),
        );
      }
      const placeOf = ({ name }: Member) => places.get(name) ?? places.size;
      this.members = this.members.toSorted((one, other) => placeOf(one) - placeOf(other));
    });
  }

  add(name: string, server: HubServer): void {
    this.assertOpen();
    if (typeof name !== 'string') throw refusal('The name of a server must be a string.');
    if (this.find(name)) throw refusal(`The hub has a server "${name}" already. Remove it first, or use applyConfig.`);
    this.batch(() => this.put(name, server, []));
  }

  remove(member: Member): void {
    this.batch(() => {
      this.members = this.members.filter((each) => each !== member);
      this.byPrefix.delete(prefixOf(serverPrefix(member.name)));
      member.close();
      const { name, closed } = member;
      this.leaving.set(name, closed);
      void closed.then(() => this.leaving.get(name) === closed && this.leaving.delete(name));
    });
  }

  setDisabled(server: string, disabled: boolean): void {
    const member = this.get(server);
    if (!disabled && !member.isSelected()) throw refusal(`The hub's options exclude the server "${server}".`);
    if (member.definition) member.apply({ ...member.definition, disabled });
  }

  /** Resolves once every server, present or removed, has been shut down. */
  close(): Promise<unknown> {
    if (!this.isClosed) {
      this.isClosed = true;
      this.closing$.next();
      this.batch(() => this.members.forEach((member) => member.close()));
      this.added$.complete();
      this.changes.complete();
    }
    return Promise.all([...this.members.map(({ closed }) => closed), ...this.leaving.values()]);
  }

  /** What `read` gives now, and after any change to any server. Completes when the hub is closed. */
  watch<Value>(read: () => Value): Observable<Value> {
    return this.changes.latest$.pipe(map(read));
  }

  /** One stream of every client, present or to come, with each value tagged by its server. */
  merge<Value extends object>(streamOf: (client: McpAsyncClient) => Observable<Value>): Observable<FromServer<Value>> {
    return defer(() => merge(this.added$, this.members)).pipe(
      mergeMap(({ name, connection$ }) =>
        connection$.pipe(
          switchMap((connection) => (connection ? streamOf(connection.client) : EMPTY)),
          map((value) => ({ ...value, server: name })),
        ),
      ),
    );
  }

  assertOpen(): void {
    if (this.isClosed) throw closedHub();
  }

  private put(name: string, server: HubServer, warnings: string[]): Member {
    const member = this.find(name) ?? this.enrol(name);
    const definition = define(name, server);
    member.apply({ ...definition, warnings: [...warnings, ...definition.warnings] });
    return member;
  }

  private enrol(name: string): Member {
    const prefix = prefixOf(serverPrefix(name));
    const rival = this.byPrefix.get(prefix);
    if (rival)
      throw refusal(`The names of the servers "${name}" and "${rival.name}" have the same digest. Rename one.`);
    const member = new Member(name, this.options, () => this.batches === 0 && this.changes.next(null));
    member.closed = this.leaving.get(name) ?? member.closed;
    this.byPrefix.set(prefix, member);
    this.members = [...this.members, member];
    this.added$.next(member);
    return member;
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

export function refusal(message: string): McpError {
  return new McpError('config', message, { delivery: 'not-sent' });
}

export function closedHub(): McpError {
  return new McpError('closed', 'The hub is closed.', { delivery: 'not-sent' });
}
