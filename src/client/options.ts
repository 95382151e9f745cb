import type { Observable } from 'rxjs';
import type * as T from '../protocol/types.js';
import type { RequestOptions, SessionOptions } from '../session/options.js';
import type { Awaitable } from '../support/awaitable.js';
import type { StandardSchema } from './tools/standard-schema.js';

/** A request on its way through the interceptors. */
export interface McpRequest {
  readonly method: string;
  readonly params?: Record<string, unknown>;
  /**
   * Its `context` says whose request it is, also for what the client sends on a call's behalf.
   * Pass on a copy with other `headers`, `meta`, `timeout`, `retry`, `context` or handlers to change them.
   */
  readonly options: RequestOptions;
  /** The server's name in a hub; otherwise its `address`. */
  readonly server: string;
  /** The server's command or URL, without arguments or query. */
  readonly address: string;
}

/** Runs around each request, outside its retries. It may change the request, the result, or answer by itself. */
export type Interceptor = (
  request: McpRequest,
  next: (request: McpRequest) => Observable<unknown>,
) => Awaitable<unknown>;

export type Consumer<Value> = (value: Value) => unknown;
type Consumers<Value> = Consumer<Value> | readonly Consumer<Value>[];

/** Callbacks as in the Java SDK. The streams of the client offer the same and more. */
export interface ConsumerOptions {
  toolsChangeConsumer?: Consumers<T.Tool[]>;
  resourcesChangeConsumer?: Consumers<T.Resource[]>;
  promptsChangeConsumer?: Consumers<T.Prompt[]>;
  /** Gets the new contents of a resource that `subscribeResource` was called for. */
  resourcesUpdateConsumer?: Consumers<T.ResourceContents[]>;
  loggingConsumer?: Consumers<T.LoggingMessageNotification>;
  progressConsumer?: Consumers<T.ProgressNotification>;
  elicitationCompleteConsumer?: Consumers<T.ElicitationCompleteNotification>;
}

export interface Validation {
  valid: boolean;
  errorMessage?: string;
}

export type JsonSchemaValidator = (schema: T.JsonSchema, value: unknown) => Validation | PromiseLike<Validation>;

export interface McpClientOptions extends SessionOptions, ConsumerOptions {
  /** The first is the outermost. */
  interceptors?: readonly Interceptor[];
  /** Replaces the built-in check of `structuredContent`. */
  jsonSchemaValidator?: JsonSchemaValidator;
  /**
   * Whether a tool call lists the tools by itself. Their definitions check its result, and tell whether it is safe to
   * repeat. Default true.
   */
  enableCallToolSchemaCaching?: boolean;
  /** Replaces `requestTimeout` for these tools. `*` matches any text. A tool's own name wins, and else the first that fits. */
  toolTimeouts?: Readonly<Record<string, number>>;
}

export interface ReadOptions extends RequestOptions {
  /** Ask the server even if its cache hint says that the last result still holds. */
  fresh?: boolean;
}

export interface ListOptions extends ReadOptions {
  /** Fetch one page only: the one at this cursor, or the first for `null`. */
  cursor?: string | null;
}

export type WatchOptions = Pick<RequestOptions, 'context'>;

export interface TaskOptions extends RequestOptions {
  /** Leave a task running when the caller stops waiting, so that `watchTask` can pick it up. */
  detach?: boolean;
}

export interface CallToolOptions<Output = unknown> extends TaskOptions {
  /** A zod or other Standard Schema that parses and types `structuredContent`. */
  outputSchema?: StandardSchema<Output>;
}

/** The result of a call with an `outputSchema`. */
export type TypedToolResult<Output> = T.CallToolResult &
  ({ isError: true } | { isError?: false; structuredContent: Output });

/** The result of a call with `allowInputRequired`. Narrow it by `resultType`. */
export type OrInputRequired<Result> = (Result & { resultType?: 'complete' }) | T.InputRequiredResult;

export type ToolEvent<Result = T.CallToolResult> =
  ({ type: 'progress' } & T.Progress) | { type: 'status'; task: T.Task } | { type: 'result'; result: Result };

export type RequestEvent<Result = T.Result> =
  ({ type: 'notification' } & T.McpNotification) | { type: 'result'; result: Result };
