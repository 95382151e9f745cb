import { noop, type JsonObject } from '../../support/objects.js';
import { spellingsFor } from '../entry-keys.js';
import type { Concealer } from '../expanded-values.js';
import { FieldFault, keysIn } from '../fields.js';
import { bothOf } from '../hosts/limits.js';
import type { EntryOrigin, Template } from '../origin.js';
import { readOrFail } from '../parse-config.js';
import { hasPlaceholder } from '../placeholders.js';
import { scriptsIn } from '../read-local.js';
import { formerPlaces, isTable, mapLeaves, own, same, valueAt } from '../tree.js';
import type { ServerEntry } from '../types.js';
import { Unexpanded, type Scope } from '../unexpanded.js';
import { ValueReader } from '../value-reader.js';
import { withHome, type Variables } from '../variables.js';

const NOT_TEXTS = [
  'disabled',
  'requestTimeout',
  'initializationTimeout',
  'heartbeatInterval',
  'maxConcurrency',
] as const;

/** What the text of an entry says by itself. A switch or a number that a variable gives stands as its placeholder. */
export function ownTemplateOf({ raw, around, variables }: EntryOrigin): Template {
  const references = new Unexpanded({ ...variables.scope, start: undefined });
  const open: JsonObject = {};
  function settled(table: JsonObject): JsonObject {
    const rest = { ...table };
    const spellings = spellingsFor(table, around.host);
    for (const field of NOT_TEXTS) {
      for (const key of keysIn(table, spellings[field])) {
        const text = typeof table[key] === 'string' && references.expand(table[key], key);
        if (hasPlaceholder(text)) [open[field], rest[key]] = [text, undefined];
      }
    }
    return rest;
  }
  const defaults = settled(around.defaults ?? {});
  const values = new ValueReader(noop, references, true);
  const explain = ({ field, message }: FieldFault) => `"${field}" ${message}`;
  const entry = readOrFail(isTable(raw) ? settled(raw) : raw, values, { ...around, defaults }, explain);
  return { ...entry, ...open, ...(references.envFiles.length > 0 && { envFile: references.envFiles }) };
}

/** With the switches and tool lists that stand outside the entry. */
export function templateOf(origin: EntryOrigin): Template {
  if (!origin.template) {
    const template = ownTemplateOf(origin);
    origin.template = mapLeaves({ ...template, ...bothOf(template, origin.outside) });
  }
  return origin.template;
}

export interface Destination {
  scope: Scope;
  concealer: Concealer;
}

/**
 * The template for an entry as its holder has it now. What is as in `base` is what the file said there. `expanded` is
 * what has filled in any part of it. Throws a `FieldFault`.
 */
export function templateFor(
  entry: ServerEntry,
  base: EntryOrigin | undefined,
  expanded: Variables[],
  { scope, concealer }: Destination,
): Template {
  // In code a reference is one for any host, also for a host that has none.
  const references = new Unexpanded({ ...scope, isNamed: false });
  const scripts = scriptsIn([entry.command, entry.args].flat());

  function walk(now: unknown, was: unknown, template: unknown, field: string): unknown {
    if (same(now, was)) return template;
    if (Array.isArray(now)) {
      const [items, templates] = Array.isArray(was) && Array.isArray(template) ? [was, template] : [[], []];
      return formerPlaces(items, now).map((place = -1, index) =>
        walk(now[index], items[place], templates[place], `${field}[${index}]`),
      );
    }
    if (isTable(now)) {
      const inner = (key: string) =>
        walk(own(now, key), valueAt(was, [key]), valueAt(template, [key]), field ? `${field}.${key}` : key);
      return Object.fromEntries(Object.keys({ ...(template as object), ...now }).map((key) => [key, inner(key)]));
    }
    if (typeof now !== 'string' || field === 'type') return now;
    if (hasPlaceholder(now)) throw new FieldFault(field, 'holds a NUL');
    const text = concealer.conceal(now, field, entry, expanded, hasPlaceholder(template) ? template : '');
    references.scripts = scripts.includes(now) ? [text] : [];
    return references.expand(text, field);
  }

  const [now, was] = [entry, base?.entry].map((each) => ({
    ...each,
    error: undefined,
    reason: undefined,
    advice: undefined,
  }));
  const removed = Object.keys(base?.variables.fileEnv ?? {}).find(
    (name) => own(was?.env, name) && !own(entry.env, name),
  );
  if (removed) throw new FieldFault(`env.${removed}`, 'comes from the envFile, so it can be removed only there');
  const template = base && movedTo(scope, base);
  references.serverEnv = walk(entry.env, was?.env, template?.env, 'env');
  // Some hosts refuse a key of the other kind of server.
  const ofOtherKind = entry.command
    ? { headers: undefined }
    : entry.url && { args: undefined, env: undefined, envFile: undefined, cwd: undefined };
  const isHostsChoice = entry.cwd === scope.start && !template?.cwd;
  return mapLeaves({
    ...(walk(now, was, template, '') as Template),
    ...ofOtherKind,
    ...(isHostsChoice && { cwd: undefined }),
  });
}

/** Another workspace or host would take a relative path, or `~`, for another one. */
function movedTo({ host, workspace }: Scope, origin: EntryOrigin): Template {
  const template = templateOf(origin);
  const { variables } = origin;
  if (variables.scope.host === host && variables.scope.workspace === workspace) return template;
  const absolute = (path: string) => (path.startsWith('\0') ? path : variables.path(path));
  const { command, args, cwd, envFile } = template;
  return mapLeaves({
    ...template,
    command: command && withHome(command),
    args: variables.scope.host?.hasHomeInArgs ? args?.map(withHome) : args,
    cwd: cwd && absolute(cwd),
    envFile: envFile?.map(absolute),
  });
}
