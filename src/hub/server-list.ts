import type * as T from '../protocol/types/index.js';
import {
  asapScheduler,
  catchError,
  concatMap,
  defer,
  distinctUntilChanged,
  EMPTY,
  map,
  Observable,
  of,
  ReplaySubject,
  share,
  Subject,
  subscribeOn,
  switchMap,
  tap,
  type Subscription,
} from 'rxjs';
import type { McpAsyncClient } from '../client/async-client.js';
import type { AsyncContext } from '../platform/async-context.js';
import { retryWithBackoff } from '../platform/backoff.js';
import { subscribedIn } from '../platform/streams.js';
import { after } from '../platform/timers.js';
import { ErrorCode, isDenied, type McpError } from '../protocol/errors.js';
import { FIRST_CALL_FIRST } from '../session/dialects/dialect.js';
import type { McpStatus } from '../session/status.js';
import { followAgain, LIST_BACKOFF } from './follow-again.js';

export interface Lists {
  tools: T.Tool;
  resources: T.Resource;
  prompts: T.Prompt;
}
export type Kind = keyof Lists;

/** A server that goes down this often before its first list is no longer waited for. The list may be what kills it. */
const MOST_LOSSES = 3;

export interface ListOwner {
  client: McpAsyncClient;
  /** Where the hub was made. The list that all callers share is fetched in it. */
  hubContext: AsyncContext;
  /** The saved state says that the server answers callers only, so it is not asked in the hub's name. */
  servesOnlyCallers: boolean;
  /** Whether a caller's credentials might succeed where the hub has met this fault. */
  mayHelpToBeCaller(error: McpError): boolean;
  /** The list has changed, or could not be had. */
  changed(error?: McpError): void;
}

/** One list of one client: its tools, resources or prompts. */
export class ServerList<K extends Kind> {
  /** As last listed for the hub; undefined until then. */
  items: Lists[K][] | undefined;
  /** No first answer yet, good or bad. */
  isPending = true;
  /** Emits once it is no longer pending. */
  readonly settled$ = new ReplaySubject<void>(1);
  /** Whether it has failed on the present connection. */
  hasFailed = false;
  /** The server lists nothing for the hub, which is no user. Each caller then has a list of its own. */
  isPersonal = false;
  hasServedCaller = false;
  /** Its items are from a saved state, or from before the server was stopped. */
  isDated = false;
  /** Since its items came, the server has announced a change or the connection was lost. */
  isInDoubt = false;
  /** Lists for the hub now, once for all who ask meanwhile. It runs to its end, and emits then. */
  readonly catchUp$ = defer(() => this.refresh()).pipe(share({ resetOnRefCountZero: false }));

  private readonly isConnected$ = new Subject<boolean>();
  private readonly following: Subscription;
  /** Refreshes are numbered as they begin. */
  private readonly refreshes = { lastBegun: 0, lastEnded: 0 };
  private json: string | undefined;
  private connections = 0;

  constructor(
    private readonly kind: K,
    private readonly owner: ListOwner,
    known: Lists[K][] | undefined,
  ) {
    // Only while connected: a subscription would connect, and be one more try than `reconnect` allows.
    this.following = this.isConnected$
      .pipe(
        distinctUntilChanged(),
        switchMap((isConnected) => (isConnected && !owner.servesOnlyCallers ? this.follow() : EMPTY)),
      )
      .subscribe((items) => this.take(items));
    this.following.add(
      subscribedIn(owner.hubContext, owner.client.overheard$).subscribe(({ method }) => {
        this.isInDoubt ||= method === `notifications/${kind}/list_changed`;
      }),
    );
    this.isPersonal = owner.servesOnlyCallers;
    if (this.isPersonal) this.stopWaiting();
    if (!known) return;
    this.items = known;
    this.json = JSON.stringify(known);
    this.isDated = true;
    this.stopWaiting();
  }

  /** Takes each status of the client. */
  track({ state, cause }: McpStatus): void {
    this.isInDoubt ||= state !== 'connected';
    this.isConnected$.next(state === 'connected');
    this.isDated ||= state === 'disconnected' && this.items !== undefined;
    if (state === 'error') this.stopWaiting(cause);
    else if (state === 'connecting' && this.connections >= MOST_LOSSES) this.stopWaiting();
  }

