import { concatMap, firstValueFrom, race, retry, Subject, Subscription } from 'rxjs';
import { backoffDelay } from '../platform/backoff.js';
import { finallyOrCutOff } from '../platform/invocations.js';
import { after, timer } from '../platform/timers.js';
import { fieldsOf, IGNORE, noop } from '../support/objects.js';
import { Recent } from '../support/collections.js';
import { randomToken } from './encoding.js';
import type { Settings } from './options.js';
import { holderOf, Tokens } from './store/records.js';
import { Entry } from './store/store.js';
import { addressOf } from './urls.js';
import { inTurn, unlessAborted } from './waiting.js';

/** For a write that has failed. The tries cover about an hour. */
const REWRITES = { initialDelay: 200, maxDelay: 2000, tries: 2000 };

/**
 * For this long, in ms, what was read from the store is used without another look. So a logout elsewhere holds soon,
 * and a busy user costs one read a second. It is also how long a request waits for a store that has become slow.
 */
const FRESH_FOR = 1000;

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

export const hasPassed = (time = Infinity) => time <= Date.now();

/**
 * The tokens that this process has yet to store, by the stamp of those that the store still has. A provider that is
 * made for one request would send that spent refresh token again, over which many authorization servers revoke the login.
 */
const unsaved = new Recent<string, Tokens>(10_000);

/** Tells one set of tokens from every other. */
function stampOf(tokens: Tokens | undefined): string {
  const { issuer, login, accessToken, refreshToken, obtainedAt, expiresAt } = fieldsOf(tokens);
  return [issuer, login, accessToken, refreshToken, obtainedAt, expiresAt].join(' ');
}

/**
 * The tokens of one server, in memory and in the store. Stored tokens are only ever replaced by newer ones, never
 * dropped on an error: the error may pass, or come from losing a race whose winner is about to store good ones.
 */
export class HeldTokens {
  /** Unset until the store has been read. */
  held?: Held;
  /** The scopes of the last grant in this process. */
  asked?: string[];
  private readonly nextLogin = randomToken();
  readonly changes$ = new Subject<Held>();
  private loading?: Promise<unknown>;
  private readAt = 0;
  /** The tokens last seen in the store. It lags behind `held` after a failed write. */
  private stored?: Tokens;
  private rewriting = Subscription.EMPTY;
  private readonly entry: Entry<Tokens>;

  constructor(server: URL, { flow, options, store }: Settings) {
    this.entry = new Entry(store, `tokens ${flow} ${holderOf(options)} ${addressOf(server)}`, Tokens);
  }

  async current(signal?: AbortSignal): Promise<Held> {
    while (!this.held || Math.abs(Date.now() - this.readAt) > FRESH_FOR) {
      this.loading ??= finallyOrCutOff(this.look(), () => (this.loading = undefined));
      await (signal ? unlessAborted(this.loading, signal) : this.loading);
    }
    return this.held;
  }

  /** Names the login, whichever token it has by now. */
  get login(): string {
    const tokens = this.held?.tokens;
    return tokens?.login ?? tokens?.accessToken ?? this.nextLogin;
  }

  hasOtherThan(held: Held | undefined): boolean {
    return this.held !== held && this.held?.tokens !== undefined && !hasPassed(this.held.tokens.expiresAt);
  }

  /** `save` is for whoever has this lock. In this process it holds for the login, whatever the store object. */
  exclusively<Result>(work: () => Promise<Result>, signal?: AbortSignal): Promise<Result> {
    return inTurn(HeldTokens, this.login, () => this.entry.exclusively(work, signal), signal);
  }

  /** Takes over what another process has stored. */
  async reload(): Promise<void> {
    const { held, stored } = this;
    const found = await this.entry.read();
    const tokens = unsaved.get(stampOf(found)) ?? found;
    if (this.held !== held || (held && stampOf(tokens) === stampOf(stored))) return;
    this.stored = found;
    if (!held || stampOf(tokens) !== stampOf(held.tokens)) this.hold(tokens, 'store');
  }

  /** Tokens that cannot be stored now are used all the same, and stored as soon as they can be. */
  async save(tokens: Tokens, source: Held['source']): Promise<void> {
    if (source === 'grant') this.asked = tokens.scopes;
    this.hold(tokens, source);
    try {
      await this.write(tokens);
    } catch (error) {
      this.rewriteLater(tokens);
      throw error;
    }
  }

  /** With `wantsLatest`, it gives what the store held, which another process may have renewed. */
  forget(wantsLatest?: boolean): Promise<Tokens | undefined> {
    return this.exclusively(async () => {
      if (wantsLatest) await this.reload();
      const last = this.held?.tokens;
      await this.entry.write();
      this.stored = undefined;
      this.hold(undefined, 'store');
      return last;
    });
  }

  /** Tokens that are held stay in use while the store is down. */
  private async look(): Promise<void> {
    const reading = this.reload();
    await (this.held ? firstValueFrom(race(reading.catch(noop), timer(FRESH_FOR))) : reading);
    this.readAt = Date.now();
  }

  private hold(tokens: Tokens | undefined, source: Held['source']): void {
    this.rewriting.unsubscribe();
    this.held = { tokens, source, since: Date.now() };
    this.changes$.next(this.held);
  }

  private async write(tokens: Tokens): Promise<void> {
    const replaced = stampOf(this.stored);
    if (this.stored) unsaved.set(replaced, tokens);
    await this.entry.write(tokens);
    unsaved.delete(replaced);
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
