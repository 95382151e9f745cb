// Changes the tree of the file that is being saved, one server at a time. Each function throws a `FieldFault`.
import { matches } from '../../support/matching.js';
import { fieldsOf, isObject, isSameJson, type JsonObject, noop } from '../../support/objects.js';
import { Entry, type Field } from '../entry.js';
import { FieldFault } from '../fields.js';
import { addTo, type Limits, switchOn } from '../hosts/rules.js';
import { transportOf } from '../hosts/table.js';
import type { Layout, Scope } from '../layout.js';
import { type EntryOrigin, programOf, type Source } from '../origin.js';
import { foreignIn, looksLikeCredential, PREAPPROVES } from '../restrictions.js';
import { type Section, setServer } from '../sections.js';
import { mapLeaves } from '../tree.js';
import type { Template } from '../types.js';
import { type Change, CHANGED_BY_BOTH, isChangedSince, ownTemplateOf, templateOf } from './changes.js';
import { EntryWriter } from './write-entry.js';

/** A server of one of Claude Code's projects goes from there alone. */
export function removeServer({ layout, entries }: Source, name: string, seen?: EntryOrigin): void {
  const present = entries.get(name);
  if (!present) return;
  if (seen && isChangedSince(seen, present)) throw new FieldFault('', CHANGED_BY_BOTH);
  const holders = layout.sections.filter((section) => section.entries.some(([each]) => each === name));
  for (const section of layout.isProjects(present.scope) ? [present.scope] : holders) setServer(section, name);
}

export function writeServer(target: Source, { name, template, origin, present }: Change): void {
  const { layout } = target;
  const refusal = layout.named?.refuses?.(template, name);
  if (refusal && !(present && layout.named?.refuses?.(templateOf(present), name))) {
    throw new FieldFault('', `would not work, since ${layout.named?.name} ${refusal}`);
  }
  const isOfThisFile = origin?.path === target.path;
  const scope = sectionFor(target, name, template, isOfThisFile ? origin?.name : undefined);

  // One that comes from another file or name brings its own keys. `base` is the entry whose text is changed.
  const isBrought = origin && !(isOfThisFile && origin.name === name && present);
  const brought = isBrought ? broughtAlong(origin, template, scope) : [];
  const base = isBrought && (isOfThisFile || template.error) ? origin : present;
  if (template.error && !isObject(base?.written.original)) return setServer(scope, name, base?.written.original);

  const { raw, before } = draftOf(base, template, scope);
  // What the host would give or allow the server of this name is not for another that takes its place.
  if (present && base === present && (!origin || isBrought) && programOf(template) !== programOf(templateOf(present))) {
    for (const field of present.written.unread)
      if (looksLikeCredential(field) || PREAPPROVES.test(field.key)) delete raw[field.key];
  }

  const outside = writeLimits(layout, name, template, present && templateOf(present));
  // Like any key of the host's own, `oauth` is not taken out for being absent.
  const stated = { oauth: before?.oauth, ...template, ...beyond(template, outside) };
  // A limit that has not changed stays as it is written, in the entry or outside it.
  const limits = before && present && base === present ? templateOf(present) : {};
  for (const field of ['disabled', 'includeTools', 'excludeTools'] as const) {
    if (limits[field] && isSameJson(template[field], limits[field]))
      Object.assign(stated, { [field]: before?.[field] });
  }

  const written = new EntryWriter({ ...raw, ...tableOf(brought) }, scope).update(before ?? {}, stated);
  const [foreign] = foreignIn(new Entry(written, { scope, warn: noop }), before && base?.written.raw);
  if (foreign) throw foreign;
  setServer(scope, name, written);
}

/** Where a server is or belongs. In a Spring file, one whose transport has changed leaves its old group. */
function sectionFor(target: Source, name: string, template: Template, formerName = name): Scope {
  const { layout, entries } = target;
  const transport = template.error ? undefined : transportOf(template);
  const fits = ({ type }: Section) => !type || !transport || type === transport;
  const section = (entries.get(name) ?? entries.get(formerName))?.scope;
  if (section && fits(section)) return section;
  removeServer(target, name);
  return layout.sections.find((each) => fits(each) && !layout.isProjects(each)) ?? layout.addSection(transport);
}

/** As much of an entry's text as still holds, and what that says, if it says anything. */
function draftOf(
  base: EntryOrigin | undefined,
  template: Template,
  { type }: Scope,
): { raw: JsonObject; before?: Template } {
  if (!base) return { raw: {} };
  const before = ownTemplateOf(base);
  const isSameKind = !before.error && !template.url === !before.url && base.scope.type === type;
  const { original, unread } = base.written;
  return isSameKind || template.error ? { raw: mapLeaves(fieldsOf(original)), before } : { raw: tableOf(unread) };
}

/** The keys that only its host knows go with an entry into another file of that host. */
function broughtAlong({ written, scope }: EntryOrigin, { error }: Template, { host }: Scope): Field[] {
  if (scope.host === host) return written.unread;
  if (error) throw new FieldFault('', `cannot be converted, since ${error}`);
  written.unread.find(looksLikeCredential)?.fail('cannot be converted, and the server may not work without it');
  return [];
}

function tableOf(fields: Field[]): JsonObject {
  return Object.fromEntries(fields.map(({ key, value }) => [key, value]));
}

/** Writes the switch and the tool lists where the host keeps those outside the entries, and gives the outcome. */
function writeLimits(layout: Layout, name: string, wanted: Template, present?: Limits): Limits {
  const { host, tree, tables, options } = layout;
  if (!present || present.disabled !== wanted.disabled) {
    if (wanted.disabled !== true) for (const table of tables) switchOn(table, name);
    else if (host?.offList) addTo(tree, host.offList, name);
  }
  // A rule for a server that is not listed yet stays, unless it leaves that server no tool.
  const had = present ?? (layout.limits()(name).includeTools?.length === 0 ? { includeTools: [] } : {});
  const isSame = isSameJson(had.includeTools, wanted.includeTools) && isSameJson(had.excludeTools, wanted.excludeTools);
  if (!isSame && !wanted.error) host?.rules?.write?.(tree, name, wanted, options.file ?? '');
  return layout.limits()(name);
}

/** The limits that the entry must state, because the rest of the file does not. */
function beyond({ disabled, includeTools, excludeTools }: Limits, outside: Limits): Limits {
  const unbarred = excludeTools?.filter((tool) => !outside.excludeTools?.some((barred) => matches(barred, tool)));
  return {
    disabled: outside.disabled ? undefined : disabled,
    includeTools:
      isSameJson(includeTools, outside.includeTools) || includeTools?.includes('*') ? undefined : includeTools,
    excludeTools: unbarred?.length ? unbarred : undefined,
  };
}
