import {
  catchError,
  concatMap,
  defer,
  exhaustMap,
  merge,
  of,
  repeat,
  share,
  skip,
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
  readonly catchUp$ = defer(async () => this.newsOf()?.hasNewLogin()).pipe(
    catchError(() => of(false)),
    concatMap((hasLogin) => (hasLogin && this.isWaiting ? this.#takeUp() : of(undefined))),
    share({ resetOnRefCountZero: false }),
  );
  #watching = Subscription.EMPTY;
  #wasRefused = false;

  constructor(
    private readonly newsOf: () => LoginNews | undefined,
    /** Tries the server again, and emits when that is over. */
    private readonly tryAgain: () => Observable<unknown>,
    /** It watches no longer than this lasts. */
    private readonly lifetime: Subscription,
  ) {}

  get isWaiting(): boolean {
    return !this.#watching.closed;
  }

  note(error: McpError | undefined): void {
    if (!error || !shows(error, 'needs-login')) return;
    this.#wasRefused = true;
    const news = !this.isWaiting && this.newsOf();
    if (!news) return;
    const looks$ = of(0).pipe(repeat({ delay: (look) => after(backoffDelay(LOOKS, look)) }), skip(1));
    this.#watching = merge(news.changes$, looks$)
      .pipe(exhaustMap(() => this.catchUp$))
      .subscribe();
    this.lifetime.add(this.#watching);
  }

  #takeUp(): Observable<unknown> {
    this.#wasRefused = false;
    return this.tryAgain().pipe(tap(() => this.#wasRefused || this.#watching.unsubscribe()));
  }
}
