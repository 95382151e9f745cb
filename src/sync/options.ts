import type { CallToolOptions, ConsumerOptions, McpClientOptions } from '../client/options.js';
import type * as T from '../protocol/types/index.js';
import type { HandlerContext } from '../session/options.js';
import type { RetryPolicy } from '../session/retry-policy.js';
import type { Policy } from '../transport/policy.js';
import type { HttpServer } from '../transport/server.js';
import type { StdioServer } from '../transport/stdio/parameters.js';

/** A server as plain data, which can be copied to another thread. */
export type McpSyncServer =
  StdioServer | (Omit<HttpServer, 'fetch' | 'headers'> & { headers?: Record<string, string | undefined> });

type SyncHandler<Params, Result> = (params: Params, context: HandlerContext) => Result;

type Replaced = 'sampling' | 'elicitation' | 'urlElicitation' | 'retry' | 'policy';

/** The options of the async client, with handlers that return their answer, and without other functions. */
export interface McpSyncClientOptions extends Omit<
  McpClientOptions,
  Replaced | 'fetch' | 'interceptors' | 'jsonSchemaValidator'
> {
  sampling?: SyncHandler<T.CreateMessageRequest, T.CreateMessageResult>;
  elicitation?: SyncHandler<T.ElicitFormRequest, T.ElicitResult>;
  urlElicitation?: SyncHandler<T.ElicitUrlRequest, T.ElicitResult>;
  retry?: Omit<RetryPolicy, 'shouldRetry'> | false;
  policy?: Omit<Policy, 'allowUrl'>;
}

export interface SyncCallToolOptions<Output = unknown> extends CallToolOptions<Output> {
  /** Runs on each progress report. If it throws, the call is cancelled and throws the same. */
  onProgress?: (progress: T.Progress) => void;
}

export interface IteratorOptions {
  /** End the loop when nothing has come for this long. By default it waits for ever. */
  timeout?: number;
  /** How many unread values are kept before the oldest are dropped. Default 1,000. */
  bufferSize?: number;
}

export const HANDLERS = ['sampling', 'elicitation', 'urlElicitation'] as const;

export const CONSUMERS = Object.keys({
  toolsChangeConsumer: true,
  resourcesChangeConsumer: true,
  promptsChangeConsumer: true,
  resourcesUpdateConsumer: true,
  loggingConsumer: true,
  progressConsumer: true,
  elicitationCompleteConsumer: true,
} satisfies Record<keyof ConsumerOptions, true>) as (keyof ConsumerOptions)[];
