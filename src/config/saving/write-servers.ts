import type { JsonObject } from '../../support/objects.js';
import { matches } from '../../support/wildcard.js';
import type { Surroundings } from '../entry-fields.js';
import { unreadKeys } from '../entry-keys.js';
import { FieldFault, type Field } from '../fields.js';
import type { Limits } from '../hosts/host.js';
import { limitsIn, writeSwitches } from '../hosts/limits.js';
import { programOf, type EntryOrigin, type Source, type Template } from '../origin.js';
import { looksLikeCredential } from '../remarks.js';
import { PREAPPROVES } from '../restrictions.js';
import type { Section } from '../sections.js';
import { isTable, Literal, mapLeaves, same, tableOf } from '../tree.js';
import type { ConfigFormat } from '../types.js';
import type { Scope } from '../unexpanded.js';
import type { Change, Changes } from './changes.js';
import { forServer } from './checks.js';
import { ServerLists } from './server-lists.js';
import { ownTemplateOf, templateOf } from './template.js';
import { EntryWriter, transportOf } from './write-entry.js';

/** Makes the changes in `tree`, a copy of the target's. Throws a `ServerFault`. */
export function writeServers(tree: JsonObject, changes: Changes, target: Source, scope: Scope): void {
  const { layout } = target;
  const lists = new ServerLists(tree, layout, target.options.file ?? '');
  const saved = new Map([...changes].filter((each): each is [string, Change] => each[1] !== undefined));
  for (const name of changes.keys()) if (!saved.has(name)) lists.remove(name);
  const outside = writeLimits(tree, saved, target);
  const surroundings = new Map<Section, Surroundings>();

  function writeServer(name: string, { template, origin }: Change): void {
    const present = target.entries.get(name);
    const refusal = refusalOf(name, template);
    if (refusal && !(present && refusalOf(name, templateOf(present)))) {
      throw new FieldFault('', `would not work, since ${layout.named?.name} ${refusal}`);
    }
    const isOfThisFile = origin?.path === target.path;
    const transport = template.error === undefined ? transportOf(template) : undefined;
    const section = lists.sectionFor(name, transport, isOfThisFile ? origin?.name : undefined);
    const around = surroundings.get(section) ?? layout.surroundings(section);
    surroundings.set(section, around);

    const isBrought = origin && !(isOfThisFile && origin.name === name && present);
    const brought = isBrought ? broughtAlong(origin, template, around) : {};
    const base = isBrought && (isOfThisFile || template.error !== undefined) ? origin : present;
    const { raw, before } = draftOf(base, template, around);
    const stated = toState(
      template,
      outside(name),
      base === present && present && before ? templateOf(present) : {},
      before,
    );
    // What the host would give or allow the server of this name is not for another that takes its place.
    const isReplaced = present && (!origin || isBrought) && programOf(template) !== programOf(templateOf(present));
    if (isReplaced && base === present && isTable(raw)) {
      for (const field of unreadKeys(raw, around.host)) if (isGrant(field)) delete raw[field.key];
    }
    const written = isTable(raw)
      ? new EntryWriter({ ...raw, ...brought }, around, scope).update(before ?? {}, stated)
      : raw;
    lists.set(section, name, isBrought && !isOfThisFile ? fitFor(layout.format, written) : written);
  }

  function refusalOf(name: string, template: Template): string | undefined {
    const transport = transportOf(template);
    if (template.url && layout.named?.lacks?.includes(transport)) return `takes no "url" of the type ${transport}`;
    return layout.named?.refuses?.(name, template);
  }

  for (const [name, change] of saved) forServer(name, () => writeServer(name, change));
  lists.write();
}

/** The keys that only its host knows go with an entry into another file of that host. */
function broughtAlong(origin: EntryOrigin, template: Template, { host }: Surroundings): JsonObject {
  const unread = unreadOf(origin);
  if (origin.around.host === host) return unread;
  if (template.error !== undefined) throw new FieldFault('', `cannot be converted, since ${template.error}`);
  const credential = Object.entries(unread).find(([key, value]) => looksLikeCredential({ key, value }));
  if (credential) throw new FieldFault(credential[0], 'cannot be converted, and the server may not work without it');
  return {};
}

function isGrant(field: Field): boolean {
  return looksLikeCredential(field) || PREAPPROVES.test(field.key);
}

/** As much of an entry's text as still holds, and what that says, if it says anything. */
function draftOf(base: EntryOrigin | undefined, template: Template, around: Surroundings) {
  if (!base) return { raw: {} };
  const before = ownTemplateOf(base);
  const isSameKind = !before.error && !template.url === !before.url && base.around.type === around.type;
  return isSameKind || template.error !== undefined ? { raw: mapLeaves(base.raw), before } : { raw: unreadOf(base) };
}

function unreadOf({ raw, around }: EntryOrigin): JsonObject {
  const fields = unreadKeys(tableOf(raw), around.host);
  return mapLeaves(Object.fromEntries(fields.map(({ key, value }) => [key, value])));
}

/** A literal from another format, such as YAML's `007` or `True`, becomes text unless every format reads it alike. */
function fitFor<T>(format: ConfigFormat, value: T): T {
  return mapLeaves(value, (leaf) => {
    if (!(leaf instanceof Literal)) return leaf;
    if (leaf.value === null) return format === 'toml' ? undefined : null;
    return /^(true|false|-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?)$/.test(leaf.text) ? leaf : leaf.text;
  });
}

/** Writes the switches and tool lists that the host keeps outside the entries, and gives the reader of the outcome. */
function writeLimits(tree: JsonObject, saved: Map<string, Change>, { layout, entries, path }: Source) {
  const read = () => limitsIn(tree, layout.scopes(tree), layout.host, path);
  const before = read();
  const isOff = new Map<string, boolean>();
  const toolLists = new Map<string, Limits>();
  for (const [name, { template }] of saved) {
    const origin = entries.get(name);
    const present = origin && templateOf(origin);
    if (!present || !same(present.disabled, template.disabled)) isOff.set(name, template.disabled === true);
    // A rule for a server that is not listed yet stays, unless it leaves that server no tool.
    const had = present ?? (before(name).includeTools?.length === 0 ? before(name) : {});
    const isSame = same([had.includeTools, had.excludeTools], [template.includeTools, template.excludeTools]);
    if (!isSame && template.error === undefined) toolLists.set(name, template);
  }
  writeSwitches(layout.scopes(tree), layout.host, isOff);
  if (toolLists.size > 0) layout.host?.rules?.write?.(tree, toolLists, path ?? '');
  return read();
}

/** What the entry itself must say. `present` is what the file says of it now, and `written` what its own text does. */
function toState(template: Template, outside: Limits, present: Limits, written: Limits = {}): Template {
  const stated = { ...template, ...beyond(template, outside) };
  // What has not changed stays as it is written, in the entry or outside it.
  for (const field of ['disabled', 'includeTools', 'excludeTools'] as const) {
    if (present[field] && same(template[field], present[field])) Object.assign(stated, { [field]: written[field] });
  }
  return stated;
}

/** The limits that the entry must state, because the rest of the file does not. */
function beyond({ disabled, includeTools, excludeTools }: Limits, outside: Limits): Limits {
  const unbarred = excludeTools?.filter((tool) => !outside.excludeTools?.some((barred) => matches(barred, tool)));
  return {
    disabled: outside.disabled ? undefined : disabled,
    includeTools: same(includeTools, outside.includeTools) || includeTools?.includes('*') ? undefined : includeTools,
    excludeTools: unbarred?.length ? unbarred : undefined,
  };
}
