import { mapSubschemas, pointerOf } from '../protocol/subschemas.js';
import type { JsonSchema } from '../protocol/types/index.js';
import { fieldsOf, filterFields } from '../support/objects.js';
import { flatten } from './schema-flatten.js';
import { mend } from './schema-mend.js';
import { propertiesOf, resolverFor, type Resolver } from './schema-parts.js';
import { wellFormedCopy } from './well-formed.js';

export type ObjectSchema = { type: 'object'; properties: JsonSchema; required?: string[]; [keyword: string]: unknown };

const REFUSED_AT_ROOT = ['enum', 'const', 'not', 'if', 'then', 'else'];
/** They serve references, which all point into one new `$defs` afterwards. */
const BOOKKEEPING = [
  ...['$schema', '$id', '$anchor', '$defs', 'definitions', 'discriminator'],
  ...['$dynamicRef', '$dynamicAnchor', '$recursiveRef', '$recursiveAnchor'],
];
/** References may point into one another's targets, so that each definition repeats the next. */
const MOST_GROWTH = 8;
const LONGEST_CHAIN = 32;

/**
 * A copy of a tool's input schema that providers accept: an object at the root, no union there, and only the
 * definitions in use. Arguments that the original admits stay valid; the server still checks them against its own.
 */
export function repairSchema(original: unknown): ObjectSchema {
  const root = wellFormedCopy(fieldsOf(original));
  const resolve = resolverFor(root);
  const names = new Map<JsonSchema, string>();
  const nameFor = freeNames();
  let allowance = MOST_GROWTH * JSON.stringify(root).length;

  function repair(schema: JsonSchema): JsonSchema {
    const { $ref, ...rest } = without(schema, BOOKKEEPING);
    const repaired = mend(mapSubschemas(rest, repair));
    const target = resolve($ref);
    if (!target) return repaired;
    if (!names.has(target)) {
      if (allowance < 0 || !endsSoon(target, resolve)) return repaired;
      allowance -= JSON.stringify(target).length;
      names.set(target, nameFor($ref as string));
    }
    return { $ref: `#/$defs/${names.get(target)}`, ...repaired };
  }

  const top = repair(without(flatten(root, resolve), REFUSED_AT_ROOT));
  const definitions: [string, JsonSchema][] = [];
  // The loop also reaches the definitions that these add.
  for (const [target, name] of names) definitions.push([name, repair(target)]);
  return {
    ...top,
    type: 'object',
    properties: propertiesOf(top),
    ...(definitions.length > 0 && { $defs: Object.fromEntries(definitions) }),
  };
}

function without(schema: JsonSchema, keywords: string[]): JsonSchema {
  return filterFields(schema, (_value, keyword) => !keywords.includes(keyword));
}

/** Whoever expands a circle or a long chain of bare references runs out of stack. */
function endsSoon(start: JsonSchema, resolve: Resolver): boolean {
  let link: JsonSchema | undefined = start;
  for (let count = 0; link && count < LONGEST_CHAIN; count++) link = resolve(link.$ref);
  return !link;
}

/** Names each definition after the last step of its reference, with a number from the second on. */
function freeNames(): (ref: string) => string {
  const taken = new Set<string>();
  return (ref) => {
    const wanted = (pointerOf(ref)?.at(-1) || 'root').replace(/[^\w.-]/g, '_');
    let name = wanted;
    for (let count = taken.size + 1; taken.has(name); count++) name = `${wanted}_${count}`;
    taken.add(name);
    return name;
  };
}
