import type { Call } from '../session/call.js';
import type { Partition } from '../session/partition.js';
import type { Change } from '../session/parts.js';
import { Recent } from '../support/collections.js';
import { writeJson } from '../support/json.js';
import { fieldsOf } from '../support/objects.js';
import { freshFor } from './follow.js';

const MOST_ENTRIES = 256;
const MOST_CHARS = 8 * 2 ** 20;
const LONGEST_TTL = 24 * 3600 * 1000;

const OUTDATED_BY: Record<string, Change> = {
  'tools/list': 'notifications/tools/list_changed',
  'prompts/list': 'notifications/prompts/list_changed',
  'resources/list': 'notifications/resources/list_changed',
  'resources/templates/list': 'notifications/resources/list_changed',
  // The notification may name a part of what was read, so no read is trusted.
  'resources/read': 'notifications/resources/updated',
};

interface Entry {
  method: string;
  /** As text, so that callers cannot change each other's copies. */
  json: string;
  /** Unless it is public. */
  onlyFor?: Partition;
  isFresh(): boolean;
}

export function isCacheable(method: string): boolean {
  return Object.hasOwn(OUTDATED_BY, method);
}

/** Keeps results for as long as their `ttlMs` allows, and until the server announces a change or the connection ends. */
export class ResultCache {
  readonly #entries = new Recent<string, Entry>(MOST_ENTRIES);

  async through(call: Call, fresh: boolean | undefined, partition: Partition, fetch: () => Promise<unknown>) {
    const { method } = call;
    const key = keyOf(call);
    const entry = this.#entries.get(key);
    if (!fresh && entry?.isFresh() && (entry.onlyFor ?? partition) === partition) {
      this.#entries.set(key, entry);
      return JSON.parse(entry.json) as unknown;
    }
    // Even if the server refuses now, what it said before no longer holds.
    this.#entries.delete(key);
    const change = OUTDATED_BY[method] as Change;
    const announced = partition.parts.state.changes[change];
    const result = await fetch();
    const { ttlMs, cacheScope } = fieldsOf(result);
    const onlyFor = cacheScope === 'public' ? undefined : partition;
    if (typeof ttlMs !== 'number' || ttlMs <= 0 || onlyFor?.latest?.channel.transport.credentialsVary) return result;
    const isFresh = freshFor(Math.min(ttlMs, LONGEST_TTL), partition, change, announced);
    const json = JSON.stringify(result);
    if (json.length <= MOST_CHARS / 2) this.#store(key, { method, json, onlyFor, isFresh });
    return result;
  }

  holds(method: string): boolean {
    return [...this.#entries.values()].some((entry) => entry.method === method);
  }

  /** The least recently used make room. */
  #store(key: string, entry: Entry): void {
    let chars = 0;
    for (const { json } of this.#entries.set(key, entry).values()) chars += json.length;
    for (const [oldest, { json }] of this.#entries) {
      if (chars <= MOST_CHARS) return;
      this.#entries.delete(oldest);
      chars -= json.length;
    }
  }
}

/** All that may shape the result: a trace id does not. */
function keyOf({ method, params = {}, options }: Call): string {
  const { _meta, ...rest } = params;
  const { traceparent, tracestate, progressToken, ...meta } = { ...fieldsOf(_meta), ...options.meta };
  return writeJson([method, rest, meta, options.headers]);
}
