import { Subscription } from 'rxjs';
import type { Timer } from '../platform/timers.js';
import { McpError, type McpErrorDetails } from '../protocol/errors.js';
import { onAbort } from '../support/awaitable.js';
import { excerpt, fieldsOf, messageOf, noop, parseObject, type JsonObject } from '../support/objects.js';
import { Secrets } from '../support/secrets.js';
import type { AuthClient } from '../transport/http/auth-provider.js';
import { DEFAULT_HEADERS } from '../transport/http/default-fetch.js';
import { isBusy } from '../transport/http/failures.js';
import {
  readText,
  retryAfterIn,
  succeeded,
  type FetchInit,
  type FetchLike,
  type FetchResponse,
} from '../transport/http/fetch.js';
import { textOf, textsOf } from './encoding.js';
import type { ServerOverride } from './options.js';
import { isAsPublicAs, isSecure, label, parseUrl } from './urls.js';
import { abandoned, unlessAborted } from './waiting.js';

/** How long `seeThrough` goes on once nobody waits for it. */
const GRACE = 10_000;

/**
 * One renewal of a server's tokens, on behalf of every connection that waits for it.
 * It is aborted only when the last of them has closed.
 */
export class Renewal {
  /** By the signal of their connection. */
  private readonly members = new Map<AbortSignal, AuthClient>();
  private readonly listening = new Subscription();
  private readonly controller = new AbortController();
  private readonly secrets = new Secrets();
  private login: Promise<unknown> | undefined;
  private committed = false;
  private grace: Timer | undefined;

  readonly signal = this.controller.signal;
  /** The server, as messages show it. */
  readonly label: string;

  constructor(
    readonly server: URL,
    readonly fetch: FetchLike,
    /** URLs from the options, whose origins pass the check for private addresses. */
    readonly trusted: string[],
  ) {
    this.label = label(server);
  }

  join(client: AuthClient): void {
    const { signal } = client;
    if (this.members.has(signal)) return;
    const leave = () => {
      this.members.delete(signal);
      if (this.members.size > 0) return;
      if (this.committed) this.grace ??= setTimeout(() => this.controller.abort(), GRACE);
      else this.controller.abort();
    };
    if (signal.aborted) return leave();
    clearTimeout(this.grace);
    this.grace = undefined;
    this.members.set(signal, client);
    this.listening.add(onAbort(signal, leave));
    if (this.login) client.awaitLogin(this.login).catch(noop);
  }

  end(): void {
    this.listening.unsubscribe();
  }

  /**
   * For a request that spends a refresh token or a code. Dropping its answer would log the user out, so it outlasts
   * the connections that asked for it.
   */
  seeThrough<T>(request: Promise<T>): Promise<T> {
    this.committed = true;
    return request.finally(() => {
      this.committed = false;
      clearTimeout(this.grace);
      if (this.grace !== undefined) this.controller.abort();
    });
  }

  awaitLogin<T>(login: Promise<T>): Promise<T> {
    this.login = login;
    for (const client of this.members.values()) client.awaitLogin(login).catch(noop);
    return login.finally(() => (this.login = undefined));
  }

  report(message: string): void {
    for (const client of this.members.values()) client.report('auth', this.redact(message));
  }

  conceal(...secrets: unknown[]): void {
    for (const secret of textsOf(secrets)!) {
      this.secrets.add(secret);
      for (const client of this.members.values()) client.conceal(secret);
    }
  }

  redact(text: string): string {
    return this.secrets.redact(text);
  }

  /** Checks a URL that a server has named, before it is fetched or opened. */
  checked(text: string, what: string): URL {
    const url = parseUrl(text);
    const refuse = (why: string) => authError(`The ${what} of ${this.label}, ${label(text)}, was not used: ${why}.`);
    if (!url) throw refuse('it is not a URL');
    if (!isSecure(url)) throw refuse('it is neither https nor loopback');
    if (url.username || url.password) throw refuse('it holds a user name or password');
    const isTrusted = [this.server, ...this.trusted].some((other) => new URL(other).origin === url.origin);
    if (isTrusted || isAsPublicAs(url, this.server)) return url;
    throw refuse(`it leads into a private network. If that is right, ${this.hint('trustedOrigins', [url.origin])}`);
  }

