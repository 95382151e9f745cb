import type { McpAsyncClient } from '../client/async-client.js';
import type * as O from '../client/options.js';
import type { Untyped } from '../client/tools/typed.js';
import { CLIENT_METHODS, type ClientTwins } from '../client/twins.js';
import type * as T from '../protocol/types.js';
import type { RequestOptions } from '../session/options.js';
import { fieldsOf } from '../support/objects.js';
import { addTwins, BlockingTwin, callOn, watchOn, type Iterators } from './blocking-twin.js';
import { Bridge } from './bridge.js';
import { CLIENT_FACTS } from './messages.js';
import type { BlockingIterator, IteratorOptions, McpSyncClientOptions, McpSyncServer } from './options.js';
import { RemoteStream, type Remote } from './remote.js';

/** The first two connect, and throw if the client gives up on the server. */
const STREAMS = ['notifications', 'logs', 'diagnostics', 'stderr'] as const;

// eslint-disable-next-line @typescript-eslint/no-unused-vars -- It must repeat the type parameter of the class.
export interface McpSyncClient<Tools>
  extends
    ClientTwins<'blocking'>,
    Iterators<McpAsyncClient, (typeof STREAMS)[number]>,
    Pick<McpAsyncClient, (typeof CLIENT_FACTS)[number]> {}

/**
 * A client of one MCP server whose methods block, and return or throw. It is an `McpAsyncClient` in a worker thread,
 * so see there for what each method does. It suits scripts: nothing else runs on the thread while a call waits.
 * `Tools`, which `rx-mcp types` prints, types the tool calls.
 */
export class McpSyncClient<in out Tools = Untyped> extends BlockingTwin<Tools> {
  static {
    addTwins(this, CLIENT_METHODS, STREAMS, CLIENT_FACTS);
  }

  /** Starts the worker. The first request connects. */
  constructor(server: McpSyncServer, options?: McpSyncClientOptions);
  /** @internal A client that a blocking hub has. */
  constructor(remote: Remote);
  constructor(server: McpSyncServer | Remote, options?: McpSyncClientOptions) {
    const isRemote = fieldsOf(server).bridge instanceof Bridge;
    super(isRemote ? (server as Remote) : { bridge: new Bridge('client', [server, options]) });
  }

  /** Follows a task that was started earlier. Leaving the loop leaves it running. */
  watchTask(taskId: string, options?: O.TaskOptions): BlockingIterator<O.ToolEvent> {
    return new RemoteStream(callOn(this, 'watchTask', [taskId], options));
  }

  /** The resource now, on each update, and after each reconnect. */
  watchResource(uri: string, options?: IteratorOptions & O.WatchOptions): BlockingIterator<T.ReadResourceResult> {
    return watchOn(this, [uri], options);
  }

  /** Like `request`, with the request's own notifications before the result. */
  requestStream<Result = T.Result>(
    method: string,
    params?: object,
    options?: RequestOptions,
  ): BlockingIterator<O.RequestEvent<Result>> {
    return new RemoteStream(callOn(this, 'requestStream', [method, params], options));
  }
}
