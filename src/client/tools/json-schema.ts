import { dereference, validate, type OutputUnit, type Schema, type SchemaDraft } from '@cfworker/json-schema';
import { LIMITS } from '../../protocol/limits.js';
import type { JsonSchema } from '../../protocol/types/index.js';
import type { JsonSchemaValidator, Validation } from '../options.js';
import { withTimeLimit } from './time-limit.js';

const STEPS_PER_VALUE = 100;
/** For keywords whose cost the count of steps does not see. */
const TIME_LIMIT = { base: 500, perValue: 0.05 };
const DRAFTS: [RegExp, SchemaDraft][] = [
  [/2020-12|json-schema\.org\/schema/, '2020-12'],
  [/2019-09/, '2019-09'],
  [/draft-0[67]/, '7'],
  [/draft-04/, '4'],
];

type Check = (value: unknown) => Validation;

const compiled = new WeakMap<JsonSchema, Check>();

/** Throws if the schema cannot be applied: an unknown dialect, a remote `$ref`, or too high a cost. */
export const validateJson: JsonSchemaValidator = (schema, value) => {
  if (!compiled.has(schema)) compiled.set(schema, compile(schema));
  return (compiled.get(schema) as Check)(value);
};

function compile(original: JsonSchema): Check {
  const dialect = original.$schema ?? '2020-12';
  const draft = DRAFTS.find(([pattern]) => pattern.test(String(dialect)))?.[1];
  if (!draft) throw new Error(`the dialect ${String(dialect)} is not supported`);
  if (countValues(original) > LIMITS.schemaNodes)
    throw new Error(`it is over the limit of ${LIMITS.schemaNodes} nodes`);
  // The library writes into the schema that it is given.
  const schema = JSON.parse(JSON.stringify(original)) as Schema;
  const lookup = dereference(schema);
  const parts = [...new Set(Object.values(lookup))].filter((part) => typeof part === 'object');
  const needsTimeLimit = parts.some((part) => part.pattern ?? part.patternProperties ?? part.uniqueItems);
  let stepsLeft = 0;
  for (const part of parts) {
    // `format` is an annotation, and servers do not hold their own output to it.
    if (typeof part.format === 'string') delete part.format;
    // OpenAPI's way to allow null, which servers made from such documents keep and their validators honour.
    if (part.nullable === true && part.type) part.type = [...[part.type].flat(), 'null'];
    const { $recursiveAnchor } = part;
    // The validator reads this once for each subschema that it visits.
    Object.defineProperty(part, '$recursiveAnchor', {
      get() {
        if (--stepsLeft < 0) throw new Error('checking against it takes more than the limit of steps');
        return $recursiveAnchor;
      },
    });
  }

  return (value) => {
    const size = countValues(value);
    stepsLeft = LIMITS.schemaSteps + STEPS_PER_VALUE * size;
    const run = () => validate(value, schema, draft, lookup);
    const { valid, errors } = needsTimeLimit ? withTimeLimit(TIME_LIMIT.base + TIME_LIMIT.perValue * size, run) : run();
    const innermost = errors
      .filter(({ keyword }) => keyword !== 'false')
      .reduce<OutputUnit | undefined>((best, each) => (best && depthOf(best) > depthOf(each) ? best : each), undefined);
    return { valid, errorMessage: innermost && `at ${innermost.instanceLocation}: ${innermost.error}` };
  };
}

function depthOf({ instanceLocation }: OutputUnit): number {
  return instanceLocation.split('/').length;
}

function countValues(value: unknown): number {
  let count = 1;
  if (typeof value === 'object' && value !== null)
    for (const child of Object.values(value)) count += countValues(child);
  return count;
}
