import { FieldFault } from '../fields.js';
import { originsOf, programOf, type EntryOrigin, type Source, type Template } from '../origin.js';
import { append, diff, mapLeaves, putAt, same, valueAt } from '../tree.js';
import type { ServerEntry } from '../types.js';
import { forServer } from './checks.js';
import { templateFor, templateOf, type Destination } from './template.js';

/** One server as it is to be saved. */
export interface Change {
  /** As its holder has it, with values and with placeholders. */
  held: { entry: ServerEntry; template: Template };
  /** The same, laid over what others have saved since. */
  template: Template;
  /** The text that it was read from. */
  origin?: EntryOrigin;
}

/** By server. Undefined removes it. */
export type Changes = Map<string, Change | undefined>;

export interface Save extends Destination {
  target: Source;
  /** The load that the config comes from. */
  source?: Source;
  /** The load of the target's own file that the config, or one of its entries, comes from. */
  loaded?: Source;
}

const CHANGED_BY_BOTH = 'was changed both here and in the file since it was loaded: load it again';

/** What the holder of `servers` has changed. Throws a `ServerFault` where another writer has changed the same. */
export function changesOf(servers: Map<string, ServerEntry>, save: Save): Changes {
  const { source, loaded, target } = save;
  const changes: Changes = new Map();
  const byProgram = new Map<string, EntryOrigin[]>();
  for (const { entries } of source ? [source, target] : [target]) {
    for (const origin of entries.values()) append(byProgram, programOf(origin.entry), origin);
  }
  for (const [name, given] of servers) {
    const change = forServer(name, () => changeOf(name, given, save, byProgram));
    if (change) changes.set(name, change);
  }
  // Only the holder of a file's whole config has seen the servers that are missing from it.
  for (const [name, seen] of source && source === loaded ? source.entries : []) {
    const present = target.entries.get(name);
    if (servers.has(name) || !present) continue;
    forServer(name, () => {
      if (!same(asRead(seen), templateOf(present))) throw new FieldFault('', CHANGED_BY_BOTH);
    });
    changes.set(name, undefined);
  }
  return changes;
}

function changeOf(
  name: string,
  given: ServerEntry,
  save: Save,
  byProgram: Map<string, EntryOrigin[]>,
): Change | undefined {
  const entry = plain(given);
  const seen = save.loaded?.entries.get(name);
  const present = save.target.entries.get(name);
  if (same(entry, seen?.entry)) return undefined;

  const marked = originsOf(given).flatMap((each) => each.entry ?? []);
  const namesakes = [seen, save.source?.entries.get(name), present].flatMap((each) => each ?? []);
  const program = programOf(entry);
  const isCopyOf = ({ entry: { url, args = [], error } }: EntryOrigin) =>
    !error && url === entry.url && args.every((arg) => entry.args?.includes(arg));
  // A copy may have lost every mark. A save has brought the origin of a loaded entry up to date in `seen`.
  const found =
    marked[0] ?? namesakes.find((each) => programOf(each.entry) === program) ?? byProgram.get(program)?.find(isCopyOf);
  const origin = found?.variables === seen?.variables ? seen : found;
  const base = origin?.entry.error !== undefined && entry.error === undefined ? undefined : origin;
  if (!base && entry.error) throw new FieldFault('', 'could not be read, and this copy does not have its text');
  if (!base && !entry.command && !entry.url) throw new FieldFault('', 'has neither "command" nor "url"');

  const expanded = [...namesakes, ...marked, ...(base ? [base] : [])].map(({ variables }) => variables);
  const template = templateFor(entry, base, expanded, save);
  const merged = save.loaded ? laidOver(present, seen, template) : template;
  return { held: { entry, template }, template: merged, origin: base };
}

function laidOver(present: EntryOrigin | undefined, seen: EntryOrigin | undefined, template: Template): Template {
  const [now, read] = [present && templateOf(present), seen && asRead(seen)];
  const merged = { server: mapLeaves(now) };
  for (const { path, value } of diff(seen && templateOf(seen), template)) {
    const theirs = valueAt(now, path);
    if ((seen && !now) || (!same(theirs, valueAt(read, path)) && !same(theirs, value))) {
      throw new FieldFault(now ? path.join('.') : '', CHANGED_BY_BOTH);
    }
    putAt(merged, ['server', ...path], value);
  }
  return merged.server ?? template;
}

/** Makes `loaded` the base of the next save. A change of others that the holder has yet to see is no part of it. */
export function noteSaved(servers: Map<string, ServerEntry>, changes: Changes, save: Save, after: Source): void {
  const { source, loaded, target } = save;
  if (!loaded) return;
  if (source === loaded) for (const name of loaded.entries.keys()) if (!servers.has(name)) loaded.entries.delete(name);
  for (const [name, change] of changes) {
    const [seen, present, saved] = [loaded, target, after].map(({ entries }) => entries.get(name));
    if (!change || !saved) continue;
    const isMerged = seen && present && !same(asRead(seen), templateOf(present));
    const read = isMerged ? change.held.template : templateOf(saved);
    loaded.entries.set(name, { ...saved, variables: (change.origin ?? saved).variables, ...change.held, read });
  }
}

function asRead(seen: EntryOrigin): Template {
  return seen.read ?? templateOf(seen);
}

/** A copy that is data alone, with text where a file gives text. */
function plain(entry: ServerEntry): ServerEntry {
  const { args, env, headers } = entry;
  const texts = mapLeaves({ args, env, headers }, (leaf) => (leaf === null ? undefined : String(leaf)));
  return mapLeaves({ ...entry, ...texts, url: entry.url && String(entry.url), disabled: entry.disabled || undefined });
}
