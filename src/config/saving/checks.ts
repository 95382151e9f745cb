import { isObject } from '../../support/objects.js';
import { FieldFault } from '../fields.js';
import type { EntryOrigin, Template } from '../origin.js';
import { diff, isPlain, isSet, same, valueAt } from '../tree.js';
import type { ServerEntry } from '../types.js';
import { templateOf } from './template.js';

/** What is wrong with one server of a save. */
export class ServerFault extends FieldFault {
  constructor(
    readonly server: string,
    { field, message }: FieldFault,
  ) {
    super(field, message);
  }
}

export function forServer<T>(name: string, work: () => T): T {
  try {
    return work();
  } catch (fault) {
    throw fault instanceof FieldFault ? new ServerFault(name, fault) : fault;
  }
}

export function assertData(entry: ServerEntry): void {
  if (!isObject(entry)) throw new FieldFault('', 'has neither "command" nor "url"');
  for (const [field, value] of Object.entries(entry)) {
    if (!isData(value) && !(field === 'url' && value instanceof URL)) {
      throw new FieldFault(field, 'is code, which a file cannot hold');
    }
  }
}

function isData(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return typeof value !== 'function';
  return (Array.isArray(value) || isPlain(value)) && Object.values(value).every(isData);
}

const READ_BACK = /^(command|args|env|envFile|url|headers|cwd|\w+Timeout)$/;
const OVERRULED = 'cannot be changed, since a setting outside its entry overrules it';

/**
 * The saved text must mean what the config does. `seen` is the entry before, if the holder has seen it: a limit that
 * the file sets for all its servers may hold for any other too.
 */
export function assertMeant(
  { template: wanted, origin }: { template: Template; origin?: EntryOrigin },
  saved: EntryOrigin | undefined,
  seen: EntryOrigin | undefined,
): void {
  if (!saved) throw new FieldFault('', 'has no place in this file that its host would read');
  if (origin?.restriction && !saved.restriction) {
    throw new FieldFault(origin.restriction.field, 'is a restriction that this file would not have');
  }
  if (wanted.error !== undefined) return;
  const [is, was] = [templateOf(saved), seen ? templateOf(seen) : {}];
  if (is.error !== undefined) throw new FieldFault('', `would not be read: ${is.error}`);

  for (const { path, value } of diff(is, wanted).filter(({ path }) => READ_BACK.test(path[0] ?? ''))) {
    if (value === '' || isSet(value)) throw new FieldFault(path.join('.'), 'would have another meaning in this file');
    if (value === undefined && same(valueAt(is, path), valueAt(was, path)))
      throw new FieldFault(path.join('.'), OVERRULED);
  }
  const sorted = (tools: string[] = ['*']) => (tools.includes('*') ? [] : [[...new Set(tools)].sort()]);
  const { disabled, includeTools, excludeTools = [] } = wanted;
  const overruled = {
    disabled: !disabled && was.disabled && is.disabled,
    includeTools: seen && !same(was.includeTools, includeTools) && !same(sorted(includeTools), sorted(is.includeTools)),
    excludeTools: was.excludeTools?.some((tool) => !excludeTools.includes(tool) && is.excludeTools?.includes(tool)),
  };
  const field = Object.entries(overruled).find(([, isOverruled]) => isOverruled)?.[0];
  if (field) throw new FieldFault(field, OVERRULED);
}
