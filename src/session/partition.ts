import {
  concatMap,
  defer,
  distinctUntilChanged,
  filter,
  ignoreElements,
  map,
  merge,
  Observable,
  of,
  onErrorResumeNextWith,
  switchMap,
  tap,
} from 'rxjs';
import { attending } from '../platform/invocations.js';
import { after, setBackgroundTimeout, type Timer } from '../platform/timers.js';
import { shows } from '../protocol/errors.js';
import type { McpNotification } from '../protocol/types.js';
import { Broadcast } from '../support/broadcast.js';
import type { TransportContext } from '../transport/transport.js';
import type { Call } from './call.js';
import { Connections } from './connection/connections.js';
import type { Topic } from './eras/era.js';
import type { KnownServer } from './negotiation/known-server.js';
import { Negotiator } from './negotiation/negotiate.js';
import type { Opening } from './negotiation/opening.js';
import type { Change, SessionParts, User } from './parts.js';
import type { Throttle } from './throttle.js';

/** How long a user's connection stays open after its last use. */
const IDLE_LIFE = 30 * 60_000;
/** One that cannot be found again, or has never worked, gets this long to send its last messages. */
const LAST_MESSAGES = 1000;

/** It starts a key that the option `user` gave. No key of credentials starts so. */
export const NAMED = '\0';

export interface PartitionSetup {
  parts: SessionParts;
  known: KnownServer;
  transportContext: TransportContext;
  /** Whether a custom `fetch` may add credentials. A custom transport says so only once it is connected. */
  mayHide?: boolean;
  changed(partition: Partition): void;
}

/** One user's part of a session: their connection, and what the server tells them. All in it is written for a single user. */
export class Partition extends Connections {
  /** The authorization contexts that lead to it: the present one, and the one before a token was rotated. */
  keys: string[] = [];
  /** A person who has refused to log in is not to be asked again in each caller's name. */
  hasAskedToLogIn = false;
  /** Made at the first failure. */
  throttle: Throttle | undefined;
  readonly notifications = new Broadcast<McpNotification>();
  protected readonly negotiator: Negotiator;
  #holds = 0;
  #idleTimer: Timer | undefined;

  /** Without a `user` it is nobody's. */
  constructor(
    private readonly setup: PartitionSetup,
    user?: User,
  ) {
    const { parts, known, transportContext } = setup;
    const announce = (notification: McpNotification) => this.#announce(notification);
    super({ user: user ?? { context: parts.owner.context }, isNobody: !user, announce, ...parts });
    const own: TransportContext = {
      // A hub would stop listing the server's tools meanwhile, so no call would ever come.
      isAwaited$: parts.settings.isInHub ? undefined : defer(() => (this.current ? of(true) : this.isAwaited.latest$)),
      ...transportContext,
      awaitLogin: (login) => {
        this.hasAskedToLogIn = true;
        return transportContext.awaitLogin(login);
      },
    };
    this.negotiator = new Negotiator(known, own, this.parts);
  }

  get isIdle(): boolean {
    return this.#holds === 0;
  }

  /** Its calls may have credentials that the client cannot see, and so be those of several users. */
  get mayHideUsers(): boolean {
    const mayHide = this.setup.mayHide ?? this.latest?.channel.transport.credentialsVary;
    return mayHide === true && !this.keys.at(-1)?.startsWith(NAMED);
  }

  /** The openings whose probe is on its way, which a list of tools can go along with. */
  get probes$(): Observable<Opening> {
    return this.negotiator.probes.latest$.pipe(filter(Boolean));
  }

  /** Keeps it open while subscribed to. */
  get hold$(): Observable<never> {
    return new Observable(() => this.hold());
  }

  /** Keeps it open while subscribed to, and connects it. The outcome shows in the status. */
  get want$(): Observable<never> {
    return merge(this.hold$, this.connection$.pipe(ignoreElements(), onErrorResumeNextWith()));
  }

  /** Keeps it open, and its server running in a hub, until the client begins to close. */
  get use$(): Observable<never> {
    return new Observable((subscriber) => {
      subscriber.add(this.hold());
      this.parts.owner.use$.subscribe(subscriber);
    });
  }

  /** Whether another caller's credentials might succeed where this partition has met `error`. */
  wasRefused(error = this.status.state === 'connecting' ? undefined : this.cause): boolean {
    if (!error || this.hasAskedToLogIn) return false;
    return shows(error, 'wrong-credentials') || (!error.transient && error.kind !== 'unsupported');
  }

  /** Keeps it open. Returns the way to let go, to be called once. */
  hold(): () => void {
    this.#holds++;
    clearTimeout(this.#idleTimer);
    return () => {
      if (--this.#holds > 0 || this.parts.isNobody || this.isClosed) return;
      const life = this.keys.length > 0 && this.latest?.channel.hasSucceeded ? IDLE_LIFE : LAST_MESSAGES;
      this.#idleTimer = setBackgroundTimeout(() => void this.close(), Math.max(life, this.throttle?.heldFor ?? 0));
    };
  }

  /** Work in this user's name that no one caller's leaving ends. */
  background<Result>(
    method: string,
    work: (call: Call) => Promise<Result>,
    { context, headers }: User = this.parts.user,
  ): Observable<Result> {
    return this.parts.owner.background((caller) => {
      caller.add(this.hold());
      return work({ method, options: { headers }, caller });
    }, context);
  }

  /**
   * Has the server report on a topic, across reconnects, but does not connect. Emits true when notifications flow and
   * earlier ones may have been missed, and false when they stop. It asks `delay` ms after each connection has opened.
   */
  watch(topic: Topic, delay?: number): Observable<boolean> {
    const flowing$ = this.status$.pipe(
      map(() => this.current),
      distinctUntilChanged(),
      switchMap((connection) => {
        if (!connection) return of(false);
        return delay ? after(delay).pipe(concatMap(() => connection.watch(topic))) : connection.watch(topic);
      }),
      tap({ subscribe: () => this.countWatchers(1), finalize: () => this.countWatchers(-1) }),
    );
    return attending(this.parts.owner.context, flowing$);
  }

  override close(): Promise<unknown> {
    clearTimeout(this.#idleTimer);
    const closed = super.close();
    this.notifications.complete();
    return closed;
  }

  protected get isNeeded(): boolean {
    return this.parts.isNobody || this.#holds + this.watchers > 0;
  }

  protected changed(): void {
    this.setup.changed(this);
  }

  #announce(notification: McpNotification): void {
    const { method } = notification;
    const { changes, notifications } = this.parts.state;
    if (Object.hasOwn(changes, method)) changes[method as Change]++;
    this.notifications.next(notification);
    notifications.next(notification);
  }
}
