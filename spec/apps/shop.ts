import { hubOf } from '../hub/fake-server.js';
import { connect, fake } from '../support/harness.js';

export const uri = 'ui://shop/cart';
export const mimeType = 'text/html;profile=mcp-app';
export const ui = (fields) => ({ _meta: { ui: fields } });
export const tool = (fields, run = () => 'ran') => ({ ...ui(fields), run });

export const TOOLS = {
  order: tool({ resourceUri: uri }),
  refresh: tool({ visibility: ['app'] }),
  refund: tool({ visibility: ['model'] }),
  plain: () => 'ran',
};

/** `page` changes the contents of the app's resource. */
export function shopOf({ page = {}, methods = {}, ...options } = {}) {
  const read = (params) => ({ contents: [{ uri: params.uri, mimeType, text: '<p>Cart</p>', ...page }] });
  return fake({ tools: TOOLS, methods: { 'resources/read': read, ...methods }, ...options });
}

/** How to make each source, and what it calls the tool `order`. */
export const SOURCES = [
  ['client', (server, options?) => connect(server, options), 'order'],
  ['hub', (shop, options?) => hubOf({ shop }, options), 'shop__order'],
];

export const called = (server) => server.received('tools/call').map(({ params }) => params.name);
export const refused = (reason) => ({ name: 'McpError', reason, delivery: 'not-sent' });