  /** For a client that is connected. */
  tryAgainIfFailed(): void {
    if (!this.hasFailed) return;
    this.isConnected$.next(false);
    this.isConnected$.next(true);
  }

  /** No first answer is to be expected soon. `cause` is why the client could not connect. */
  stopWaiting(cause?: McpError): void {
    this.isPersonal ||= cause !== undefined && this.owner.mayHelpToBeCaller(cause);
    this.isPending = false;
    this.settled$.next();
    this.settled$.complete();
  }

  /** Lists again for the hub, and emits when that is over, whatever came of it. */
  refresh(): Observable<void> {
    return defer(() => {
      const number = ++this.refreshes.lastBegun;
      return subscribedIn(this.owner.hubContext, this.fetch()).pipe(
        catchError(() => of(undefined)),
        map((items) => {
          // A later refresh may have overtaken this one.
          if (number < this.refreshes.lastEnded) return;
          this.refreshes.lastEnded = number;
          if (items) this.take(items);
        }),
      );
    });
  }

  /** Returns the way to tell whether a refresh has begun since now, and ended. */
  watchForRefresh(): () => boolean {
    const { lastBegun } = this.refreshes;
    return () => this.refreshes.lastEnded > lastBegun;
  }

  /** Lists once, in the subscriber's name and for the subscriber alone. */
  fetchForCaller(context: unknown): Observable<Lists[K][]> {
    return this.fetch(context).pipe(tap(() => this.servedCaller()));
  }

  /** The same as a live list, in the given caller's name. It is empty while it cannot be had. */
  followForCaller(caller: AsyncContext): Observable<Lists[K][]> {
    return new Observable((subscriber) =>
      subscribedIn(caller, this.live())
        .pipe(
          // Not while the client is announcing that it has given up, which the list would take for its own failure.
          subscribeOn(asapScheduler),
          tap({ next: () => this.servedCaller(), error: () => subscriber.next([]) }),
          followAgain(this.owner.client),
        )
        .subscribe(subscriber),
    );
  }

  close(): void {
    this.following.unsubscribe();
    this.stopWaiting();
  }

  private follow(): Observable<Lists[K][]> {
    this.hasFailed = false;
    this.connections++;
    const due$ = this.isDated ? after(FIRST_CALL_FIRST) : of(undefined);
    return due$.pipe(
      concatMap(() => subscribedIn(this.owner.hubContext, this.live())),
      catchError((error: McpError) => {
        if (error.kind === 'unsupported' || error.code === ErrorCode.methodNotFound) return of([]);
        this.fail(error);
        throw error;
      }),
      retryWithBackoff(LIST_BACKOFF, (error: McpError) => !isDenied(error)),
      catchError(() => EMPTY),
    );
  }

  private live(): Observable<Lists[K][]> {
    return this.owner.client.everyList(this.kind) as Observable<Lists[K][]>;
  }

  private fetch(context?: unknown): Observable<Lists[K][]> {
    const method = ({ tools: 'listTools', resources: 'listResources', prompts: 'listPrompts' } as const)[this.kind];
    const result$: Observable<T.Result> = this.owner.client[method]({ fresh: true, context });
    return result$.pipe(map((result) => result[this.kind] as Lists[K][]));
  }

  private take(items: Lists[K][]): void {
    const json = JSON.stringify(items);
    this.isDated = false;
    this.isInDoubt = false;
    if (this.following.closed || (json === this.json && !this.isPersonal)) return;
    this.items = items;
    this.json = json;
    this.isPersonal = false;
    this.announce();
  }

  private fail(error: McpError): void {
    this.hasFailed = true;
    this.isPersonal ||= this.owner.mayHelpToBeCaller(error);
    this.announce(error);
  }

  private servedCaller(): void {
    if (this.hasServedCaller) return;
    this.hasServedCaller = true;
    this.owner.changed();
  }

  /** The status goes first, because the calls that wait for the list go by it. */
  private announce(error?: McpError): void {
    this.isPending = false;
    this.owner.changed(error);
    this.stopWaiting();
  }
}
