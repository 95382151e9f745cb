import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, request as forward } from 'node:http';
import { join } from 'node:path';
import { toyLogins } from '../../docs/examples/service/toy-logins.mjs';
import { form, service } from '../guarantees/service.js';
import { cleanUp, HANDSHAKE, said, until } from '../support/harness.js';
import {
  deployment,
  exampleShop,
  expectAnswersOnAnyReplica,
  expectLoginsAcrossReplicas,
  logIn,
  order,
  post,
} from './example.js';

async function olderShop() {
  const orders = [];
  async function take({ arguments: { item } }, { user, ask }) {
    const { content } = await ask(form(`Where shall ${user}'s ${item} go?`));
    orders.push(`${item} for ${user}, to ${content.city}`);
    return said(orders.at(-1));
  }
  const { url } = await service(HANDSHAKE, { 'tools/call': take });
  const admit = toyLogins();
  const front = createServer(async (request, response) => {
    const user = await admit(request, response);
    if (!user) return;
    const options = {
      method: request.method,
      headers: { ...request.headers, authorization: `Bearer token-of-${user}` },
    };
    const onward = forward(url, options, (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers)));
    request.pipe(onward.on('error', () => response.destroy()));
  });
  await once(front.listen(0, '127.0.0.1'), 'listening');
  cleanUp(() => front.close().closeAllConnections());
  return { url: `http://127.0.0.1:${front.address().port}/mcp`, orders: () => orders };
}

describe.each([
  ['its own shop', exampleShop],
  ['a shop of 2025-11-25', olderShop],
])('the example back end, on %s', (_, openShop) => {
  test('serves two users at once, and each answers their own question', async () => {
    const replica = await deployment(await openShop()).startReplica();
    for (const user of ['ann', 'bob']) await logIn(user, replica);
    const [ann, bob, stranger] = await Promise.all([
      order(replica, 'ann', 'tea'),
      order(replica, 'bob', 'jam'),
      post(replica, 'stranger', '/tools/order', { item: 'gold' }),
    ]);
    expect(stranger.status).toBe(401);
    expect([ann.message, bob.message]).toEqual(["Where shall ann's tea go?", "Where shall bob's jam go?"]);
    expect((await ann.send('Rome', replica, 'bob')).status).toBe(404);
    expect(await bob.answer('Lima')).toBe('jam for bob, to Lima');
    expect(await ann.answer('Oslo')).toBe('tea for ann, to Oslo');
  });

  test('logs a user in on one replica, and calls as that user on the other', async () => {
    await expectLoginsAcrossReplicas(deployment(await openShop()));
  });
});

describe('the example back end', () => {
  test('takes an answer on another replica than the one that asked, and only once', async () => {
    const shop = await exampleShop();
    await expectAnswersOnAnyReplica(deployment(shop), shop);
  });

  test("loses no older server's call to SIGTERM, and the next process goes on from its state", async () => {
    const shop = await olderShop();
    const { folder, startReplica } = deployment(shop);
    const old = await startReplica();
    for (const user of ['ann', 'bob']) await logIn(user, old);
    const ann = await order(old, 'ann', 'tea');
    old.child.kill('SIGTERM');
    await until(() => old.lines.includes('Draining'));
    const refused = await post(old, 'bob', '/tools/order', { item: 'jam' });
    expect([refused.status, (await refused.json()).error.delivery]).toEqual([503, 'not-sent']);
    expect(await ann.answer('Oslo')).toBe('tea for ann, to Oslo');
    expect(await old.exited).toEqual([0, null]);
    expect(readFileSync(join(folder, 'state.json'), 'utf8')).not.toContain('token-');

    await (await order(await startReplica(), 'bob', 'jam')).answer('Lima');
    await until(() => shop.orders().length > 1);
    expect(shop.orders()).toEqual(['tea for ann, to Oslo', 'jam for bob, to Lima']);
  });
});
