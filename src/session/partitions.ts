import { noop } from 'rxjs';
import { HAS_ASYNC_CONTEXT } from '../platform/async-context.js';
import { closedError, isDenied } from '../protocol/errors.js';
import { filterFields, raise } from '../support/objects.js';
import { credentialsIn } from '../transport/http/headers.js';
import type { CredentialSource } from '../transport/transport.js';
import type { Call } from './call.js';
import { DISCONNECTED } from './connection/connections.js';
import { NAMED, Partition, type PartitionSetup } from './partition.js';
import type { User } from './parts.js';
import { timeoutOf } from './send.js';
import { userOf } from './settings.js';
import type { McpStatus } from './status.js';

/** Beyond this many, the connections of the users who have been idle longest are closed. */
const MOST_USERS = 1000;
const HIDDEN_USERS =
  "the server refuses requests in nobody's name, and a custom fetch hides whose each call is, so every call gets a " +
  'connection of its own. Give the client the option `user`';

type Work<Result> = (call: Call, partition: Partition) => Promise<Result>;

/** Keeps a session's users apart: it gives each call the partition of its authorization context. */
export class Partitions {
  /** For what belongs to no caller, and for all calls that have the same credentials as that. */
  readonly nobody: Partition;
  readonly #asksFunctions: boolean;
  readonly #setup: PartitionSetup;
  readonly #source: CredentialSource | undefined;
  /** One process serves all users. */
  readonly #isLocal: boolean;
  #users: Users | undefined;
  #needsConnectionPerCall = false;

