// Drives the example of docs/services.md, as its users' browsers and a load balancer would.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { cleanUp, textOf, until } from '../support/harness.js';

const PUBLIC_URL = 'https://app.example';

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

export async function exampleShop() {
  const { url, lines } = await start('shop.mjs');
  return { url, orders: () => lines.slice(1).map((line) => line.replace('Ordered: ', '')) };
}

export function deployment(shop, env = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'rx-mcp-'));
  cleanUp(() => rmSync(folder, { recursive: true }));
  return { folder, startReplica: () => start('backend.mjs', { MCP_URL: shop.url, DATA: folder, PUBLIC_URL, ...env }) };
}

const as = (user) => ({ headers: { cookie: `user=${user}` }, redirect: 'manual' });

export const post = (replica, user, path, body) =>
  fetch(replica.url + path, { ...as(user), method: 'POST', body: JSON.stringify(body) });

/** Gives the URL of the login page. */
export async function logIn(user, begunAt, finishedAt = begunAt) {
  const follow = async (url) => (await fetch(url, as(user))).headers.get('location');
  const page = await follow(`${begunAt.url}/login`);
  const finished = await fetch((await follow(page)).replace(PUBLIC_URL, finishedAt.url), as(user));
  expect(await finished.text()).toMatch(/^Logged in to http/);
  return new URL(page);
}

/** Places an order, as far as its question. */
export async function order(replica, user, item) {
  const { question } = await (await post(replica, user, '/tools/order', { item })).json();
  const [[key, { params }]] = Object.entries(question.inputRequests);
  const send = (city, to = replica, as = user) =>
    post(to, as, `/answers/${question.id}`, { [key]: { action: 'accept', content: { city } } });
  const answer = async (city, to?) => textOf((await (await send(city, to)).json()).result);
  return { message: params.message, send, answer };
}

export async function expectAnswersOnAnyReplica({ startReplica }, shop) {
  const [one, other] = await Promise.all([startReplica(), startReplica()]);
  await logIn('ann', one);
  const ann = await order(one, 'ann', 'tea');
  one.child.kill('SIGKILL');
  const clicks = await Promise.all([ann.send('Oslo', other), ann.send('Oslo', other)]);
  expect(clicks.map(({ status }) => status).sort()).toEqual([200, 404]);
  await until(() => shop.orders().length > 0);
  expect(shop.orders()).toEqual(['tea for ann, to Oslo']);
}

export async function expectLoginsAcrossReplicas({ startReplica }) {
  const [one, other] = await Promise.all([startReplica(), startReplica()]);
  expect((await post(other, 'ann', '/tools/order', { item: 'tea' })).status).toBe(401);
  const pages = await Promise.all([logIn('ann', one), logIn('bob', other, one)]);
  expect(await (await order(other, 'ann', 'tea')).answer('Oslo')).toBe('tea for ann, to Oslo');
  expect(await (await order(other, 'bob', 'jam')).answer('Lima')).toBe('jam for bob, to Lima');
  expect(new Set(pages.map(({ searchParams }) => searchParams.get('client_id'))).size).toBe(1);
}