  /** Where to put an exception for the server, for the end of an error message. */
  hint(name: keyof ServerOverride, value: unknown): string {
    return `set overrides: { "${this.label}": { ${name}: ${excerpt(JSON.stringify(value))} } }`;
  }
}

export function authError(message: string, details?: McpErrorDetails): McpError {
  return new McpError('auth', message, details);
}

const MAX_BYTES = 2 ** 20;
const TIMEOUT = 30_000;

export interface Answer extends Pick<FetchResponse, 'status' | 'headers'> {
  /** The body's fields, from JSON or a form. None where it is neither. */
  fields: JsonObject;
}

/** One request to an authorization server, bounded in time and size. It follows no redirect unless told to. */
export async function exchange(
  renewal: Renewal,
  url: string,
  init: FetchInit,
  { fetch = renewal.fetch, ignoresBody = false } = {},
): Promise<Answer> {
  if (renewal.signal.aborted) throw abandoned();
  const controller = new AbortController();
  const { signal } = controller;
  const abort = () => controller.abort();
  const timer = setTimeout(abort, TIMEOUT);
  const stopListening = onAbort(renewal.signal, abort);
  try {
    const headers = { ...DEFAULT_HEADERS, accept: 'application/json', ...init.headers };
    const response = await unlessAborted(fetch(url, { redirect: 'manual', ...init, headers, signal }), signal);
    const text = await unlessAborted(readText(response, MAX_BYTES, ignoresBody ? 0 : undefined), signal);
    return { status: response.status, headers: response.headers, fields: parseFields(text) };
  } catch (cause) {
    if (renewal.signal.aborted) throw abandoned();
    // The client's policy has refused it.
    if (cause instanceof McpError && cause.kind === 'config') throw cause;
    // The cause is left out: some HTTP clients attach the whole request to their errors.
    const words = messageOf(fieldsOf(cause).cause || cause).replaceAll(url, label(url));
    const reason = signal.aborted ? `no answer in ${TIMEOUT / 1000} s` : excerpt(renewal.redact(words));
    throw authError(`Authorization failed, because ${label(url)} could not be reached: ${reason}`, {
      transient: true,
    });
  } finally {
    clearTimeout(timer);
    stopListening();
  }
}

/** Goes by the text, since the content type is often wrong. */
function parseFields(text: string): JsonObject {
  return parseObject(text) ?? (/^\w+=/.test(text) ? Object.fromEntries(new URLSearchParams(text.trim())) : {});
}

export function isPassing(status: number): boolean {
  return status >= 500 || isBusy(status);
}

export function isGranted(answer: Answer): boolean {
  return succeeded(answer) && !answer.fields.error;
}

/** The error for an OAuth error response. Its `status` stays unset: that field tells of the MCP server. */
export function oauthError(renewal: Renewal, what: string, answer: Partial<Answer> & Pick<Answer, 'fields'>): McpError {
  const { status, headers, fields } = answer;
  const [error, description] = [fields.error, fields.error_description ?? fields.message].map((field) =>
    excerpt(renewal.redact(textOf(field) ?? '')),
  );
  const reason = [status && `HTTP ${status}`, error, description].filter(Boolean).join(', ');
  return authError(`${what} failed for ${renewal.label}: ${reason}`, {
    data: { error: error || undefined, status },
    transient:
      isPassing(status ?? 0) || (status !== undefined && /^(temporarily_unavailable|server_error)$/.test(error!)),
    retryAfter: headers && retryAfterIn(headers),
  });
}

function detailsOf(error: unknown): JsonObject {
  return error instanceof McpError && !error.transient ? fieldsOf(error.data) : {};
}

/** Whether an error from `oauthError` is the authorization server's own no, and not an outage or a proxy's page. */
export function isDenial(error: unknown): boolean {
  const { error: code, status } = detailsOf(error);
  return code !== undefined || status === 400 || status === 401 || status === 422;
}

export function errorCodeOf(error: unknown): unknown {
  return detailsOf(error).error;
}

export function isUnknownClient(error: unknown): boolean {
  const code = errorCodeOf(error);
  return code === 'invalid_client' || code === 'unauthorized_client';
}
