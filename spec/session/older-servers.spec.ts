import {
  call,
  collect,
  connect,
  failure,
  get,
  reply,
  said,
  sendJson,
  serve,
  startEvents,
  textOf,
  until,
} from '../support/harness.js';

/** A server of 2025-06-18 that gives `refuse` the first word on each `initialize`. */
async function older(refuse, onCall?) {
  const offers = [];
  const served = await serve(({ message }, response) => {
    if (!message) return response.writeHead(405).end();
    const { id, method, params } = message;
    if (id === undefined) return response.writeHead(202).end();
    if (method === 'tools/call') return onCall ? onCall(response) : sendJson(response, reply(id, said('ok')));
    if (method === 'server/discover') return response.writeHead(400).end();
    if (method !== 'initialize') return sendJson(response, reply(id, { tools: [] }));
    offers.push(params);
    if (!refuse(params, response, id))
      sendJson(response, reply(id, { protocolVersion: '2025-06-18', capabilities: { tools: {} } }));
  });
  return { ...served, offers };
}

test('a revision that is refused in plain text is lowered', async () => {
  const { url, offers } = await older(
    ({ protocolVersion }, response) =>
      protocolVersion > '2025-06-18' && response.writeHead(400).end('Unsupported protocol version'),
  );
  expect(textOf(await call(connect({ url }), 'echo'))).toBe('ok');
  expect(offers.map(({ protocolVersion }) => protocolVersion)).toEqual(['2025-11-25', '2025-06-18']);
});

test.each([
  [
    'a JSON-RPC error',
    (response, id) =>
      sendJson(response, { jsonrpc: '2.0', id, error: { code: -32603, message: 'Unrecognized field' } }),
  ],
  ['a plain 400', (response) => response.writeHead(400).end('Invalid message format')],
  ['a plain 500', (response) => response.writeHead(500).end('Unrecognized field')],
])('a server that refuses the modes of elicitation with %s is offered it without them', async (_, refuse) => {
  const { url, offers } = await older(
    ({ capabilities }, response, id) => Object.keys(capabilities.elicitation).length > 0 && refuse(response, id),
  );
  const decline = () => ({ action: 'decline' });
  await get(connect({ url }, { elicitation: decline, urlElicitation: decline }).initialize());
  expect(offers.map(({ capabilities }) => capabilities.elicitation)).toEqual([{ form: {}, url: {} }, {}]);
});

test("when a call's stream breaks, a server that is gone shows in the status without a wait for the heartbeat", async () => {
  const { url, server } = await older(
    () => false,
    (response) => startEvents(response).write(':\n\n', () => server.close().closeAllConnections()),
  );
  const client = connect({ url }, { heartbeatInterval: 0 });
  await get(client.initialize());
  const statuses = collect(client.status$);
  expect(await failure(call(client, 'echo', {}, { retry: false }))).toMatchObject({ delivery: 'unknown' });
  await until(() => statuses.length > 1);
  expect(statuses[1]).toMatchObject({ state: 'connecting', cause: { kind: 'transport' } });
});
