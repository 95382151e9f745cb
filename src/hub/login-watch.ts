import {
  catchError,
  concatMap,
  defer,
  exhaustMap,
  expand,
  map,
  merge,
  of,
  share,
  Subscription,
  tap,
  type Observable,
} from 'rxjs';
import { backoffDelay } from '../platform/backoff.js';
import { after } from '../platform/timers.js';
import { shows, type McpError } from '../protocol/errors.js';
import type { LoginNews } from '../transport/http/auth-provider.js';

/** How often the store is looked at, for a login that another process has finished. */
const LOOKS = { initialDelay: 1000, maxDelay: 10_000 };

/** Brings a server back that has failed for want of a login, once there is one. */
export class LoginWatch {
  /** For one who wants the server now: emits once a login that has been made meanwhile is taken up. */
  readonly catchUp$ = defer(() => this.lookOnce()).pipe(share({ resetOnRefCountZero: false }));
  private watching = Subscription.EMPTY;
  private refusals = 0;
  private isClosed = false;

  constructor(
    private readonly newsOf: () => LoginNews | undefined,
    /** Tries the server again, and emits when that is over. */
    private readonly tryAgain: () => Observable<unknown>,
  ) {}

  get isWaiting(): boolean {
    return !this.watching.closed;
  }

  note(error: McpError | undefined): void {
    if (!error || !shows(error, 'needs-login')) return;
    this.refusals++;
    const news = this.isWaiting || this.isClosed ? undefined : this.newsOf();
    if (!news) return;
    const due = (look: number) => after(backoffDelay(LOOKS, look)).pipe(map(() => look + 1));
    this.watching = merge(news.changes$, due(1).pipe(expand(due)))
      .pipe(exhaustMap(() => this.catchUp$))
      .subscribe();
  }

  close(): void {
    this.isClosed = true;
    this.watching.unsubscribe();
  }

  private lookOnce(): Observable<unknown> {
    return defer(async () => this.newsOf()?.hasNewLogin()).pipe(
      catchError(() => of(false)),
      concatMap((hasLogin) => (hasLogin && this.isWaiting ? this.takeUp() : of(undefined))),
    );
  }

  private takeUp(): Observable<unknown> {
    const { refusals } = this;
    return this.tryAgain().pipe(
      tap(() => {
        if (this.refusals === refusals) this.watching.unsubscribe();
      }),
    );
  }
}
