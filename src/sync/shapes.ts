// Where options may hold functions, and what each is for.
import type { ConsumerOptions } from '../client/options.js';
import type { QuestionHandlers } from '../session/options.js';
import type { Role } from './messages.js';

/** A place that is named here is read even if a class provides it, so `data` finds the methods that cannot cross. */
export type Shape = Role | 'auth' | 'data' | { fields: Record<string, Shape> } | { each: Shape };

const HANDLERS = {
  sampling: 'handler',
  elicitation: 'handler',
  urlElicitation: 'handler',
} satisfies Record<keyof QuestionHandlers, Shape>;

const CONSUMERS = {
  toolsChangeConsumer: 'consumer',
  resourcesChangeConsumer: 'consumer',
  promptsChangeConsumer: 'consumer',
  resourcesUpdateConsumer: 'consumer',
  loggingConsumer: 'consumer',
  progressConsumer: 'consumer',
  elicitationCompleteConsumer: 'consumer',
} satisfies Record<keyof ConsumerOptions, Shape>;

export const REQUEST_OPTIONS = { fields: { ...HANDLERS, onProgress: 'data' } } satisfies Shape;

export const SERVER = { fields: { headers: 'headers', fetch: 'data' } } satisfies Shape;

export const CLIENT_OPTIONS = {
  fields: {
    ...HANDLERS,
    ...CONSUMERS,
    auth: 'auth',
    policy: { fields: { stdio: 'data', privateAddresses: 'data', allowUrl: 'allowUrl' } },
    retry: { fields: { shouldRetry: 'data' } },
    fetch: 'data',
    interceptors: 'data',
    jsonSchemaValidator: 'data',
  },
} satisfies Shape;

export const HUB_SERVER = { fields: { ...SERVER.fields, ...CLIENT_OPTIONS.fields } } satisfies Shape;

export const HUB_CONFIG = { fields: { mcpServers: { each: HUB_SERVER }, problems: 'data' } } satisfies Shape;

export const HUB_OPTIONS = {
  fields: {
    ...CLIENT_OPTIONS.fields,
    approve: 'approve',
    serverFilter: 'filter',
    toolFilter: 'filter',
    clientOptions: 'clientOptions',
  },
} satisfies Shape;
