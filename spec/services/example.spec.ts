import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { form, service } from '../guarantees/service.js';
import { cleanUp, HANDSHAKE, said, textOf, until } from '../support/harness.js';

async function start(script, env = {}) {
  const child = spawn(process.execPath, [`docs/examples/service/${script}`], {
    env: { ...process.env, PORT: '0', ...env },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = once(child, 'exit');
  const lines = [];
  createInterface(child.stdout).on('line', (line) => lines.push(line));
  cleanUp(() => child.kill('SIGKILL') && exited);
  await until(() => lines.length > 0);
  return { child, exited, lines, url: lines[0] };
}

async function officialShop() {
  const { url, lines } = await start('shop.mjs');
  return { url, orders: () => lines.slice(1).map((line) => line.replace('Ordered: ', '')) };
}

async function olderShop() {
  const orders = [];
  async function order({ arguments: { item } }, { user, ask }) {
    const { content } = await ask(form(`Where shall ${user}'s ${item} go?`));
    orders.push(`${item} for ${user}, to ${content.city}`);
    return said(orders.at(-1));
  }
  const refuseStrangers = ({ user, response }) => !['ann', 'bob'].includes(user) && response.writeHead(401).end();
  const { url } = await service(HANDSHAKE, { 'tools/call': order }, refuseStrangers);
  return { url, orders: () => orders };
}

const post = (backend, user, path, body) =>
  fetch(backend.url + path, {
    method: 'POST',
    headers: { authorization: `Bearer token-of-${user}` },
    body: JSON.stringify(body),
  });

/** Places an order, as far as its question. */
async function order(backend, user, item) {
  const response = await post(backend, user, '/tools/order', { item });
  const lines = createInterface(Readable.fromWeb(response.body))[Symbol.asyncIterator]();
  const next = async () => JSON.parse((await lines.next()).value);
  const { question } = await next();
  async function answer(city) {
    await post(backend, user, `/answers/${question.id}`, { city });
    return textOf((await next()).result);
  }
  return { question, answer };
}

describe.each([
  ['its own shop', officialShop],
  ['a shop of 2025-11-25', olderShop],
])('the example back end, on %s', (_, openShop) => {
  test('serves two users at once, and each answers their own question', async () => {
    const backend = await start('backend.mjs', { MCP_URL: (await openShop()).url });
    const [ann, bob, stranger] = await Promise.all([
      order(backend, 'ann', 'tea'),
      order(backend, 'bob', 'jam'),
      post(backend, 'stranger', '/tools/order', { item: 'gold' }),
    ]);
    expect(stranger.status).toBe(401);
    expect([ann.question.message, bob.question.message]).toEqual([
      "Where shall ann's tea go?",
      "Where shall bob's jam go?",
    ]);
    expect((await post(backend, 'bob', `/answers/${ann.question.id}`, { city: 'Rome' })).status).toBe(404);
    expect(await bob.answer('Lima')).toBe('jam for bob, to Lima');
    expect(await ann.answer('Oslo')).toBe('tea for ann, to Oslo');
  });

  test('loses no call to SIGTERM, and the next process goes on from its state', async () => {
    const folder = mkdtempSync(join(tmpdir(), 'rx-mcp-'));
    cleanUp(() => rmSync(folder, { recursive: true }));
    const shop = await openShop();
    const env = { MCP_URL: shop.url, STATE_FILE: join(folder, 'state.json') };
    const old = await start('backend.mjs', env);
    const ann = await order(old, 'ann', 'tea');
    old.child.kill('SIGTERM');
    await until(() => old.lines.includes('Draining'));
    const refused = await post(old, 'bob', '/tools/order', { item: 'jam' });
    expect([refused.status, (await refused.json()).error.delivery]).toEqual([503, 'not-sent']);
    expect(await ann.answer('Oslo')).toBe('tea for ann, to Oslo');
    expect(await old.exited).toEqual([0, null]);
    expect(readFileSync(env.STATE_FILE, 'utf8')).not.toContain('token-of');

    await (await order(await start('backend.mjs', env), 'bob', 'jam')).answer('Lima');
    await until(() => shop.orders().length > 1);
    expect(shop.orders()).toEqual(['tea for ann, to Oslo', 'jam for bob, to Lima']);
  });
});
