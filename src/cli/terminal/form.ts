import type { ElicitFormRequest, ElicitResult, JsonSchema } from '../../index.js';
import { validateJson } from '../../protocol/json-schema/index.js';
import { requiredOf, schemasIn } from '../../providers/schema-parts.js';
import { isLongInteger } from '../../support/json.js';
import { asText, fieldsOf, isObject, itemsOf } from '../../support/objects.js';
import { ask } from './keyboard.js';
import { say } from './stderr.js';

type Content = NonNullable<ElicitResult['content']>;
type Answer = Content[string];
interface Choice {
  value: string;
  title?: unknown;
}

const FLAGS = new Map(Object.entries({ y: true, yes: true, true: true, n: false, no: false, false: false }));

/** Asks for each field until its answer fits. The client fills in the defaults of those that are left out. */
export async function fillIn(form: ElicitFormRequest['requestedSchema'], signal: AbortSignal): Promise<Content> {
  const answers: [string, Answer][] = [];
  for (const [name, given] of Object.entries(form.properties)) {
    const field = fieldsOf(given);
    const isNeeded = requiredOf(form).includes(name) && field.default === undefined;
    for (;;) {
      const text = await ask(labelOf(name, field, isNeeded), signal);
      if (text === '' && !isNeeded) break;
      const value = valueOf(text, field);
      const fault = text === '' ? 'This one is required.' : faultOf(value, field);
      if (!fault) {
        answers.push([name, value]);
        break;
      }
      say(`  ${fault}`);
    }
  }
  return Object.fromEntries(answers);
}

function labelOf(name: string, field: JsonSchema, isNeeded: boolean): string {
  const choices = choicesOf(field).map(({ value, title }) => (title ? `${value} = ${asText(title)}` : value));
  const hints = [
    field.description,
    field.type === 'boolean' && 'y/n',
    field.format,
    choices.length > 0 && `${field.type === 'array' ? 'any, with commas,' : 'one'} of ${choices.join(', ')}`,
    isNeeded && 'required',
  ].filter((hint) => typeof hint === 'string' && hint !== '');
  const fallback = field.default === undefined ? '' : ` [${asText(field.default)}]`;
  return `${asText(field.title ?? name)}${hints.length > 0 ? ` (${hints.join('; ')})` : ''}${fallback}:`;
}

function choicesOf(field: JsonSchema): Choice[] {
  const source = isObject(field.items) ? field.items : field;
  const titles = itemsOf(source.enumNames);
  if (Array.isArray(source.enum)) return source.enum.map((value, at) => ({ value: asText(value), title: titles[at] }));
  return schemasIn(source.oneOf ?? source.anyOf).flatMap(({ const: value, title }) =>
    typeof value === 'string' ? [{ value, title }] : [],
  );
}

/** What is typed, with the field's type. A text that spells no such value stays text, for the check to refuse. */
function valueOf(text: string, field: JsonSchema): Answer {
  if (field.type === 'boolean') return FLAGS.get(text.toLowerCase()) ?? text;
  if (field.type === 'number' || field.type === 'integer') {
    if (isLongInteger(text)) return BigInt(text);
    return Number.isFinite(Number(text)) ? Number(text) : text;
  }
  const choices = choicesOf(field);
  const choose = (word: string) =>
    (choices.find(({ value }) => value === word) ?? choices.find(({ title }) => title === word))?.value ?? word;
  return field.type === 'array' ? text.split(',').map((word) => choose(word.trim())) : choose(text);
}

/** The client refuses a whole form for such a fault, so it is found while the field can be asked again. */
function faultOf(value: Answer, field: JsonSchema): string | undefined {
  try {
    const { errorMessage } = validateJson(field, typeof value === 'bigint' ? Number(value) : value);
    return errorMessage?.replace(/^at \S+/, 'That does not fit:');
  } catch {
    // A schema that cannot be applied is left to the server.
    return undefined;
  }
}
