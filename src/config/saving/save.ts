import { configError } from '../../protocol/errors.js';
import { filterFields, isContainer, isObject, isSameJson, raise, valueAt } from '../../support/objects.js';
import { describeFault, FieldFault, unlessFault } from '../fields.js';
import { machine } from '../machine.js';
import { type EntryOrigin, originsOf } from '../origin.js';
import { readSource, realPathOf } from '../parse-config.js';
import { diff, isSet, own } from '../tree.js';
import type { McpConfig } from '../types.js';
import { type Change, changeFinder, isChangedSince, templateOf } from './changes.js';
import { removeServer, writeServer } from './write-servers.js';

export type SavableConfig = Pick<McpConfig, 'mcpServers'> & Partial<McpConfig>;

const READ_BACK = /^(command|args|env|envFile|url|headers|cwd|\w+Timeout)$/;
const OVERRULED = 'cannot be changed, since a setting outside its entry overrules it';

/** The new `text` of `file`, which now holds `former`. Call `saved` once it is written. */
export function renderConfig(config: SavableConfig, file: string, former: string): { text: string; saved(): void } {
  if (!isObject(config?.mcpServers)) throw configError('A config to save needs an "mcpServers" object.');
  const refuse = (why: string) => raise(configError(`${file} was not saved: ${why}`));
  const forServer = <T>(name: string, work: () => T) =>
    unlessFault(work, ({ field, message }) => refuse(describeFault(name, field, message)));
  const servers = filterFields(config.mcpServers, (entry) => entry !== undefined);

  // A spread copy of a config still has the origin of its `mcpServers` or `problems`.
  const origins = [config, ...Object.values(servers)].flatMap(originsOf);
  const source = origins.find(({ entry }) => !entry)?.source;
  const path = realPathOf(file);
  const ofThisFile = origins.find((each) => each.source.path === path)?.source;
  // The file is read as it was loaded, or else with the variables of the config that goes into it.
  const { expand, inputs, env = machine.env() } = source?.layout.options ?? {};
  const options = ofThisFile
    ? { ...ofThisFile.layout.options, file, format: ofThisFile.layout.document.format }
    : { expand, inputs, env, file };
  const target = readSource(former, options).source;
  const { layout } = target;
  if (layout.unreadKind) refuse(`it is ${layout.unreadKind}.`);
  if (layout.isDoubtful && !ofThisFile) refuse('it is a file of other settings, with no key such as "mcpServers".');

  // A file that is gone has no changes of others to keep.
  const changeTo = changeFinder(former, target, source, former.trim() ? ofThisFile : undefined);
  const changes = Object.entries(servers).flatMap(
    ([name, entry]) => forServer(name, () => changeTo(name, entry)) ?? [],
  );
  // Only the holder of a file's whole config has seen the servers that are missing from it.
  const missing = source?.path === path ? [...source.entries.values()].filter(({ name }) => !own(servers, name)) : [];

  const text = layout.textAfter(() => {
    for (const seen of missing) forServer(seen.name, () => removeServer(target, seen.name, seen));
    for (const change of changes) forServer(change.name, () => writeServer(target, change));
  });
  const after = text === former ? target : readSource(text, options).source;
  for (const change of changes) forServer(change.name, () => assertMeant(change, after.entries.get(change.name)));

  /** Makes this save the base of the next. A change of others that the holder has yet to see is no part of it. */
  function saved(): void {
    for (const { name } of missing) ofThisFile?.entries.delete(name);
    for (const { name, held, origin, seen, present } of changes) {
      const now = after.entries.get(name) as EntryOrigin;
      const read = seen && present && isChangedSince(seen, present) ? held.template : templateOf(now);
      ofThisFile?.entries.set(name, { ...now, variables: (origin ?? now).variables, ...held, read });
    }
  }
  return { text, saved };
}

/**
 * The saved text must mean what the config does. Only a limit that the holder has seen can be overruled: one that the
 * file sets for all its servers may hold for any other too.
 */
function assertMeant({ template: wanted, origin, seen, present }: Change, saved?: EntryOrigin): void {
  if (!saved) throw new FieldFault('', 'has no place in this file that its host would read');
  if (origin?.restriction && !saved.restriction) {
    throw new FieldFault(origin.restriction.field, 'is a restriction that this file would not have');
  }
  if (wanted.error) return;
  const [is, was] = [templateOf(saved), seen && present ? templateOf(present) : {}];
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
