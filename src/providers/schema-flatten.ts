import type { JsonSchema } from '../protocol/types/index.js';
import { fieldsOf, remembered } from '../support/objects.js';
import { SchemaForms, type Form } from './schema-forms.js';
import { propertiesOf, requiredOf, schemasIn, typesOf, type Resolver } from './schema-parts.js';

/** In characters. Branches that share a long list of names would each repeat it. */
const LONGEST_ADVICE = 4000;

/** One plain object schema that admits all that the `$ref`, `allOf`, `anyOf` and `oneOf` of `root` admit. */
export function flatten(root: JsonSchema, resolve: Resolver): JsonSchema {
  // The loop also reaches the parts that it adds.
  const parts = new Set([root]);
  for (const { $ref, allOf, anyOf, oneOf } of parts) {
    for (const part of [[resolve($ref)], allOf, anyOf, oneOf].flatMap(schemasIn)) parts.add(part);
  }
  if (parts.size === 1) return ownPart(root);

  const admitsObjects = (part: JsonSchema) => part === root || (typesOf(part)?.includes('object') ?? true);
  const forms = new SchemaForms(root).ofAll([root]).filter((form) => form.every(admitsObjects));
  const [first = [root]] = forms;
  const always = first.filter((part) => forms.every((form) => form.includes(part)));
  const isOptional = (part: JsonSchema) => !always.includes(part);
  const union = {
    ...requiredOfAny(forms.map((form) => form.filter(isOptional))),
    properties: mergeProperties([...parts].filter(isOptional), 'anyOf'),
  };
  const all: JsonSchema[] = [...always, union];
  const descriptions = all.map((part) => part.description).filter((text) => text && typeof text === 'string');
  return {
    ...Object.fromEntries([...always, root].map(ownPart).flatMap(Object.entries)),
    description: [...new Set(descriptions)].join(' ') || undefined,
    properties: mergeProperties(all, 'allOf'),
    required: all.flatMap(requiredOf),
  };
}

function ownPart({ $ref, allOf, anyOf, oneOf, ...own }: JsonSchema): JsonSchema {
  return own;
}

/** The merged schema cannot say which arguments go together, so the model is told in words. */
function requiredOfAny(branches: Form[]): JsonSchema {
  const needs = branches.map((branch) => new Set(branch.flatMap(requiredOf)));
  const required = [...(needs[0] ?? [])].filter((name) => needs.every((names) => names.has(name)));
  if (needs.every((names) => names.size === required.length)) return { required };
  const description = `Give at least one of these sets: ${[...new Set(branches.map(describeBranch))].join(' or ')}.`;
  return description.length > LONGEST_ADVICE ? { required } : { required, description };
}

function describeBranch(branch: Form): string {
  const names = [...new Set(branch.flatMap(requiredOf))].map((name) => {
    const fixed = branch.map((part) => fieldsOf(propertiesOf(part)[name])).find((property) => 'const' in property);
    return fixed ? `${name}=${JSON.stringify(fixed.const)}` : name;
  });
  return `(${names.join(', ')})`;
}

function mergeProperties(parts: JsonSchema[], keyword: 'allOf' | 'anyOf'): JsonSchema {
  const variants = new Map<string, Map<string, unknown>>();
  for (const [name, property] of parts.flatMap((part) => Object.entries(propertiesOf(part)))) {
    remembered(variants, name, () => new Map()).set(JSON.stringify(property), property);
  }
  return Object.fromEntries(
    [...variants].map(([name, forms]) => {
      const distinct = [...forms.values()];
      return [name, distinct.length === 1 ? distinct[0] : { [keyword]: distinct }];
    }),
  );
}
