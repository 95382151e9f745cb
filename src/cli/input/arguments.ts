// No error here quotes an operand or what was read: it may be a secret.
import { readFileSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import type { JsonSchema } from '../../index.js';
import { propertiesOf, SchemaForms } from '../../providers/schema-parts.js';
import { parseWithBigInts } from '../../support/json.js';
import { nearest } from '../../support/matching.js';
import { fieldsOf, type JsonObject, messageOf, remembered } from '../../support/objects.js';
import { decodeText, NotUnicode } from '../../support/text-file.js';
import { Failure } from '../failure.js';
import { convert } from './convert.js';

/** Any two names of this length are a slip apart. */
const TOO_SHORT_TO_MISTYPE = 2;

/**
 * Reads the operands after the name of a tool or prompt, so that a mistake starts no server. What it gives converts
 * them as the schema says, and lays them over the JSON on stdin.
 */
export function parseOperands(operands: string[]): (schema: JsonSchema) => Promise<JsonObject> {
  /** From `key=value` and `key@=FILE`, once for each time that the key stands. */
  const texts = new Map<string, string[]>();
  /** From `key:=JSON`, and from a JSON object. */
  let values: JsonObject = {};
  for (const [index, operand] of operands.entries()) {
    const [, key, form, text = ''] = /^([^=]+?)([:@])?=(.*)$/s.exec(operand) ?? [];
    const name = `Argument ${index + 1}`;
    if (/^\s*\{/.test(operand)) values = { ...values, ...fieldsOf(jsonIn(operand, name)) };
    else if (key && form === ':') values = { ...values, [key]: jsonIn(text, `The value of ${key}`) };
    else if (key) remembered(texts, key, () => []).push(form ? textFrom(text, () => readFileSync(text)) : text);
    else if (operand !== '-') throw new Failure(`${name} is not key=value, key:=JSON, key@=FILE or a JSON object.`);
  }

  return async (schema) => {
    const parts = new SchemaForms(schema).ofAll([schema]).flat();
    const declared = parts.flatMap((part) => Object.keys(propertiesOf(part)));
    const invitesOthers = parts.some((part) => part.additionalProperties || part.patternProperties);
    if (!invitesOthers) refuseSlips([...texts.keys(), ...Object.keys(values)], declared);
    // A schema that says nothing of its keys takes any.
    const speaksOfKeys = parts.some((part) => part.properties || part.additionalProperties === false);
    const takesArguments = !speaksOfKeys || declared.length > 0 || invitesOthers;
    const readsStdin = operands.includes('-') || (operands.length === 0 && takesArguments && !process.stdin.isTTY);
    return convert(schema, texts, { ...(readsStdin && (await readStdin())), ...values });
  };
}

/** Many servers pass over a key that they do not know, and would run without a mistyped `dryRun`. */
function refuseSlips(keys: string[], declared: string[]): void {
  const unused = declared.filter((key) => !keys.includes(key));
  for (const key of keys) {
    const meant = key.length > TOO_SHORT_TO_MISTYPE && !declared.includes(key) && nearest(key, unused);
    if (meant) throw new Failure(`There is no argument "${key}". Did you mean ${meant}?`);
  }
}

/** Reads to the end, however long that takes. */
async function readStdin(): Promise<JsonObject> {
  const bytes = await buffer(process.stdin);
  const json = textFrom('stdin', () => bytes).trim() || '{}';
  if (json.startsWith('{')) return fieldsOf(jsonIn(json, 'The input on stdin'));
  throw new Failure('The input on stdin must be a JSON object of arguments. To leave it unread, add the operand {}.');
}

function textFrom(source: string, read: () => Uint8Array): string {
  try {
    return decodeText(read());
  } catch (error) {
    throw new Failure(`${source} ${error instanceof NotUnicode ? '' : 'cannot be read: '}${messageOf(error)}`);
  }
}

function jsonIn(text: string, what: string): unknown {
  try {
    return parseWithBigInts(text);
  } catch (error) {
    throw new Failure(`${what} is not valid JSON${/ at position \d+/.exec(String(error)) ?? ''}.`);
  }
}
