// A server whose tool `order` has an app. `add_one` is for that app only, and `refund` for the model only.
import { readFileSync } from 'node:fs';
import { FakeServer } from 'rx-mcp/testing';

const uri = 'ui://shop/cart';
const text = readFileSync(new URL('cart.html', import.meta.url), 'utf8');

/** `csp` has the domains that its page asks for. */
export function demoShop(csp = {}) {
  const cart = { item: '', count: 1 };
  function change(fields) {
    Object.assign(cart, fields);
    return `${cart.count} × ${cart.item}`;
  }
  const page = { uri, mimeType: 'text/html;profile=mcp-app', text, _meta: { ui: { csp } } };
  return new FakeServer({
    tools: {
      order: { _meta: { ui: { resourceUri: uri } }, run: ({ item }) => change({ item, count: 1 }) },
      add_one: { _meta: { ui: { visibility: ['app'] } }, run: () => change({ count: cart.count + 1 }) },
      refund: { _meta: { ui: { visibility: ['model'] } }, run: () => change({ count: 0 }) },
    },
    methods: { 'resources/read': () => ({ contents: [page] }) },
  });
}
