// The project's own, because it needs no `eval` and passes more of the official test suite than those that don't.
import { remembered } from '../../support/objects.js';
import { LIMITS } from '../limits.js';
import type { JsonSchema } from '../types/index.js';
import { NEEDS_TIME_LIMIT, Run, weigh, type Check } from './assertions.js';
import { compile } from './compile.js';
import { withTimeLimit } from './time-limit.js';

/** A time limit costs more than most checks, so patterns run without one while their worst case stays below this. */
const UNTIMED_PATTERN_STEPS = 1e8;
const TIME_LIMIT = { base: 500, perValue: 0.05 };

const checks = new WeakMap<JsonSchema, Check>();

/** Throws if the schema cannot be applied: an unknown dialect, a remote `$ref`, or too high a cost. */
export function validateJson(schema: JsonSchema, value: unknown, { wasReceived = false } = {}) {
  const check = remembered(checks, schema, () => {
    if (weigh(schema) > LIMITS.schemaNodes) throw new Error(`it is over the limit of ${LIMITS.schemaNodes} nodes`);
    return compile(schema);
  });
  const verdictWithin = (patternSteps: number) => {
    const found = check(value, new Run(value, wasReceived, patternSteps));
    const errorMessage = found ? `at ${['#', ...found.path.reverse()].join('/')}: ${found.reason}` : undefined;
    return { valid: !found, errorMessage };
  };
  try {
    return verdictWithin(UNTIMED_PATTERN_STEPS);
  } catch (error) {
    if (error !== NEEDS_TIME_LIMIT) throw error;
    return withTimeLimit(TIME_LIMIT.base + TIME_LIMIT.perValue * weigh(value), () => verdictWithin(Infinity));
  }
}
