import { defer, of, tap, type Observable } from 'rxjs';
import type { Call } from '../session/request/for-caller.js';
import type { Memory } from '../session/state.js';
import { writeJson } from '../support/json.js';
import { fieldsOf, isObject } from '../support/objects.js';

const MOST_ENTRIES = 256;
const MOST_CHARS = 8 * 2 ** 20;
const LONGEST_TTL = 24 * 3600 * 1000;

const INVALIDATES = new Map([
  ['notifications/tools/list_changed', ['tools/list']],
  ['notifications/prompts/list_changed', ['prompts/list']],
  ['notifications/resources/list_changed', ['resources/list', 'resources/templates/list']],
  // The notification may name a part of what was read, so no read is trusted.
  ['notifications/resources/updated', ['resources/read']],
]);
const CACHEABLE = new Set([...INVALIDATES.values()].flat());

/** Keeps results for as long as their `ttlMs` allows. As text, so that callers cannot change each other's copies. */
export class ResultCache implements Memory {
  /** Least recently used first. */
  readonly #entries = new Map<string, { method: string; json: string; expires: number }>();
  #chars = 0;
  /** A result that was on its way during an invalidation may be stale already. */
  private generation = 0;

  constructor(private readonly session: { readonly credentialsVary: boolean }) {}

  covers(method: string): boolean {
    return CACHEABLE.has(method);
  }

  through(request: Call, fresh: boolean | undefined, fetch$: Observable<unknown>): Observable<unknown> {
    return defer(() => {
      const key = keyOf(request);
      const entry = this.#entries.get(key);
      if (entry && !fresh && performance.now() < entry.expires) {
        this.#entries.delete(key);
        this.#entries.set(key, entry);
        return of(JSON.parse(entry.json) as unknown);
      }
      // Even if the server refuses now, what it said before no longer holds.
      this.#remove(key);
      const { generation } = this;
      return fetch$.pipe(tap((result) => generation === this.generation && this.#store(key, request.method, result)));
    });
  }

  notice(notificationMethod: string): void {
    const methods = INVALIDATES.get(notificationMethod);
    if (methods) this.drop(methods);
  }

  holds(method: string): boolean {
    return [...this.#entries].some(([, entry]) => entry.method === method);
  }

  drop(methods: string[]): void {
    this.generation++;
    for (const [key, { method }] of this.#entries) if (methods.includes(method)) this.#remove(key);
  }

  forget(): void {
    this.#entries.clear();
    this.#chars = 0;
  }

  #store(key: string, method: string, result: unknown): void {
    this.#remove(key);
    if (!isObject(result) || typeof result.ttlMs !== 'number' || !(result.ttlMs > 0)) return;
    if (result.cacheScope !== 'public' && this.session.credentialsVary) return;
    const json = JSON.stringify(result);
    if (json.length > MOST_CHARS / 2) return;
    this.#entries.set(key, { method, json, expires: performance.now() + Math.min(result.ttlMs, LONGEST_TTL) });
    this.#chars += json.length;
    for (const oldest of this.#entries.keys()) {
      if (this.#entries.size <= MOST_ENTRIES && this.#chars <= MOST_CHARS) break;
      this.#remove(oldest);
    }
  }

  #remove(key: string): void {
    this.#chars -= this.#entries.get(key)?.json.length ?? 0;
    this.#entries.delete(key);
  }
}

/** All that may shape the result: a trace id does not. */
function keyOf({ method, params = {}, options }: Call): string {
  const { _meta, ...rest } = params;
  const { traceparent, tracestate, progressToken, ...meta } = { ...fieldsOf(_meta), ...options.meta };
  return writeJson([method, rest, meta, options.headers]);
}
