// What the options of a client and of its requests must be.
import { ANYTHING, FLAG, FUNCTION, LIMIT, listOf, named, rule, TEXT, type Rules } from '../protocol/check-options.js';
import { configError } from '../protocol/errors.js';
import { REQUEST_RULES, SESSION_RULES } from '../session/settings.js';
import { fieldsOf, isObject } from '../support/objects.js';
import type { StandardSchema } from './tools/standard-schema.js';

const CONSUMERS = rule('a function, or an array of them', (value) => [value].flat().every(FUNCTION.holds));

export const CLIENT_RULES: Rules = {
  ...SESSION_RULES,
  interceptors: listOf('an array of functions', FUNCTION),
  jsonSchemaValidator: FUNCTION,
  enableCallToolSchemaCaching: FLAG,
  toolTimeouts: rule(
    "a plain object that gives names of tools their time in ms, such as { 'build_*': 120000 }",
    (value) => isObject(value) && !(Symbol.iterator in value) && Object.values(value).every(LIMIT.holds),
  ),
  toolsChangeConsumer: CONSUMERS,
  resourcesChangeConsumer: CONSUMERS,
  promptsChangeConsumer: CONSUMERS,
  resourcesUpdateConsumer: CONSUMERS,
  loggingConsumer: CONSUMERS,
  progressConsumer: CONSUMERS,
  elicitationCompleteConsumer: CONSUMERS,
};

export const WATCH_RULES: Rules = { context: ANYTHING };

export const TOOL_RULES: Rules = {
  ...REQUEST_RULES,
  detach: FLAG,
  outputSchema: rule(
    'a zod or other Standard Schema',
    (value) => typeof (value as StandardSchema | null)?.['~standard']?.validate === 'function',
  ),
};

/** Version 1 of the official SDK takes the options third. Ignored there, a `signal` or a `context` would be lost. */
export const thirdArgument = () => configError('callTool takes its options second, and has no argument for a schema');

/** Of a tool or a prompt. With `args` for `arguments`, the tool would run without any. */
export const NAMED_REQUEST = named("an object such as { name: 'add', arguments: { a: 1 } }", {
  name: ANYTHING,
  arguments: ANYTHING,
  _meta: ANYTHING,
  task: ANYTHING,
  inputResponses: ANYTHING,
  requestState: ANYTHING,
});

export const RESOURCE_REQUEST = rule("an object such as { uri: 'file:///notes.txt' }", (value) =>
  TEXT.holds(fieldsOf(value).uri),
);
