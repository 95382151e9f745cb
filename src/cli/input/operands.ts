// No error here quotes an operand or what was read: it may be a secret.
import { readFileSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { parseWithBigInts } from '../../support/json.js';
import { messageOf, type JsonObject } from '../../support/objects.js';
import { decodeText, NotUnicode } from '../../support/text-file.js';
import { Failure } from '../failure.js';

/** The operands after the name of a tool or prompt. */
export interface Given {
  /** From `key=value` and `key@=FILE`, once for each time that the key stands. */
  texts: Map<string, string[]>;
  /** From `key:=JSON`, and from a JSON object. */
  values: JsonObject;
  /** It is asked for by `-`, and free to be read where there are no operands. */
  stdin?: 'asked' | 'free';
}

export function parseOperands(operands: string[]): Given {
  const texts = new Map<string, string[]>();
  const values = new Map<string, unknown>();
  let stdin: Given['stdin'] = operands.length === 0 ? 'free' : undefined;
  for (const [index, operand] of operands.entries()) {
    if (operand === '-') {
      stdin = 'asked';
    } else if (isLikeObject(operand)) {
      for (const entry of Object.entries(jsonIn(operand, `Argument ${index + 1}`) as JsonObject)) values.set(...entry);
    } else {
      const [, key, form, text = ''] = /^([^=]+?)([:@])?=(.*)$/s.exec(operand) ?? [];
      if (!key) throw new Failure(`Argument ${index + 1} is not key=value, key:=JSON, key@=FILE or a JSON object.`);
      if (form === ':') values.set(key, jsonIn(text, `The value of ${key}`));
      else texts.set(key, [...(texts.get(key) ?? []), form === '@' ? textIn(text, () => readFileSync(text)) : text]);
    }
  }
  return { texts, values: Object.fromEntries(values), stdin };
}

/** Reads to the end, however long that takes. */
export async function readStdin(): Promise<JsonObject> {
  const bytes = await buffer(process.stdin);
  const json = textIn('stdin', () => bytes);
  if (json.trim() === '') return {};
  if (isLikeObject(json)) return jsonIn(json, 'The input on stdin') as JsonObject;
  throw new Failure('The input on stdin must be a JSON object of arguments. To leave it unread, add the operand {}.');
}

function isLikeObject(text: string): boolean {
  return text.trimStart().startsWith('{');
}

function textIn(source: string, read: () => Uint8Array): string {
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
    const [where = ''] = / at position \d+/.exec(String(error)) ?? [];
    throw new Failure(`${what} is not valid JSON${where}.`);
  }
}
