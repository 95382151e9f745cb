import { isObject } from '../../support/objects.js';
import type { ConfigDocument } from './document.js';
import type { Surroundings } from './read-entry.js';
import type { ConfigOptions, ServerEntry } from './types.js';
import type { Variables } from './variables.js';

/** The text that a config was read from. */
export interface Source {
  document: ConfigDocument;
  options: ConfigOptions;
  entries: Map<string, EntryOrigin>;
  /** The servers that the holder of this config has seen in the file. Others were added behind its back. */
  known: Set<string>;
}

export interface EntryOrigin {
  raw: unknown;
  around: Surroundings;
  /** A copy of the entry as it was handed out. */
  entry: ServerEntry;
  variables: Variables;
}

export interface Origin {
  source: Source;
  entry?: EntryOrigin;
}

const ORIGIN = Symbol.for('rx-mcp.configOrigin');

/**
 * Hides the origin on an object and on those inside it, so that some still have it after a copy by spreading.
 * It holds every variable, so it is behind a function, where no inspection finds it.
 */
export function markOrigin(object: object, origin: Origin): void {
  for (const part of [object, ...Object.values(object)]) {
    if (typeof part === 'object' && !(ORIGIN in part)) Object.defineProperty(part, ORIGIN, { value: () => origin });
  }
}

/** The origins of an object and of those inside it, its own first. */
export function originsOf(object: unknown): Origin[] {
  if (!isObject(object)) return [];
  return [object, ...Object.values(object)].flatMap(
    (part) => (part as { [ORIGIN]?(): Origin } | undefined)?.[ORIGIN]?.() ?? [],
  );
}
