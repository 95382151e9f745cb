import { firstValueFrom, race } from 'rxjs';
import { timer } from '../../platform/timers.js';
import { onAbort } from '../../support/awaitable.js';
import { merged, noop } from '../../support/objects.js';
import type { LastingSession, SendOptions } from '../transport.js';
import { readBriefly, succeeded, type FetchResponse } from './fetch.js';
import { SESSION_HEADER } from './headers.js';
import type { HttpClient } from './http-client.js';

const DELETE_PATIENCE = 1500;

/** @internal The session of a Streamable HTTP connection, and those that the server has opened by mistake. */
export class HttpSession implements LastingSession {
  isGone = false;
  readonly #http: HttpClient;
  #id: string | undefined;
  #isKept = false;
  /** The sessions that the server has opened for other requests than `initialize`. Nobody uses them. */
  readonly #strays = new Map<string, SendOptions>();
  /** The answers that may yet name one, and the deletions under way. */
  readonly #chores: Promise<unknown>[] = [];

  constructor(http: HttpClient) {
    this.#http = http;
  }

  get wasIssued(): boolean {
    return this.#id !== undefined;
  }

  id(): string | null | undefined {
    return this.isGone ? undefined : (this.#id ?? null);
  }

  resume(id: string | null): void {
    if (!id) return;
    // A header that both a server and its proxy set arrives doubled.
    this.#id = id.replace(/^(\S+), \1$/, '$1');
    this.#http.context().conceal(this.#id);
  }

  keep(): void {
    this.#isKept = true;
  }

  addedTo(headers: Record<string, string>): Record<string, string> {
    return this.#id === undefined ? headers : merged(headers, { [SESSION_HEADER]: this.#id });
  }

  /** The end waits for this answer. A `headers` function that hangs does not heed the signal, and must not hold it up. */
  expectStray(answer: Promise<FetchResponse>, signal: AbortSignal): void {
    this.#chores.push(Promise.race([answer.catch(noop), new Promise<void>((done) => onAbort(signal, done))]));
  }

  /** For an answer that should name no session. */
  noteStray(response: FetchResponse, { headers, sender }: SendOptions): void {
    const id = response.headers.get(SESSION_HEADER);
    if (!id || id === this.#id) return;
    const inSendersName = { headers, sender: { context: sender?.context, reached: noop } };
    // A reply may still be on its way, in that session.
    if (succeeded(response)) this.#strays.set(id, inSendersName);
    else this.#chores.push(this.#delete(id, inSendersName));
  }

  async end(options: SendOptions): Promise<void> {
    const id = !this.#isKept && this.id();
    if (id) this.isGone = true;
    await Promise.all([this.#deleteStrays(), id && this.#delete(id, options)]);
  }

  async #deleteStrays(): Promise<void> {
    for (const chore of this.#chores) await chore;
    // Some servers have one session for all.
    await Promise.all([...this.#strays].map(([id, options]) => id !== this.#id && this.#delete(id, options)));
  }

  /** Resolves whatever comes of it, and soon. */
  #delete(id: string, options: SendOptions): Promise<unknown> {
    const answer = this.#http.request({ options, method: 'DELETE', fixedHeaders: { [SESSION_HEADER]: id } });
    return firstValueFrom(race(answer.then(readBriefly, noop), timer(DELETE_PATIENCE)));
  }
}
