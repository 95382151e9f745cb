// What the client's options must be, beyond those of the session.
import * as check from '../protocol/check-options.js';
import { FLAG, FUNCTION, listOf, orNull, TEXT, type Rules } from '../protocol/check-options.js';
import { REQUEST_RULES } from '../session/settings.js';
import type { StandardSchema } from './tools/standard-schema.js';

const CONSUMERS = check.rule('a function, or an array of them', (value) => [value ?? []].flat().every(FUNCTION.holds));

export const CLIENT_RULES: Rules = {
  interceptors: listOf('an array of functions', FUNCTION),
  jsonSchemaValidator: FUNCTION,
  enableCallToolSchemaCaching: orNull(FLAG),
  toolsChangeConsumer: CONSUMERS,
  resourcesChangeConsumer: CONSUMERS,
  promptsChangeConsumer: CONSUMERS,
  resourcesUpdateConsumer: CONSUMERS,
  loggingConsumer: CONSUMERS,
  progressConsumer: CONSUMERS,
  elicitationCompleteConsumer: CONSUMERS,
};

export const READ_RULES: Rules = { ...REQUEST_RULES, fresh: orNull(FLAG), cursor: orNull(TEXT) };

export const TOOL_RULES: Rules = {
  ...REQUEST_RULES,
  detach: orNull(FLAG),
  outputSchema: check.rule(
    'a zod or other Standard Schema',
    (value) => value === null || typeof (value as StandardSchema)['~standard']?.validate === 'function',
  ),
};
