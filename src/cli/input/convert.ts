// A text stays text where the schema admits it. Else it is read as JSON, and refused unless the schema admits that.
import type { JsonSchema } from '../../index.js';
import { itemSchema } from '../../protocol/subschemas.js';
import { admits, either, propertiesOf, requiredOf, SchemaForms, type Form } from '../../providers/schema-parts.js';
import { parseWithBigInts } from '../../support/json.js';
import { attempt, isObject, type JsonObject } from '../../support/objects.js';
import { Failure } from '../failure.js';
import { hintOf } from './signature.js';

/** The arguments: `exact` as they are, and over them the texts with the types that the schema wants. */
export function convert(schema: JsonSchema, texts: Map<string, string[]>, exact: JsonObject): JsonObject {
  const forms = new SchemaForms(schema);
  const keys = [...texts.keys(), ...Object.keys(exact)];

  function tryBranch(branch: Form) {
    const choicesFor = (key: string) => forms.ofAll(branch.map((part) => propertySchema(part, key)));
    const entries = [...texts].map(([key, given]) => [key, valueOf(given, choicesFor(key))] as const);
    const faults = entries.flatMap(([key, value]) =>
      value instanceof Misfit ? `The argument ${key} ${value.why}.` : [],
    );
    const doubts = [
      ...branch.flatMap(requiredOf).filter((key) => !keys.includes(key)),
      ...keys.filter((key) => !branch.some((part) => Object.hasOwn(propertiesOf(part), key))),
      ...Object.keys(exact).filter((key) => !fits(exact[key], choicesFor(key))),
    ];
    return { entries, faults, doubts };
  }

  /** A key stands once for each item of a list, so a lone text may be a list of one. */
  function valueOf(given: string[], choices: Form[]): unknown {
    const lists = choices.filter((form) => admits(form, []));
    const lone = given.length === 1 ? readingOf(given[0]!, choices) : new Misfit('is no list, and may stand only once');
    if (!(lone instanceof Misfit) || lists.length === 0) return lone;
    const items = given.map((text, at) =>
      readingOf(text, either(lists.map((form) => forms.ofAll(form.map((part) => itemSchema(part, at)))))),
    );
    return items.find((item) => item instanceof Misfit) ?? items;
  }

  // Which branch of a union is meant depends on all the arguments.
  const [best = tryBranch([])] = forms
    .ofAll([schema])
    .map(tryBranch)
    .sort((one, other) => one.faults.length - other.faults.length || one.doubts.length - other.doubts.length);
  if (best.faults.length > 0) throw new Failure(best.faults.join('\n'));
  return { ...exact, ...Object.fromEntries(best.entries) };
}

/** Stands in for a value. It does not quote the text, which may be a secret. */
class Misfit {
  constructor(readonly why: string) {}
}

function readingOf(text: string, choices: Form[]): unknown {
  if (choices.length === 0) return new Misfit('is not one that the tool takes');
  if (fits(text, choices)) return text;
  const value = attempt(() => parseWithBigInts(text.replace(/^(true|false)$/i, (word) => word.toLowerCase())));
  if (value !== undefined && typeof value !== 'string' && fits(value, choices)) return value;
  return new Misfit(`takes <${hintOf(choices, Infinity)}>. Write numbers, true and false as JSON does`);
}

function fits(value: unknown, choices: Form[]): boolean {
  return choices.some((form) => admits(form, roundedIfBig(value)));
}

/** For a check against a schema, which knows no bigint. */
export function roundedIfBig(value: unknown): unknown {
  return typeof value === 'bigint' ? Number(value) : value;
}

function propertySchema(parent: JsonSchema, key: string): unknown {
  const { patternProperties: patterns, additionalProperties: others } = parent;
  if (Object.hasOwn(propertiesOf(parent), key)) return propertiesOf(parent)[key];
  // A server's pattern is never run, as it could take any time.
  return isObject(patterns) ? { anyOf: [...Object.values(patterns), others ?? false] } : others;
}
