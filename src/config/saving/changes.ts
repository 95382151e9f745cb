import {
  fieldsOf,
  filterFields,
  isObject,
  isSameJson,
  itemsOf,
  mapValues,
  noop,
  remembered,
  valueAt,
} from '../../support/objects.js';
import { Entry } from '../entry.js';
import { FieldFault } from '../fields.js';
import { bothOf } from '../hosts/rules.js';
import type { Scope } from '../layout.js';
import { movesOf } from '../moves.js';
import { type Concealer, type EntryOrigin, originsOf, programOf, type Source } from '../origin.js';
import { readOrFail } from '../read-entry.js';
import { hasPlaceholder } from '../references.js';
import { diff, mapLeaves, own, putAt, textOf } from '../tree.js';
import type { ServerEntry, Template } from '../types.js';
import { References, withFullPaths } from '../variables.js';

/** One server as it is to be saved. */
export interface Change {
  /** As its holder has it, with values and with placeholders. */
  held: { entry: ServerEntry; template: Template };
  /** The same, laid over what others have saved since. */
  template: Template;
  /** Whether others have changed it too. */
  isMerged?: boolean;
  /** The text that it was read from. */
  origin?: EntryOrigin;
}

export const CHANGED_BY_BOTH = 'was changed both here and in the file since it was loaded: load it again';

/** What the holder of a config has changed, in terms of references and not of values. */
export class Changes {
  readonly byServer = new Map<string, Change>();
  private readonly byProgram = new Map<string, EntryOrigin[]>();
  private readonly scope: Scope;

  /**
   * `target` is the file as it is now, and `source` the load that the config comes from. `loaded` is the load of that
   * same file that the config, or one of its entries, comes from.
   */
  constructor(
    private readonly target: Source,
    private readonly source: Source | undefined,
    private readonly loaded: Source | undefined,
    private readonly concealer: Concealer,
  ) {
    this.scope = target.layout.scopeOf({ servers: {}, entries: [], host: target.layout.host });
    for (const origin of [...(source?.entries.values() ?? []), ...target.entries.values()]) {
      remembered(this.byProgram, programOf(origin.entry), () => []).push(origin);
    }
  }

  /** Throws a `FieldFault`, also where another writer has changed the same. */
  add(name: string, given: ServerEntry): void {
    const entry = plain(given);
    const [seen, namesake, present] = [this.loaded, this.source, this.target].map((each) => each?.entries.get(name));
    if (isSameJson(entry, seen?.entry)) return;

    const marked = originsOf(given).flatMap((each) => each.entry ?? []);
    const namesakes = [seen, namesake, present].flatMap((each) => each ?? []);
    const program = programOf(entry);
    const isCopyOf = ({ entry: { url, args = [], error } }: EntryOrigin) =>
      !error && url === entry.url && args.every((arg) => entry.args?.includes(arg));
    // A copy may have lost every mark. A save has brought the origin of a loaded entry up to date in `seen`.
    const found =
      marked[0] ??
      namesakes.find((each) => programOf(each.entry) === program) ??
      this.byProgram.get(program)?.find(isCopyOf);
    const latest = found?.variables === seen?.variables ? seen : found;
    const origin = latest?.entry.error && !entry.error ? undefined : latest;
    if (!origin && entry.error) throw new FieldFault('', 'could not be read, and this copy does not have its text');
    if (!origin && !entry.command && !entry.url) throw new FieldFault('', 'has neither "command" nor "url"');

    const template = this.templateFor(entry, origin, [...namesakes, ...marked]);
    const isMerged = seen && present && isChangedSince(seen, present);
    const merged = this.loaded ? laidOver(present, seen, template) : template;
    this.byServer.set(name, { held: { entry, template }, template: merged, isMerged, origin });
  }

  /** What is as in `origin` is what the file said there. Any part of the rest may have been filled in for one of `related`. */
  private templateFor(entry: ServerEntry, origin: EntryOrigin | undefined, related: EntryOrigin[]): Template {
    const { scope, concealer } = this;
    const expanded = related.concat(origin ?? []).map(({ variables }) => variables);
    // In code a reference is one for any host, also for a host that has none.
    const references = new References({ ...scope, isLiteral: false });

    function walk(now: unknown, was: unknown, template: unknown, field: string): unknown {
      if (isSameJson(now, was)) return template;
      if (Array.isArray(now)) {
        const moves = movesOf(itemsOf(was) as never, now as never).slice(0, now.length);
        return moves.map(({ place }, index) =>
          walk(now[index], itemsOf(was)[place], itemsOf(template)[place], `${field}[${index}]`),
        );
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

    const [now, was] = [entry, origin?.entry].map((each) => ({
      ...each,
      error: undefined,
      reason: undefined,
      advice: undefined,
    }));
    const removed = Object.keys(origin?.variables.fileEnv ?? {}).find(
      (name) => own(was?.env, name) && !own(entry.env, name),
    );
    if (removed) throw new FieldFault(`env.${removed}`, 'comes from the envFile, so it can be removed only there');
    // Another workspace or host would take a relative path, or `~`, for another one.
    const isMoved = origin?.scope.host !== scope.host || origin?.scope.workspace !== scope.workspace;
    const former = origin && (isMoved ? withFullPaths(templateOf(origin), origin.scope) : templateOf(origin));
    references.noteServer(walk(entry.env, was?.env, former?.env, 'env'), [entry.command, entry.args].flat());

    const template = walk(now, was, former, '') as Template;
    // Some hosts refuse a key of the other kind of server.
    const ofOtherKind = entry.command ? /^headers$/ : entry.url && /^(args|env|envFile|cwd)$/;
    const isHostsChoice = entry.cwd === scope.start && !former?.cwd;
    return mapLeaves(
      filterFields(
        { ...template },
        (_, key) => !(ofOtherKind && ofOtherKind.test(key)) && !(isHostsChoice && key === 'cwd'),
      ),
    );
  }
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
function plain(entry: ServerEntry): ServerEntry {
  const { args, env, headers } = entry;
  const texts = mapLeaves({ args, env, headers }, (leaf) => (leaf === null ? undefined : String(leaf)));
  return mapLeaves({ ...entry, ...texts, url: entry.url && String(entry.url), disabled: entry.disabled || undefined });
}
