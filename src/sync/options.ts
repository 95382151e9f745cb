import type { CallToolOptions, McpClientOptions } from '../client/options.js';
import type { BufferOptions } from '../client/to-async-iterable.js';
import type * as T from '../protocol/types/index.js';
import type { HandlerContext } from '../session/options.js';
import type { RetryPolicy } from '../session/retry-policy.js';
import type { HeaderValues } from '../transport/http/headers.js';
import type { Policy } from '../transport/policy.js';
import type { HttpServer } from '../transport/server.js';
import type { StdioServer } from '../transport/stdio/parameters.js';

type SyncHeaders = HeaderValues | ((request: { context?: unknown }) => HeaderValues);

/** A server as plain data, which can be copied to another thread. A `headers` function stays on the calling one. */
export type McpSyncServer = StdioServer | (Omit<HttpServer, 'fetch' | 'headers'> & { headers?: SyncHeaders });

type SyncHandler<Params, Result> = (params: Params, context: HandlerContext) => Result;

/** The options of the async client that cannot cross to the worker, or only in another form. */
export type Replaced =
  'sampling' | 'elicitation' | 'urlElicitation' | 'retry' | 'policy' | 'fetch' | 'interceptors' | 'jsonSchemaValidator';

/** The options of the async client, with functions that return their answer. */
export interface McpSyncClientOptions extends Omit<McpClientOptions, Replaced> {
  sampling?: SyncHandler<T.CreateMessageRequest, T.CreateMessageResult>;
  elicitation?: SyncHandler<T.ElicitFormRequest, T.ElicitResult>;
  urlElicitation?: SyncHandler<T.ElicitUrlRequest, T.ElicitResult>;
  retry?: Omit<RetryPolicy, 'shouldRetry'> | false;
  policy?: Omit<Policy, 'allowUrl'> & { allowUrl?(url: URL): boolean };
}

export interface SyncCallToolOptions<Output = unknown> extends CallToolOptions<Output> {
  /** Runs on each progress report. If it throws, the call is cancelled and throws the same. */
  onProgress?: (progress: T.Progress) => void;
}

export interface IteratorOptions extends BufferOptions {
  /** End the loop when nothing has come for this long. By default it waits for ever. */
  timeout?: number;
}
