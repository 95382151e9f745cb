import { Subscription } from 'rxjs';
import type { Timer } from '../platform/timers.js';
import { onAbort } from '../support/awaitable.js';
import { excerpt, noop } from '../support/objects.js';
import { Secrets } from '../support/secrets.js';
import type { AuthClient } from '../transport/http/auth-provider.js';
import { textsOf } from './encoding.js';
import type { HeldTokens } from './held-tokens.js';
import type { OAuthOptions, ServerOverride, Settings } from './options.js';
import { canonical, isAsPublicAs, isSecure, label, parseUrl } from './urls.js';
import { authError } from './waiting.js';

/** How long `seeThrough` goes on once nobody waits for it. */
const GRACE = 10_000;

/**
 * One renewal of a server's tokens, on behalf of every connection that waits for it. It has all that its steps need,
 * and is aborted only when the last of those connections has closed.
 */
export class Renewal {
  /** By the signal of their connection. */
  private readonly members = new Map<AbortSignal, AuthClient>();
  private readonly controller = new AbortController();
  private login?: Promise<unknown>;
  private isSpending = false;
  private grace?: Timer;

  /** Unsubscribed when the renewal has ended. */
  readonly listening = new Subscription();
  readonly signal = this.controller.signal;
  readonly secrets = new Secrets();
  /** The server, as messages show it. */
  readonly label: string;
  readonly options: OAuthOptions;
  readonly override: ServerOverride;
  /** URLs whose origins pass the check for private addresses. */
  readonly trusted: unknown[];

  constructor(
    readonly server: URL,
    readonly settings: Settings,
    readonly tokens: HeldTokens,
    /** The one that has begun it, and lends its `fetch`. */
    readonly client: AuthClient,
  ) {
    const { options } = settings;
    const overrides = Object.entries(options.overrides ?? {});
    const override = overrides.find(([url]) => canonical(new URL(url)) === canonical(server))?.[1] ?? {};
    this.options = options;
    this.label = label(server);
    this.override = override;
    this.trusted = [server.href, options.issuer, override.issuer, override.trustedOrigins].flat();
    this.join(client);
  }

  join(client: AuthClient): void {
    const { signal } = client;
    const leave = () => {
      this.members.delete(signal);
      this.abortIfUnwanted();
    };
    if (!signal.aborted && !this.members.has(signal)) {
      this.members.set(signal, client);
      this.listening.add(onAbort(signal, leave));
      if (this.login) client.awaitLogin(this.login).catch(noop);
    }
    this.abortIfUnwanted();
  }

  /**
   * For a request that spends a refresh token or a code. Dropping its answer would log the user out, so it outlasts
   * the connections that asked for it.
   */
  seeThrough<T>(request: Promise<T>): Promise<T> {
    this.isSpending = true;
    return request.finally(() => {
      this.isSpending = false;
      this.abortIfUnwanted();
    });
  }

  awaitLogin<T>(login: Promise<T>): Promise<T> {
    this.login = login;
    this.members.forEach((client) => client.awaitLogin(login).catch(noop));
    return login.finally(() => (this.login = undefined));
  }

  report(message: string): void {
    this.members.forEach((client) => client.report('auth', this.secrets.redact(message)));
  }

  conceal(...secrets: unknown[]): void {
    for (const secret of textsOf(secrets)!) {
      this.secrets.add(secret);
      this.members.forEach((client) => client.conceal(secret));
    }
  }

  /** Checks a URL that a server has named, before it is fetched or opened. */
  checked(text: string, what: string): string {
    const url = parseUrl(text);
    const refuse = (why: string) => authError(`The ${what} of ${this.label}, ${label(text)}, was not used: ${why}.`);
    if (!url || !isSecure(url)) throw refuse('it is neither an https nor a loopback URL');
    if (url.username || url.password) throw refuse('it holds a user name or password');
    const isTrusted = this.trusted.some((other) => parseUrl(other)?.origin === url.origin);
    if (isTrusted || isAsPublicAs(url, this.server)) return url.href;
    throw refuse(`it leads into a private network. If that is right, ${this.hint('trustedOrigins', [url.origin])}`);
  }

  /** Where to put an exception for the server, for the end of an error message. */
  hint(name: keyof ServerOverride, value: unknown): string {
    return `set overrides: { "${this.label}": { ${name}: ${excerpt(JSON.stringify(value))} } }`;
  }

  private abortIfUnwanted(): void {
    clearTimeout(this.grace);
    if (this.members.size > 0) return;
    if (this.isSpending) this.grace = setTimeout(() => this.controller.abort(), GRACE);
    else this.controller.abort();
  }
}
