import {
  concatMap,
  defer,
  distinctUntilChanged,
  EMPTY,
  endWith,
  ignoreElements,
  map,
  merge,
  of,
  switchMap,
  take,
  takeWhile,
  timer,
  type Observable,
} from 'rxjs';
import { LONGEST_DELAY } from '../support/timers.js';
import type { Kind } from './connection.js';
import type { Feed } from './feed.js';
import type { HubLists, Member } from './member.js';
import type { Roster } from './roster.js';

/** The tools, resources or prompts of all servers as one list. */
export class Catalogue<K extends Kind> {
  private shares: HubLists[K][][] = [];
  private merged: HubLists[K][] = [];
  /** Slow servers that a list has gone ahead without. No later list waits for them. */
  private readonly overdue = new WeakSet<Feed<unknown>>();

  /** The list once it is ready, then after each change. */
  readonly live$: Observable<HubLists[K][]>;

  constructor(
    private readonly kind: K,
    private readonly roster: Roster,
    private readonly startupWait: number,
  ) {
    this.live$ = this.ready().pipe(
      concatMap(() => roster.watch(() => this.current())),
      // Closing empties the list, which is no news for a subscriber.
      takeWhile(() => !roster.isClosed),
      distinctUntilChanged(),
    );
  }

  /** A server's share is made when its own list changes. Here the shares are only joined. */
  current(): HubLists[K][] {
    const shares = this.roster.members.map((member) => member.listed(this.kind)).filter(({ length }) => length > 0);
    if (shares.length !== this.shares.length || shares.some((share, index) => share !== this.shares[index])) {
      this.shares = shares;
      this.merged = ([] as HubLists[K][]).concat(...shares);
    }
    return this.merged;
  }

  /** Emits once every server has answered or failed, or some have answered and the rest are slow. */
  ready(): Observable<unknown> {
    return this.roster
      .watch(() => this.progress())
      .pipe(
        distinctUntilChanged((one, other) => one.awaited === other.awaited && one.answered === other.answered),
        switchMap(({ awaited, answered }) => {
          if (awaited === 0) return of(undefined);
          if (!answered || this.startupWait > LONGEST_DELAY) return EMPTY;
          return timer(this.startupWait).pipe(
            map(() => this.eachFeed((feed) => feed.pending && this.overdue.add(feed))),
          );
        }),
        take(1),
      );
  }

  /** Asks each connected server again. One that fails keeps its last list. */
  refresh(): Observable<unknown> {
    return defer(() => {
      const connected = this.roster.members.filter(isConnected);
      const refreshes = connected.map((member) => member.connection?.feed(this.kind).refresh() ?? EMPTY);
      return merge(...refreshes).pipe(ignoreElements(), endWith(undefined));
    });
  }

  /** Asked after every step of every server's start, so it makes no lists. */
  private progress(): { awaited: number; answered: boolean } {
    const progress = { awaited: 0, answered: false };
    this.eachFeed((feed) => {
      if (feed.pending && !this.overdue.has(feed)) progress.awaited++;
      if (feed.items) progress.answered = true;
    });
    return progress;
  }

  private eachFeed(visit: (feed: Feed<unknown>) => void): void {
    for (const { connection } of this.roster.members)
      if (connection) visit(connection.feed(this.kind) as Feed<unknown>);
  }
}

export function isConnected({ connection }: Member): boolean {
  return connection?.status.state === 'connected';
}