  /** `show` gets the status that stands for the whole session, after each change. */
  constructor(setup: Omit<PartitionSetup, 'changed'>, show: (status: McpStatus) => void) {
    const [transport] = setup.known.transports;
    this.#source = transport?.credentialSource?.(setup.transportContext);
    this.#isLocal = transport?.kind === 'stdio';
    const { followsCaller, mayHide } = this.#source ?? {};
    this.#setup = { mayHide, changed: (partition) => show(this.#statusAfter(partition)), ...setup };
    this.#asksFunctions = !this.#isLocal && Boolean(followsCaller || mayHide || setup.parts.settings.user);
    this.nobody = new Partition(this.#setup);
    if (!this.#asksFunctions) this.nobody.keys = [''];
  }

  /** Whether callers may differ in their credentials, even without `headers` of their own. */
  get followsCaller(): boolean {
    return this.#asksFunctions || this.nobody.mayHideUsers;
  }

  get all(): Partition[] {
    return [this.nobody, ...(this.#users?.all ?? [])];
  }

  /** Whether that is plain without asking any function. */
  isNobodys({ options }: Call): boolean {
    return this.#isLocal || (!this.#asksFunctions && !options.headers);
  }

  /** Does `work` in the partition of the call's user, which stays open until the call ends. */
  use<Result>(call: Call, work: Work<Result>): Promise<Result> {
    return this.isNobodys(call) ? work(call, this.nobody) : this.#useOwn({ ...call }, work);
  }

  async #useOwn<Result>(call: Call, work: Work<Result>): Promise<Result> {
    const { nobody } = this;
    const { reporter } = nobody.parts;
    const partition = await call.caller
      .within(timeoutOf(call, nobody), () => this.#find(call))
      .catch((error: unknown) => raise(reporter.explain(error, call)));
    if (partition !== nobody) return work(call, partition);
    if (!nobody.mayHideUsers || !HAS_ASYNC_CONTEXT || this.#setup.transportContext.auth) return work(call, nobody);

    try {
      if (!this.#needsConnectionPerCall) return await work(call, nobody);
    } catch (error) {
      if (!nobody.cause || !isDenied(nobody.cause) || call.caller.delivery !== 'not-sent') throw error;
    }
    const result = await work(call, this.#open(call));
    if (!this.#needsConnectionPerCall) reporter.report('negotiation', HIDDEN_USERS);
    this.#needsConnectionPerCall = true;
    return result;
  }

  async #find(call: Call): Promise<Partition> {
    const { caller, options } = call;
    this.#users ??= new Users(this.nobody);
    const { byKey, byContext } = this.#users;
    const key = await this.#keyOf({ context: caller.context, headers: options.headers }, call);
    // An unknown key may be a token that was rotated. It is, if the functions now give it to that user's last caller too.
    for (const candidate of [byContext.get(caller.context.given), this.nobody]) {
      if (!candidate || byKey.has(key) || !this.#asksFunctions) continue;
      const present = await this.#presentKeyOf(candidate, key).catch(noop);
      if (present !== undefined && !byKey.has(present) && !candidate.isClosed) this.#users.name(candidate, present);
    }
    const known = byKey.get(key);
    if (!known) return this.#users.name(this.#open(call), key);
    // It is held at once, or another user's call could close it to make room.
    return known === this.nobody ? known : this.#serve(call, known);
  }

  /** Only a name can equal a name, so a user who has one waits for nobody's credentials. */
  async #presentKeyOf({ parts: { user, settings } }: Partition, sought: string): Promise<string | undefined> {
    if (sought.startsWith(NAMED) && userOf(user.context, settings) === undefined) return undefined;
    return this.#keyOf(user);
  }

  /** `call` gets the credentials that had to be resolved for this, so that the functions are not asked twice. */
  async #keyOf({ context, headers }: User, call?: Call): Promise<string> {
    const name = userOf(context, this.#setup.parts.settings);
    if (name !== undefined) return NAMED + name;
    const credentials = await context.run(() => this.#source?.resolve({ context: context.given, headers }));
    if (call) call.credentials = credentials;
    return credentials?.key ?? credentialsIn(headers).identity;
  }

  #open(call: Call): Partition {
    if (this.nobody.isClosed) throw closedError('not-sent');
    this.#users?.makeRoom();
    return this.#serve(call, new Partition(this.#setup, { context: call.caller.context }));
  }

  #serve({ caller, options: { headers } }: Call, partition: Partition): Partition {
    caller.add(partition.hold());
    // A trace id or an idempotency key is for its own request alone.
    const identifying = headers && filterFields(headers, (value, name) => credentialsIn({ [name]: value }).identity);
    this.#users?.touch(partition, { context: caller.context, headers: identifying });
    return partition;
  }

  /** Nobody's connection speaks for the server, unless it is unused or refused. One user's failure then hides no success. */
  #statusAfter(changed: Partition): McpStatus {
    const { nobody } = this;
    this.#users?.note(changed);
    if (nobody.status !== DISCONNECTED && !nobody.wasRefused()) return nobody.status;
    const [shown = changed] = this.#users?.connected ?? [];
    return shown.status;
  }
}

/** The index of the partitions. */
class Users {
  /** The least recently used first. */
  readonly all = new Set<Partition>();
  readonly connected = new Set<Partition>();
  readonly byKey = new Map<string, Partition>();
  /** By the `context` of the latest caller. */
  readonly byContext = new Map<unknown, Partition>();

  constructor(nobody: Partition) {
    for (const key of nobody.keys) this.byKey.set(key, nobody);
  }

  name(partition: Partition, key: string): Partition {
    this.byKey.set(key, partition);
    if (partition.keys.push(key) > 2) this.byKey.delete(partition.keys.shift() as string);
    return partition;
  }

  touch(partition: Partition, user: User): void {
    this.#unlist(partition);
    Object.assign(partition.parts.user, user);
    this.all.add(partition);
    if (user.context.given !== undefined) this.byContext.set(user.context.given, partition);
  }

  makeRoom(): void {
    for (const partition of this.all) {
      if (this.all.size < MOST_USERS) return;
      if (partition.isIdle) void partition.close();
    }
  }

  note(partition: Partition): void {
    if (partition.current) this.connected.add(partition);
    else this.connected.delete(partition);
    if (!partition.isClosed) return;
    this.#unlist(partition);
    for (const key of partition.keys) this.byKey.delete(key);
  }

  #unlist(partition: Partition): void {
    const { given } = partition.parts.user.context;
    this.all.delete(partition);
    if (this.byContext.get(given) === partition) this.byContext.delete(given);
  }
}
