import { McpAsyncClient } from '../client/async-client.js';
import type { McpClientOptions } from '../client/options.js';
import type { Untyped } from '../client/tools/typed.js';
import type { McpSyncClientOptions, McpSyncServer } from '../sync/options.js';
import { McpSyncClient } from '../sync/sync-client.js';
import type { McpServer } from '../transport/server.js';
import { clientBuilder, type ClientBuilder } from './client-builder.js';

/** Builders in the style of the Java SDK. The constructors of the clients take the same options as one object. */
export const McpClient = {
  async<Tools = Untyped>(server: McpServer): ClientBuilder<McpAsyncClient<Tools>, McpClientOptions> {
    return clientBuilder((options) => new McpAsyncClient<Tools>(server, options));
  },

  sync<Tools = Untyped>(server: McpSyncServer): ClientBuilder<McpSyncClient<Tools>, McpSyncClientOptions> {
    return clientBuilder((options) => new McpSyncClient<Tools>(server, options));
  },
};
