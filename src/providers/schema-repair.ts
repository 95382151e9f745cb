import { eachSubschema, mapSubschemas, pointerOf } from '../protocol/subschemas.js';
import type { JsonSchema } from '../protocol/types/index.js';
import { fieldsOf, filterFields } from '../support/objects.js';
import { flatten } from './schema-flatten.js';
import { mend } from './schema-mend.js';
import { propertiesOf, resolverFor, type Resolver } from './schema-parts.js';
import { wellFormedCopy } from './well-formed.js';

export type ObjectSchema = { type: 'object'; properties: JsonSchema; required?: string[]; [keyword: string]: unknown };

const REFUSED_AT_ROOT = ['enum', 'const', 'not', 'if', 'then', 'else'];
/** References may point into one another's targets, so that each definition repeats the next. */
const MOST_GROWTH = 8;
const LONGEST_CHAIN = 32;
const MOST_EXPANDED = 10_000;
const DEEPEST_EXPANDED = 128;
const PREFIX = '#/$defs/';

/**
 * A copy of a tool's input schema that providers accept: an object at the root, no union there, and only the
 * definitions in use. Arguments that the original admits stay valid; the server still checks them against its own.
 * With `levels`, only so many references are followed, each leading further from the root.
 */
export function repairSchema(original: unknown, levels = Infinity): ObjectSchema {
  const root = wellFormedCopy(fieldsOf(original));
  const resolve = resolverFor(root);
  const reached = new Map<JsonSchema, { name: string; level: number }>();
  const nameFor = freeNames();
  let allowance: number | undefined;

  /** A place that loses its reference admits anything. */
  function repair({ $ref, $defs, definitions, ...rest }: JsonSchema, level: number): JsonSchema {
    const repaired = mend(mapSubschemas(rest, (subschema) => repair(subschema, level)));
    const target = resolve($ref);
    if (!target || level === levels) return repaired;
    allowance ??= MOST_GROWTH * JSON.stringify(root).length;
    if (!reached.has(target) && allowance >= 0 && endsSoon(target, resolve)) {
      allowance -= JSON.stringify(target).length;
      reached.set(target, { name: nameFor($ref as string), level: level + 1 });
    }
    const definition = reached.get(target);
    const isKept = definition && (levels === Infinity || definition.level > level);
    return isKept ? { $ref: PREFIX + definition.name, ...repaired } : repaired;
  }

  const flat = filterFields(flatten(root, resolve), (_value, keyword) => !REFUSED_AT_ROOT.includes(keyword));
  const top = repair(flat, 0);
  const definitions: [string, JsonSchema][] = [];
  // The loop also reaches the definitions that these add.
  for (const [target, { name, level }] of reached) definitions.push([name, repair(target, level)]);
  return {
    ...top,
    type: 'object',
    properties: propertiesOf(top),
    ...(definitions.length > 0 && { $defs: Object.fromEntries(definitions) }),
  };
}

/**
 * Like `repairSchema`, with only as many levels of references as can be written out. For Gemini, frameworks replace
 * each `$ref` by a copy of its target, and a few that share targets then make megabytes.
 */
export function repairForExpansion(original: unknown): ObjectSchema {
  for (const levels of [Infinity, 8, 4, 2, 1]) {
    const schema = repairSchema(original, levels);
    if (!schema.$defs || expandsLittle(schema)) return schema;
  }
  return repairSchema(original, 0);
}

function expandsLittle({ $defs, ...top }: ObjectSchema): boolean {
  const entered = new Set<JsonSchema>();
  let room = MOST_EXPANDED;
  function expand(schema: JsonSchema, depth: number): void {
    room = depth > DEEPEST_EXPANDED ? -1 : room - 1;
    if (room < 0) return;
    eachSubschema(schema, (subschema) => expand(subschema, depth + 1));
    if (!schema.$ref) return;
    const target = fieldsOf($defs)[String(schema.$ref).slice(PREFIX.length)] as JsonSchema;
    // No framework follows a circle twice.
    if (entered.has(target)) return;
    entered.add(target);
    expand(target, depth + 1);
    entered.delete(target);
  }
  expand(top, 0);
  return room >= 0;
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
