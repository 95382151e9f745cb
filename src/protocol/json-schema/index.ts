// The project's own, because it needs no `eval` and passes more of the official test suite than those that don't.
import { remembered } from '../../support/objects.js';
import { LIMITS } from '../limits.js';
import type { JsonSchema } from '../types/index.js';
import { SchemaDocument } from './document.js';
import { Evaluation, weigh } from './evaluation.js';
import { withTimeLimit } from './time-limit.js';

const STEPS_PER_VALUE = 100;
/** For patterns, whose cost the count of steps does not see. */
const TIME_LIMIT = { base: 500, perValue: 0.05 };

const documents = new WeakMap<JsonSchema, SchemaDocument>();

/** Throws if the schema cannot be applied: an unknown dialect, a remote `$ref`, or too high a cost. */
export function validateJson(schema: JsonSchema, value: unknown, { wasReceived = false } = {}) {
  const document = remembered(documents, schema, () => open(schema));
  const size = weigh(value);
  const run = () =>
    new Evaluation(document, LIMITS.schemaSteps + STEPS_PER_VALUE * size, wasReceived).check(schema, value, '#');
  const fault = document.hasPatterns ? withTimeLimit(TIME_LIMIT.base + TIME_LIMIT.perValue * size, run) : run();
  return { valid: !fault, errorMessage: fault && `at ${fault.at}: ${fault.reason}` };
}

function open(schema: JsonSchema): SchemaDocument {
  if (weigh(schema) > LIMITS.schemaNodes) throw new Error(`it is over the limit of ${LIMITS.schemaNodes} nodes`);
  return new SchemaDocument(schema);
}
