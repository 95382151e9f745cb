import type { JsonSchema, Prompt } from '../../index.js';
import { propertiesOf, requiredOf, SchemaForms, typesOf, type Form } from '../../providers/schema-parts.js';
import { asText } from '../../support/objects.js';
import { oneLine } from '../terminal/printable.js';

const MOST_CHOICES = 6;

/** How it is called, as in `get-sum a=<number> [b=<number>]`. */
export function signatureOf(name: string, schema: JsonSchema): string {
  const required = new Set(requiredOf(schema));
  const forms = new SchemaForms(schema);
  const pairs = Object.entries(propertiesOf(schema)).map(([key, property]) => {
    const pair = `${key}=<${hintOf(forms.ofAll([property]), MOST_CHOICES)}>`;
    return required.has(key) ? pair : `[${pair}]`;
  });
  return oneLine([name, ...pairs].join(' '));
}

/** A prompt's arguments, as a tool would declare them. */
export function schemaOfPrompt({ arguments: declared = [] }: Prompt): JsonSchema {
  return {
    type: 'object',
    properties: Object.fromEntries(declared.map(({ name }) => [name, { type: 'string' }])),
    required: declared.filter(({ required }) => required).map(({ name }) => name),
  };
}

/** The values or types that a schema admits, as in `m|s|null`. */
export function hintOf(choices: Form[], mostValues: number): string {
  const hints = choices.flat().flatMap((part) => {
    const values = 'const' in part ? [part.const] : part.enum;
    return Array.isArray(values) && values.length <= mostValues ? values : (typesOf(part) ?? []);
  });
  return [...new Set(hints.map(asText))].join('|') || 'any';
}
