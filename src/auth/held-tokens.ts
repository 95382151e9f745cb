import { concatMap, defer, of, retry, Subject, Subscription, type Observable } from 'rxjs';
import { backoffDelay } from '../platform/backoff.js';
import { finallyOrCutOff } from '../platform/invocations.js';
import { after } from '../platform/timers.js';
import { IGNORE } from '../support/objects.js';
import { randomToken } from './encoding.js';
import type { Entry } from './store/entry.js';
import type { Tokens } from './store/records.js';
import { unlessAborted } from './waiting.js';

/** For a write that has failed. The tries cover about an hour. */
const REWRITES = { initialDelay: 200, maxDelay: 2000, tries: 2000 };

/** The tokens in use. Each change makes a new object, so that a request can tell whether it was sent with the latest. */
export interface Held {
  readonly tokens?: Tokens;
  readonly source: 'store' | 'refresh' | 'grant';
  /** When this process got them, in ms since 1970. */
  readonly since: number;
  /** What the MCP server has made of them so far. */
  verdict?: 'accepted' | 'refused';
  /** When a request was refused although they were new, without a word against them. */
  forbiddenAt?: number;
}

export const hasPassed = (time: number | undefined) => time !== undefined && time <= Date.now();

/**
 * The tokens of one server, in memory and in the store. Stored tokens are only ever replaced by newer ones, never
 * dropped on an error: the error may pass, or come from losing a race whose winner is about to store good ones.
 */
export class HeldTokens {
  /** Unset until the store has been read. */
  held: Held | undefined;
  private readonly nextLogin = randomToken();
  private readonly changed$ = new Subject<Held>();
  private loading: Promise<unknown> | undefined;
  /** The tokens last seen in the store. It lags behind `held` after a failed write. */
  private stored: Tokens | undefined;
  private rewriting = Subscription.EMPTY;

  constructor(private readonly entry: Entry<Tokens>) {}

  get changes$(): Observable<Held> {
    return this.changed$;
  }

  async current(signal: AbortSignal | undefined): Promise<Held> {
    while (!this.held) {
      this.loading ??= finallyOrCutOff(this.reload(), () => (this.loading = undefined));
      await unlessAborted(this.loading, signal);
    }
    return this.held;
  }

  /** Names the login, whichever token it has by now. */
  async loginId(): Promise<string> {
    const { tokens } = await this.current(undefined);
    return tokens ? (tokens.login ?? tokens.accessToken) : this.nextLogin;
  }

  /** Emits once someone else has brought about other tokens. */
  successorOf(held: Held): Observable<Held> {
    return defer(() => (this.held === held ? this.changed$ : of(this.held!)));
  }

  hasOtherThan(held: Held | undefined): boolean {
    return this.held !== held && this.held?.tokens !== undefined && !hasPassed(this.held.tokens.expiresAt);
  }

  /** `save` and `remove` are for whoever has this lock. */
  exclusively<Result>(work: () => Promise<Result>, signal?: AbortSignal): Promise<Result> {
    return this.entry.exclusively(work, signal);
  }

  /** Takes over what another process has stored. */
  async reload(): Promise<void> {
    const before = this.held;
    const tokens = await this.entry.read();
    const unchanged = (['accessToken', 'refreshToken', 'expiresAt'] as const).every(
      (field) => tokens?.[field] === this.stored?.[field],
    );
    if (this.held && (unchanged || this.held !== before)) return;
    this.stored = tokens;
    this.hold(tokens, 'store');
  }

  /** Tokens that cannot be stored now are used all the same, and stored as soon as they can be. */
  async save(tokens: Tokens, source: Held['source']): Promise<void> {
    this.hold(tokens, source);
    try {
      await this.write(tokens);
    } catch (error) {
      this.rewriteLater(tokens);
      throw error;
    }
  }

  async remove(): Promise<void> {
    await this.entry.remove();
    this.stored = undefined;
    this.hold(undefined, 'store');
  }

  private hold(tokens: Tokens | undefined, source: Held['source']): void {
    this.rewriting.unsubscribe();
    this.held = { tokens, source, since: Date.now() };
    this.changed$.next(this.held);
  }

  private async write(tokens: Tokens): Promise<void> {
    await this.entry.write(tokens);
    this.stored = tokens;
  }

  /** A refresh has spent the stored token, so other processes need these. What they store meanwhile is newer. */
  private rewriteLater(tokens: Tokens): void {
    const rewrite = async () => {
      await this.reload();
      if (this.held?.tokens === tokens) await this.write(tokens);
    };
    this.rewriting = after(REWRITES.initialDelay)
      .pipe(
        concatMap(() => this.exclusively(rewrite)),
        retry({ count: REWRITES.tries, delay: (_, attempt) => after(backoffDelay(REWRITES, attempt)) }),
      )
      .subscribe(IGNORE);
  }
}
