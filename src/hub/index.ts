export type { McpSyncHubOptions, SyncHubConfig, SyncHubServer } from '../sync/options.js';
export { McpSyncHub } from '../sync/sync-hub.js';
export { loadConfig, loadConfigSync, saveConfig } from '../config/files.js';
export { parseConfig } from '../config/parse-config.js';
export type { ConfigOptions, ConfigProblem, McpConfig, ServerEntry } from '../config/types.js';
export { fingerprint } from './fingerprint.js';
export { McpHub } from './hub.js';
export { instructionsOf } from './instructions.js';
export type { HubPromises } from './twins.js';
export type {
  FromServer,
  HubConfig,
  HubOptions,
  HubPrompt,
  HubServer,
  HubState,
  HubStatus,
  HubTool,
  ServerStatus,
  WithheldTool,
} from './types.js';
