import type { TaskOptions, ToolEvent, WatchOptions } from '../client/options.js';
import type { Untyped } from '../client/tools/typed.js';
import type { McpHub } from '../hub/hub.js';
import { HUB_METHODS, type HubTwins } from '../hub/twins.js';
import type { HubStatus } from '../hub/types.js';
import { configError } from '../protocol/errors.js';
import type * as T from '../protocol/types.js';
import { parseFrozen } from '../support/json.js';
import { fieldsOf } from '../support/objects.js';
import { addTwins, BlockingTwin, callOn, factOf, remoteOf, watchOn, type Iterators } from './blocking-twin.js';
import { Bridge } from './bridge.js';
import { HUB_FACTS } from './messages.js';
import type { BlockingIterator, IteratorOptions, McpSyncHubOptions, SyncHubConfig, SyncHubServer } from './options.js';
import { RemoteStream } from './remote.js';
import { McpSyncClient } from './sync-client.js';

const STREAMS = [
  'tools',
  'resources',
  'prompts',
  'status',
  'notifications',
  'logs',
  'progress',
  'diagnostics',
  'stderr',
] as const;
/** These return at once in the async hub too. */
const BY_NAME = { resolveName: 1, removeServer: 1, enableServer: 1, disableServer: 1, reconnect: 1 };

// eslint-disable-next-line @typescript-eslint/no-unused-vars -- It must repeat the type parameter of the class.
export interface McpSyncHub<Tools>
  extends
    HubTwins<'blocking'>,
    Iterators<McpHub, (typeof STREAMS)[number]>,
    Pick<McpHub, (typeof HUB_FACTS)[number] | keyof typeof BY_NAME> {}

/**
 * Many MCP servers behind one catalogue, with methods that block, and return or throw. It is an `McpHub` in a worker
 * thread, so see there for what each method does. Unlike that, it does not keep the process alive.
 * `Tools`, which `rx-mcp types` prints, types the tool calls.
 */
export class McpSyncHub<in out Tools = Untyped> extends BlockingTwin<Tools> {
  static {
    addTwins(this, { ...HUB_METHODS, ...BY_NAME }, STREAMS, HUB_FACTS);
  }

  #snapshot: HubStatus | undefined;

  /** Starts the worker, which connects to the servers in the background. */
  constructor(config: SyncHubConfig = { mcpServers: {} }, options: McpSyncHubOptions = {}) {
    super({ bridge: new Bridge('hub', [loaded(config), options]) });
  }

  /** The status of every server, as the same frozen object until something changes. */
  snapshot(): HubStatus {
    const json = JSON.stringify(factOf(this, 'snapshot'));
    if (json !== JSON.stringify(this.#snapshot)) this.#snapshot = parseFrozen(json);
    return this.#snapshot as HubStatus;
  }

  /** Follows a task that was started earlier on `server`. Leaving the loop leaves it running. */
  watchTask(taskId: string, server: string, options?: TaskOptions): BlockingIterator<ToolEvent> {
    return new RemoteStream(callOn(this, 'watchTask', [taskId, server], options));
  }

  /** The resource now, on each update, and after each reconnect. It ends when its server is removed. */
  watchResource(
    uri: string,
    server?: string,
    options?: IteratorOptions & WatchOptions,
  ): BlockingIterator<T.ReadResourceResult> {
    return watchOn(this, [uri, server], options);
  }

  /** A client of an enabled server, on the hub's connection. What is asked of it passes no filter, approval or limit. */
  getClient(server: string): McpSyncClient | undefined {
    const { bridge } = remoteOf(this);
    const isRunning = !bridge.isClosed && callOn(this, 'getClient', [server]).result();
    return isRunning ? new McpSyncClient({ bridge, server }) : undefined;
  }

  /** Makes the hub's servers those of `config`. A server restarts only if the way to reach it has changed. */
  applyConfig(config: SyncHubConfig): void {
    remoteOf(this).bridge.configure('applyConfig', [loaded(config)]);
  }

  addServer(name: string, server: SyncHubServer): void {
    remoteOf(this).bridge.configure('addServer', [name, server], String(name));
  }
}

function loaded(config: unknown): unknown {
  if (typeof fieldsOf(config).then !== 'function') return config;
  throw configError('The config is a Promise. Use loadConfigSync in place of loadConfig.');
}
