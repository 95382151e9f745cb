import type { ServerEntry } from '../config/types.js';
import type { HubConfig, HubOptions } from '../hub/types.js';
import type { McpSyncClientOptions, McpSyncServer, Replaced } from './options.js';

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
