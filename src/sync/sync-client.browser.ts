import { McpError } from '../protocol/errors.js';
import type { McpSyncClientOptions, McpSyncServer } from './options.js';

export class McpSyncClient {
  constructor(_server: McpSyncServer, _options?: McpSyncClientOptions) {
    throw new McpError(
      'unsupported',
      'a browser cannot block, so McpSyncClient needs Node. Use McpAsyncClient instead',
    );
  }
}
