import type { McpSyncHubOptions, SyncHubConfig } from './options.js';
import { cannotBlock } from './sync-client.browser.js';

export class McpSyncHub {
  constructor(_config?: SyncHubConfig, _options?: McpSyncHubOptions) {
    throw cannotBlock('McpSyncHub', 'McpHub');
  }
}
