import { isObject } from '../support/objects.js';
import type { Entry } from './entry.js';
import type { FieldFault } from './fields.js';
import type { Limits } from './hosts/rules.js';
import type { Layout, Scope } from './layout.js';
import type { Section } from './sections.js';
import type { ServerEntry, Template } from './types.js';
import type { Variables } from './variables.js';

/** The text that a config was read from. */
export interface Source {
  layout: Layout;
  /** The real path of the file, if there is one. */
  path?: string;
  /** Each server as the holder of this config had it at the load, or at the last save into the same file. */
  entries: Map<string, EntryOrigin>;
}

export interface EntryOrigin extends Pick<Source, 'path'> {
  name: string;
  section: Section;
  scope: Scope;
  written: Entry;
  /** A copy of the entry as it was handed out. */
  entry: ServerEntry;
  /** The switches and tool lists that stand outside it. */
  outside: Limits;
  /** One that is not followed, and so fails it. */
  restriction?: FieldFault;
  variables: Variables;
  /** That of `entry`, once a save has needed it. */
  template?: Template;
  /** After a save: that of the file, as far as the holder has seen it. */
  read?: Template;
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

/** What tells one server from another: its URL's origin, or its command with the package or script that this runs. */
export function programOf({ command, args, url }: ServerEntry): string {
  return JSON.stringify([command, args?.find((arg) => !arg.startsWith('-')), url?.split(/[/?]/, 3)]);
}
