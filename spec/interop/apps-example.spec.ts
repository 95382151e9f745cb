import { startHost } from '../../docs/examples/apps/host.mjs';
import { demoShop } from '../../docs/examples/apps/shop.mjs';
import { hubOf } from '../hub/fake-server.js';
import { cleanUp, sendJson, serve } from '../support/harness.js';
import { launchChromium } from './chromium.js';

let browser;
beforeAll(async () => {
  browser = await launchChromium();
}, 60_000);
afterAll(() => browser?.close());

async function open(csp?, item = 'tea') {
  const shop = demoShop(csp);
  const host = await startHost(hubOf({ shop }), { name: 'shop__order', arguments: { item } });
  cleanUp(host.close);
  const context = await browser.newContext();
  cleanUp(() => context.close());
  const page = await context.newPage();
  await page.goto(host.origin);
  const app = page.frameLocator('iframe').frameLocator('iframe');
  const shows = (text) => app.getByText(text, { exact: true }).waitFor();
  await shows(`1 × ${item}`);
  const inApp = (work, argument?) => app.locator('body').evaluate(work, argument);
  const fetches = (url) =>
    inApp(
      (_body, to) =>
        fetch(to).then(
          ({ ok }) => ok,
          () => false,
        ),
      url,
    );
  const called = () => shop.received('tools/call').map(({ params }) => params.name);
  return {
    origin: host.origin,
    click: (name) => app.getByRole('button', { name }).click(),
    shows,
    inApp,
    fetches,
    called,
  };
}

async function api() {
  const { url, requests } = await serve((_request, response) =>
    sendJson(response, {}, 200, { 'access-control-allow-origin': '*' }),
  );
  return { origin: new URL(url).origin, requests };
}

test("the app shows its tool's result as text, calls its own tool, and is refused the model's", async () => {
  const { click, shows, called } = await open({}, '</script><b>tea');
  await click('Add one');
  await shows('2 × </script><b>tea');
  await click('Refund');
  await shows('The request failed: denied');
  expect(called()).toEqual(['order', 'add_one']);
});

test('the app reaches the domain that it declares and no other, even with a directive for a domain', async () => {
  const [declared, other] = [await api(), await api()];
  const { fetches } = await open({
    connectDomains: [declared.origin, `x ${other.origin}`],
    resourceDomains: [`x; connect-src ${other.origin}`, 'x\r\nset-cookie: a=b'],
  });
  expect([await fetches(declared.origin), await fetches(other.origin)]).toEqual([true, false]);
  expect([declared.requests.length, other.requests.length]).toEqual([1, 0]);
});

test('an app that declares nothing reaches no server, and neither page around it', async () => {
  const other = await api();
  const { fetches, inApp } = await open();
  expect(await fetches(other.origin)).toBe(false);
  expect(other.requests).toEqual([]);
  await expect(inApp(() => parent.document.title)).rejects.toThrow('SecurityError');
  await expect(inApp(() => top.document.title)).rejects.toThrow('SecurityError');
});

test("the back end takes calls from the host's page only", async () => {
  const { origin, called } = await open();
  const request = { method: 'POST', headers: { origin: 'null' }, body: '{"name":"add_one"}' };
  expect((await fetch(`${origin}/call-tool`, request)).status).toBe(403);
  expect(called()).toEqual(['order']);
});
