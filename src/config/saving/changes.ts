import {
  fieldsOf,
  isContainer,
  isObject,
  isSameJson,
  itemsOf,
  type JsonObject,
  mapValues,
  noop,
  remembered,
  valueAt,
} from '../../support/objects.js';
import { Entry } from '../entry.js';
import { FieldFault } from '../fields.js';
import { bothOf } from '../hosts/rules.js';
import { movesOf } from '../moves.js';
import { Concealer, type EntryOrigin, originsOf, programOf, type Source } from '../origin.js';
import { readOrFail } from '../read-entry.js';
import { hasPlaceholder } from '../references.js';
import { diff, isPlain, mapLeaves, own, putAt, textOf } from '../tree.js';
import type { ServerEntry, Template } from '../types.js';
import { References, withFullPaths } from '../variables.js';

/** One server as it is to be saved. */
export interface Change {
  name: string;
  /** As its holder has it, with values and with placeholders. */
  held: { entry: ServerEntry; template: Template };
  /** The same, laid over what others have saved since. */
  template: Template;
  /** The text that it was read from. */
  origin?: EntryOrigin;
  /** The server of this name as the holder last saw it in the file, and as it is there now. */
  seen?: EntryOrigin;
  present?: EntryOrigin;
}

/** The fields that say why an entry failed, which its holder cannot change. */
const FAILURE = /^(error|reason|advice)$/;
const OF_COMMANDS = ['args', 'env', 'envFile', 'cwd'] as const;

export const CHANGED_BY_BOTH = 'was changed both here and in the file since it was loaded: load it again';

/**
 * Gives what finds the holder's change to a server, in terms of references and not of values. That throws a
 * `FieldFault`, also where another writer has changed the same. `target` is the file as it is now, and `source` the
 * load that the config comes from. `loaded` is the load of that same file that the config, or an entry, comes from.
 */
export function changeFinder(fileText: string, target: Source, source?: Source, loaded?: Source) {
  const scope = target.layout.scopeOf({ servers: {}, entries: [], host: target.layout.host });
  const concealer = new Concealer(fileText);
  const byProgram = new Map<string, EntryOrigin[]>();
  for (const origin of [...(source?.entries.values() ?? []), ...target.entries.values()]) {
    remembered(byProgram, programOf(origin.entry), () => []).push(origin);
  }

  function changeTo(name: string, given: ServerEntry): Change | undefined {
    const entry = plain(fieldsOf(given));
    const [seen, namesake, present] = [loaded, source, target].map((each) => each?.entries.get(name));
    if (isSameJson(entry, seen?.entry)) return undefined;

    const marked = originsOf(given).flatMap((each) => each.entry ?? []);
    const namesakes = [seen, namesake, present].flatMap((each) => each ?? []);
    const program = programOf(entry);
    const isCopyOf = ({ entry: { url, args = [], error } }: EntryOrigin) =>
      !error && url === entry.url && args.every((arg) => entry.args?.includes(arg));
    // A copy may have lost every mark. A save has brought the origin of a loaded entry up to date in `seen`.
    const found =
      marked[0] ??
      namesakes.find((each) => programOf(each.entry) === program) ??
      byProgram.get(program)?.find(isCopyOf);
    const latest = found?.variables === seen?.variables ? seen : found;
    const origin = latest?.entry.error && !entry.error ? undefined : latest;
    if (!origin && entry.error) throw new FieldFault('', 'could not be read, and this copy does not have its text');
    if (!origin && !entry.command && !entry.url) throw new FieldFault('', 'has neither "command" nor "url"');

    const template = templateFor(entry, origin, [...namesakes, ...marked]);
    const merged = loaded ? laidOver(present, seen, template) : template;
    return { name, held: { entry, template }, template: merged, origin, seen, present };
  }

  /** What is as in `origin` is what the file said there. Any part of the rest may have been filled in for one of `related`. */
  function templateFor(entry: ServerEntry, origin: EntryOrigin | undefined, related: EntryOrigin[]): Template {
    const expanded = related.concat(origin ?? []).map(({ variables }) => variables);
    // In code a reference is one for any host, also for a host that has none.
    const references = new References({ ...scope, isLiteral: false });

    function walk(now: unknown, was: unknown, template: unknown, field: string): unknown {
      if (isSameJson(now, was) || FAILURE.test(field)) return template;
      if (Array.isArray(now)) {
        const moves = movesOf(itemsOf(was), now).slice(0, now.length);
        return moves.map((move) => walk(move.now, move.was, itemsOf(template)[move.place], `${field}[${move.key}]`));
      }
      if (isObject(now)) {
        return mapValues({ ...fieldsOf(template), ...now }, (_, key) =>
          walk(own(now, key), valueAt(was, [key]), valueAt(template, [key]), field ? `${field}.${key}` : key),
        );
      }
      if (typeof now !== 'string' || field === 'type') return now;
      if (hasPlaceholder(now)) throw new FieldFault(field, 'holds a NUL');
      return references.expand(concealer.conceal(now, field, entry, expanded, textOf(template)), field, now);
    }

    const was = origin?.entry;
    const removed = Object.keys(origin?.variables.fileEnv ?? {}).find(
      (name) => own(was?.env, name) && !own(entry.env, name),
    );
    if (removed) throw new FieldFault(`env.${removed}`, 'comes from the envFile, so it can be removed only there');
    // Another workspace or host would take a relative path, or `~`, for another one.
    const isMoved = origin?.scope.host !== scope.host || origin?.scope.workspace !== scope.workspace;
    const former = origin && (isMoved ? withFullPaths(templateOf(origin), origin.scope) : templateOf(origin));
    references.noteServer(walk(entry.env, was?.env, former?.env, 'env'), [entry.command, entry.args].flat());

    const template = mapLeaves(walk(entry, was, former, '') as Template);
    // Some hosts refuse a key of the other kind of server.
    if (entry.command) delete template.headers;
    else if (entry.url) for (const key of OF_COMMANDS) delete template[key];
    if (entry.cwd === scope.start && !former?.cwd) delete template.cwd;
    return template;
  }

  return changeTo;
}

