import type { JsonSchema } from '../../index.js';
import { SchemaForms } from '../../providers/schema-forms.js';
import { propertiesOf } from '../../providers/schema-parts.js';
import { nearest } from '../../support/nearest.js';
import type { JsonObject } from '../../support/objects.js';
import { Failure } from '../failure.js';
import { convert } from './convert.js';
import { readStdin, type Given } from './operands.js';

/** Any two names of this length are a slip apart. */
const TOO_SHORT_TO_MISTYPE = 2;

/** The operands, converted as the schema says, over the JSON on stdin. */
export async function argumentsFor(schema: JsonSchema, { texts, values, stdin }: Given): Promise<JsonObject> {
  const parts = new SchemaForms(schema).ofAll([schema]).flat();
  refuseSlips([...texts.keys(), ...Object.keys(values)], parts);
  const readsStdin = stdin === 'asked' || (stdin === 'free' && takesArguments(parts) && !process.stdin.isTTY);
  return convert(schema, texts, { ...(readsStdin && (await readStdin())), ...values });
}

/** A schema that says nothing of its keys takes any. */
function takesArguments(parts: JsonSchema[]): boolean {
  const speaksOfKeys = parts.some((part) => part.properties || part.additionalProperties === false);
  return !speaksOfKeys || declaredIn(parts).length > 0 || invitesOtherKeys(parts);
}

/** Many servers pass over a key that they do not know, and would run without a mistyped `dryRun`. */
function refuseSlips(keys: string[], parts: JsonSchema[]): void {
  if (invitesOtherKeys(parts)) return;
  const known = declaredIn(parts);
  const unused = known.filter((key) => !keys.includes(key));
  for (const key of keys.filter((each) => each.length > TOO_SHORT_TO_MISTYPE && !known.includes(each))) {
    const meant = nearest(key, unused);
    if (meant !== undefined) throw new Failure(`There is no argument "${key}". Did you mean ${meant}?`);
  }
}

function declaredIn(parts: JsonSchema[]): string[] {
  return parts.flatMap((part) => Object.keys(propertiesOf(part)));
}

function invitesOtherKeys(parts: JsonSchema[]): boolean {
  return parts.some((part) => part.additionalProperties || part.patternProperties);
}
