// npm run -s ready && node docs/examples/apps/serve.mjs     shows the app of a demo shop, on loopback
import { APP_CAPABILITIES } from 'rx-mcp/apps';
import { McpHub } from 'rx-mcp/hub';
import { startHost } from './host.mjs';
import { demoShop } from './shop.mjs';

const hub = new McpHub({ mcpServers: { shop: demoShop() } }, { capabilities: APP_CAPABILITIES });
const { origin } = await startHost(hub, { name: 'shop__order', arguments: { item: 'tea' } });
console.log(`Open ${origin}`);
