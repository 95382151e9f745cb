export { McpClient } from './builder/mcp-client.js';
export { McpAsyncClient } from './client/async-client.js';
export { jsonOf, textOf } from './client/results.js';
export { toAsyncIterable } from './client/to-async-iterable.js';
export { McpError } from './protocol/errors.js';
export { encode as encodeMessage } from './protocol/json-rpc.js';
export { McpClientSession } from './session/session.js';
export { McpSyncClient } from './sync/sync-client.js';
export { decodeMessages } from './transport/context.js';
export { SseClientTransport } from './transport/http/sse.js';
export { StreamableHttpClientTransport } from './transport/http/streamable.js';
export { StdioClientTransport } from './transport/stdio/stdio-transport.js';

export type {
  CallToolOptions,
  Interceptor,
  ListOptions,
  McpClientOptions,
  McpRequest,
  OrInputRequired,
  ReadOptions,
  RequestEvent,
  ToolEvent,
  TypedToolResult,
} from './client/options.js';
export type { ClientPromises } from './client/twins.js';
export type { ToolName, ToolRequest, ToolResult } from './client/tools/typed.js';
export type { Diagnostic } from './protocol/errors.js';
export type { Delivery, McpErrorKind, McpErrorReason } from './protocol/errors.js';
export type { JsonRpcMessage } from './protocol/json-rpc.js';
export type * from './protocol/types.js';
export type { ProtocolVersion } from './protocol/versions.js';
export type { CallRecord } from './session/call-records.js';
export type {
  AllowInputRequired,
  CloseOptions,
  HandlerContext,
  ReconnectPolicy,
  RequestOptions,
  RetryPolicy,
} from './session/options.js';
export type { ClientState } from './session/saved-state.js';
export type { McpStatus, Traffic } from './session/status.js';
export type {
  BlockingIterator,
  IteratorOptions,
  McpSyncClientOptions,
  McpSyncServer,
  SyncCallToolOptions,
} from './sync/options.js';
export type { FetchLike } from './transport/http/fetch.js';
export type { Policy } from './transport/policy.js';
export type { HttpServer, McpServer } from './transport/server.js';
export type { McpConnection, McpTransport, SendOptions, StdioServer, TransportContext } from './transport/transport.js';
