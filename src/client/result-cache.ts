import type { Call } from '../session/call.js';
import type { Partition } from '../session/partition.js';
import type { Change } from '../session/parts.js';
import { writeJson } from '../support/json.js';
import { fieldsOf } from '../support/objects.js';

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
  isPublic: boolean;
  /** Where it came from, and how things stood then. */
  partition: Partition;
  losses: number;
  announced: number;
  expires: number;
}

export function isCacheable(method: string): boolean {
  return Object.hasOwn(OUTDATED_BY, method);
}

/** Keeps results for as long as their `ttlMs` allows, and until the server announces a change or the connection ends. */
export class ResultCache {
  /** Least recently used first. */
  readonly #entries = new Map<string, Entry>();
  #chars = 0;

  async through(call: Call, fresh: boolean | undefined, partition: Partition, fetch: () => Promise<unknown>) {
    const { method } = call;
    const key = keyOf(call);
    const announced = partition.parts.state.changes[OUTDATED_BY[method] as Change];
    const entry = this.#entries.get(key);
    const isOwn = entry && (entry.isPublic || entry.partition === partition);
    const isCurrent = isOwn && entry.announced === announced && entry.losses === entry.partition.losses;
    if (isCurrent && !fresh && performance.now() < entry.expires) {
      this.#store(key, entry);
      return JSON.parse(entry.json) as unknown;
    }
    // Even if the server refuses now, what it said before no longer holds.
    this.#remove(key);
    const result = await fetch();
    const { ttlMs, cacheScope } = fieldsOf(result);
    const isPublic = cacheScope === 'public';
    const { losses, latest } = partition;
    if (typeof ttlMs !== 'number' || ttlMs <= 0 || (!isPublic && latest?.channel.transport.credentialsVary))
      return result;
    const expires = performance.now() + Math.min(ttlMs, LONGEST_TTL);
    const json = JSON.stringify(result);
    if (json.length <= MOST_CHARS / 2)
      this.#store(key, { method, json, isPublic, partition, losses, announced, expires });
    return result;
  }

  holds(method: string): boolean {
    return [...this.#entries.values()].some((entry) => entry.method === method);
  }

  #store(key: string, entry: Entry): void {
    this.#remove(key);
    this.#entries.set(key, entry);
    this.#chars += entry.json.length;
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