/** What the text of an entry says by itself. */
export function ownTemplateOf({ written, scope }: EntryOrigin): Template {
  const entry = new Entry(written.original, { scope, warn: noop, references: new References(scope) });
  return readOrFail(entry, ({ field, message }) => `"${field}" ${message}`);
}

/** With the switches and tool lists that stand outside the entry. */
export function templateOf(origin: EntryOrigin): Template {
  if (!origin.template) {
    const template = ownTemplateOf(origin);
    origin.template = mapLeaves({ ...template, ...bothOf(template, origin.outside) });
  }
  return origin.template;
}

export function isChangedSince(seen: EntryOrigin, present: EntryOrigin): boolean {
  return !isSameJson(asRead(seen), templateOf(present));
}

function asRead(seen: EntryOrigin): Template {
  return seen.read ?? templateOf(seen);
}

function laidOver(present: EntryOrigin | undefined, seen: EntryOrigin | undefined, template: Template): Template {
  const [now, read] = [present && templateOf(present), seen && asRead(seen)];
  const merged = { server: mapLeaves(now) };
  for (const { path, value } of diff(seen && templateOf(seen), template)) {
    const theirs = valueAt(now, path);
    if ((seen && !now) || (!isSameJson(theirs, valueAt(read, path)) && !isSameJson(theirs, value))) {
      throw new FieldFault(now ? path.join('.') : '', CHANGED_BY_BOTH);
    }
    putAt(merged, ['server', ...path], value);
  }
  return merged.server ?? template;
}

/** A copy that is data alone, with text where a file gives text. */
function plain(given: JsonObject): ServerEntry {
  const entry: JsonObject = { ...given, url: given.url instanceof URL ? given.url.href : given.url };
  const [code] = Object.entries(entry).find(([, value]) => !isData(value)) ?? [];
  if (code) throw new FieldFault(code, 'is code, which a file cannot hold');
  const { args, env, headers, disabled } = entry;
  const texts = mapLeaves({ args, env, headers }, (leaf) => (leaf === null ? undefined : String(leaf)));
  return mapLeaves<JsonObject>({ ...entry, ...texts, disabled: disabled || undefined });
}

function isData(value: unknown): boolean {
  if (!isContainer(value)) return typeof value !== 'function';
  return (Array.isArray(value) || isPlain(value)) && Object.values(value).every(isData);
}
