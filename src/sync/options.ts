import type { CallToolOptions, McpClientOptions } from '../client/options.js';
import type { BufferOptions } from '../client/to-async-iterable.js';
import type { ServerEntry } from '../config/types.js';
import type { HubConfig, HubOptions } from '../hub/types.js';
import type * as T from '../protocol/types.js';
import type { HandlerContext, RetryPolicy } from '../session/options.js';
import type { HeaderValues } from '../transport/http/headers.js';
import type { Policy } from '../transport/policy.js';
import type { HttpServer } from '../transport/server.js';
import type { StdioServer } from '../transport/transport.js';

type SyncHeaders = HeaderValues | ((request: { context?: unknown }) => HeaderValues);

/** A server as plain data, which can be copied to another thread. A `headers` function stays on the calling one. */
export type McpSyncServer = StdioServer | (Omit<HttpServer, 'fetch' | 'headers'> & { headers?: SyncHeaders });

type SyncHandler<Params, Result> = (params: Params, context: HandlerContext) => Result;

/** The options of the async client that cannot cross to the worker, or only in another form. */
type Replaced =
  'sampling' | 'elicitation' | 'urlElicitation' | 'retry' | 'policy' | 'fetch' | 'interceptors' | 'jsonSchemaValidator';

/** The options of the async client, with functions that return their answer. */
export interface McpSyncClientOptions extends Omit<McpClientOptions, Replaced> {
  sampling?: SyncHandler<T.CreateMessageRequest, T.CreateMessageResult>;
  elicitation?: SyncHandler<T.ElicitFormRequest, T.ElicitResult<bigint>>;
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

/** A stream that is read by blocking. It collects values from when it is made, and leaving its loop unsubscribes. */
export interface BlockingIterator<Value> extends IterableIterator<Value> {
  /** With `overflow: 'drop-oldest'`: how many values were dropped unread, as of the last read. */
  readonly dropped: number;
  /** The next value, or `undefined` if none comes within `timeout` (default 0). The stream stays open. */
  poll(timeout?: number): Value | undefined;
  close(): void;
  [Symbol.dispose](): void;
}

type Settings = Pick<ServerEntry, 'disabled' | 'includeTools' | 'excludeTools' | 'maxConcurrency'>;

/** An entry of a config file, or a server as the blocking client takes it together with that client's options. */
export type SyncHubServer = ServerEntry | (McpSyncServer & Settings & McpSyncClientOptions);

export interface SyncHubConfig extends Omit<HubConfig, 'mcpServers'> {
  mcpServers: Record<string, SyncHubServer>;
}

/** The options of `McpHub`, with functions that return their answer. */
export interface McpSyncHubOptions
  extends Omit<HubOptions, Replaced | 'approve' | 'clientOptions'>, Omit<McpSyncClientOptions, 'auth' | 'state'> {
  /** Asked before each tool call, which goes ahead only on `true`. */
  approve?(...call: Parameters<NonNullable<HubOptions['approve']>>): boolean;
  /** More options for one server, over those of its entry. Called each time the hub makes a client for it. */
  clientOptions?(server: string): McpSyncClientOptions | undefined;
}
