import { configError } from '../../protocol/errors.js';
import { isContainer, isObject, isSameJson, raise, valueAt } from '../../support/objects.js';
import { describeFault, FieldFault, unlessFault } from '../fields.js';
import { machine } from '../machine.js';
import { Concealer, type EntryOrigin, originsOf } from '../origin.js';
import { readSource, realPathOf } from '../parse-config.js';
import { diff, isPlain, isSet } from '../tree.js';
import type { McpConfig, ServerEntry } from '../types.js';
import { type Change, Changes, templateOf } from './changes.js';
import { removeServer, writeServer } from './write-servers.js';

export type SavableConfig = Pick<McpConfig, 'mcpServers'> & Partial<McpConfig>;

const READ_BACK = /^(command|args|env|envFile|url|headers|cwd|\w+Timeout)$/;
const OVERRULED = 'cannot be changed, since a setting outside its entry overrules it';

/** The new `text` of `file`, which now holds `present`. Call `saved` once it is written. */
export function renderConfig(config: SavableConfig, file: string, present: string): { text: string; saved(): void } {
  if (!isObject(config?.mcpServers)) throw configError('A config to save needs an "mcpServers" object.');
  const refuse = (why: string) => raise(configError(`${file} was not saved: ${why}`));
  function forEach<T>(byServer: Map<string, T>, work: (name: string, value: T) => void): void {
    for (const [name, value] of byServer) {
      unlessFault(
        () => work(name, value),
        ({ field, message }) => refuse(describeFault(name, field, message)),
      );
    }
  }
  const servers = new Map(Object.entries(config.mcpServers).filter(([, entry]) => entry !== undefined));
  forEach(servers, (_, entry) => assertData(entry));

  // A spread copy of a config still has the origin of its `mcpServers` or `problems`.
  const source = originsOf(config).find(({ entry }) => !entry)?.source;
  const path = realPathOf(file);
  const ofThisFile = [source, ...[...servers.values()].flatMap(originsOf).map((each) => each.source)].find(
    (each) => each?.path === path,
  );
  // The file is read as it was loaded, or else with the variables of the config that goes into it.
  const { expand, inputs, env = machine.env() } = source?.layout.options ?? {};
  const options = ofThisFile
    ? { ...ofThisFile.layout.options, file, format: ofThisFile.layout.document.format }
    : { expand, inputs, env, file };
  const target = readSource(present, options).source;
  const { layout } = target;
  if (layout.unreadKind) refuse(`it is ${layout.unreadKind}.`);
  if (layout.isDoubtful && !ofThisFile) refuse('it is a file of other settings, with no key such as "mcpServers".');

  // A file that is gone has no changes of others to keep.
  const loaded = present.trim() ? ofThisFile : undefined;
  const changes = new Changes(target, source, loaded, new Concealer(present));
  forEach(servers, (name, entry) => changes.add(name, entry));
  // Only the holder of a file's whole config has seen the servers that are missing from it.
  const missing = new Map(
    [...(source && source === ofThisFile ? source.entries : [])].filter(([name]) => !servers.has(name)),
  );

  const text = layout.textAfter(() => {
    forEach(missing, (name, seen) => removeServer(target, name, seen));
    forEach(changes.byServer, (name, change) => writeServer(target, name, change));
  });
  const after = text === present ? target : readSource(text, options).source;
  forEach(changes.byServer, (name, change) =>
    assertMeant(change, after.entries.get(name), loaded?.entries.has(name) ? target.entries.get(name) : undefined),
  );

  /** Makes this save the base of the next. A change of others that the holder has yet to see is no part of it. */
  function saved(): void {
    for (const name of missing.keys()) ofThisFile?.entries.delete(name);
    for (const [name, { held, origin, isMerged }] of changes.byServer) {
      const now = after.entries.get(name) as EntryOrigin;
      const read = isMerged ? held.template : templateOf(now);
      ofThisFile?.entries.set(name, { ...now, variables: (origin ?? now).variables, ...held, read });
    }
  }
  return { text, saved };
}

function assertData(entry: ServerEntry): void {
  const isData = (value: unknown): boolean =>
    isContainer(value)
      ? (Array.isArray(value) || isPlain(value)) && Object.values(value).every(isData)
      : typeof value !== 'function';
  if (!isObject(entry)) throw new FieldFault('', 'has neither "command" nor "url"');
  const [code] =
    Object.entries(entry).find(([field, value]) => !isData(value) && !(field === 'url' && value instanceof URL)) ?? [];
  if (code) throw new FieldFault(code, 'is code, which a file cannot hold');
}

/**
 * The saved text must mean what the config does. `seen` is the entry before, if the holder has seen it: a limit that
 * the file sets for all its servers may hold for any other too.
 */
function assertMeant({ template: wanted, origin }: Change, saved?: EntryOrigin, seen?: EntryOrigin): void {
  if (!saved) throw new FieldFault('', 'has no place in this file that its host would read');
  if (origin?.restriction && !saved.restriction) {
    throw new FieldFault(origin.restriction.field, 'is a restriction that this file would not have');
  }
  if (wanted.error) return;
  const [is, was] = [templateOf(saved), seen ? templateOf(seen) : {}];
  if (is.error) throw new FieldFault('', `would not be read: ${is.error}`);

  for (const { path, value } of diff(is, wanted).filter(({ path }) => READ_BACK.test(path[0] ?? ''))) {
    if (isContainer(value) ? isSet(value) : value !== undefined)
      throw new FieldFault(path.join('.'), 'would have another meaning in this file');
    if (value === undefined && isSameJson(valueAt(is, path), valueAt(was, path)))
      throw new FieldFault(path.join('.'), OVERRULED);
  }
  const sorted = (tools = ['*']) => (tools.includes('*') ? '*' : [...new Set(tools)].sort());
  const { disabled, includeTools, excludeTools } = wanted;
  if (!disabled && was.disabled && is.disabled) throw new FieldFault('disabled', OVERRULED);
  if (
    seen &&
    !isSameJson(was.includeTools, includeTools) &&
    !isSameJson(sorted(includeTools), sorted(is.includeTools))
  ) {
    throw new FieldFault('includeTools', OVERRULED);
  }
  if (was.excludeTools?.some((tool) => !excludeTools?.includes(tool) && is.excludeTools?.includes(tool))) {
    throw new FieldFault('excludeTools', OVERRULED);
  }
}
