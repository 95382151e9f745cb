import type { Timer } from '../platform/timers.js';
import { onAbort } from '../support/abort.js';
import { noop } from '../support/objects.js';
import { Secrets } from '../support/secrets.js';
import type { AuthClient } from '../transport/http/auth-provider.js';
import { openDefaultFetch } from '../transport/http/default-fetch.js';
import type { FetchLike } from '../transport/http/fetch.js';

/** How long `seeThrough` goes on once nobody waits for it. */
const GRACE = 10_000;

/**
 * One renewal of a server's tokens, on behalf of every connection that waits for it.
 * It is aborted only when the last of them has closed.
 */
export class Renewal {
  private readonly members = new Map<AuthClient, () => void>();
  private readonly controller = new AbortController();
  private readonly secrets = new Secrets();
  private login: Promise<unknown> | undefined;
  private committed = false;
  private grace: Timer | undefined;

  readonly signal = this.controller.signal;

  constructor(
    readonly server: URL,
    readonly fetch: FetchLike,
    /** URLs from the options, whose origins pass the check for private addresses. */
    readonly trusted: string[],
  ) {}

  join(context: AuthClient): void {
    if (this.members.has(context)) return;
    const leave = () => {
      this.members.get(context)?.();
      this.members.delete(context);
      if (this.members.size > 0) return;
      if (this.committed) this.grace ??= setTimeout(() => this.controller.abort(), GRACE);
      else this.controller.abort();
    };
    if (context.signal.aborted) return leave();
    clearTimeout(this.grace);
    this.grace = undefined;
    this.members.set(context, onAbort(context.signal, leave));
    if (this.login) context.awaitLogin(this.login).catch(noop);
  }

  end(): void {
    for (const stopListening of this.members.values()) stopListening();
    this.members.clear();
  }

  /**
   * For a request that spends a refresh token or a code. Dropping its answer would log the user out, so it outlasts
   * the connections that asked for it.
   */
  async seeThrough<T>(request: () => Promise<T>): Promise<T> {
    // The shared sockets are destroyed when their last user lets go.
    const sockets = await openDefaultFetch(false);
    this.committed = true;
    try {
      return await request();
    } finally {
      this.committed = false;
      sockets.release();
      clearTimeout(this.grace);
      if (this.grace !== undefined) this.controller.abort();
    }
  }

  async awaitLogin<T>(login: Promise<T>): Promise<T> {
    this.login = login;
    for (const context of this.members.keys()) context.awaitLogin(login).catch(noop);
    return login.finally(() => (this.login = undefined));
  }

  report(message: string): void {
    for (const context of this.members.keys()) context.report('auth', this.redact(message));
  }

  /** An authorization server may echo a secret as it was sent, so the encoded forms count too. */
  conceal(...secrets: (string | undefined)[]): void {
    for (const secret of secrets) {
      if (!secret) continue;
      for (const form of [
        secret,
        encodeURIComponent(secret),
        new URLSearchParams({ '': secret }).toString().slice(1),
      ]) {
        this.secrets.add(form);
        for (const context of this.members.keys()) context.conceal(form);
      }
    }
  }

  redact(text: string): string {
    return this.secrets.redact(text);
  }
}
