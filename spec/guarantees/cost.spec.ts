// What a server or a caller can make the client spend is bounded.
import { jest } from '@jest/globals';
import { collect, failure, fake, HANDSHAKE, STATELESS } from '../support/harness.js';
import { tool } from './service.js';
import { CLIENT_AND_HUB, inEachEra, SUBJECTS } from './subjects.js';

test.each(CLIENT_AND_HUB)(
  'on %s, watches that come one by one cost traffic in proportion, and stay live',
  async (_, open) => {
    jest.useFakeTimers();
    const uris = Array.from({ length: 400 }, (_, n) => `note:${n}`);
    const texts = (text) => Object.fromEntries(uris.map((uri) => [uri, text]));
    const server = fake({ resources: texts('old') });
    const { watch } = open(server);
    const watches = [];
    for (const uri of uris) {
      watches.push(collect(watch(uri)));
      await jest.advanceTimersByTimeAsync(5);
    }
    const sent = server
      .received('subscriptions/listen')
      .flatMap(({ params }) => params.notifications.resourceSubscriptions);
    expect(sent.length).toBeLessThan(uris.length * 25);
    server.update({ resources: texts('new') });
    await jest.advanceTimersByTimeAsync(1000);
    expect(new Set(watches.map((seen) => seen.map(({ contents }) => contents[0].text).join()))).toEqual(
      new Set(['old,new']),
    );
  },
);

test.each(inEachEra(SUBJECTS))(
  'on %s in %s, misfitting results do not cost a list each',
  async (_, protocolVersion, open) => {
    jest.useFakeTimers();
    const server = fake({
      protocolVersion,
      tools: { t: { outputSchema: { type: 'object', required: ['n'] }, run: () => ({}) } },
    });
    const { tools, call } = open(server);
    await tools();
    // An adapter gives the result, with a note.
    for (let calls = 0; calls < 100; calls++) expect(await call('t').catch(String)).toMatch(/does not fit/);
    expect(server.received('tools/list').length).toBeLessThan(12);
  },
);

// Nothing is timed here: work that grows with the square shows as a test that is slow, or runs out of time.
test.each(SUBJECTS)('on %s, the calls of 2,000 users fail together, and no error shows a token', async (_, open) => {
  const users = Array.from({ length: 2000 }, (_, n) => `user-${n}`);
  const refusals = [];
  const fetch = (_url, { body, headers }) =>
    new Promise((resolve) => {
      const { id, method } = JSON.parse(body);
      const answer = (fields) => resolve(Response.json({ jsonrpc: '2.0', id, ...fields }));
      if (method === 'tools/list') return answer({ result: { tools: [tool('t')] } });
      if (method !== 'tools/call')
        return answer({ result: { supportedVersions: [STATELESS], capabilities: { tools: {} } } });
      refusals.push(() => answer({ error: { code: -32000, message: `down for ${headers.authorization}.` } }));
      if (refusals.length === users.length) for (const refuse of refusals) refuse();
    });
  const headers = ({ context }) => ({ authorization: `Bearer token-of-${context}` });
  const options = { enableCallToolSchemaCaching: false, requestTimeout: Infinity };
  const { tools, call } = open({ url: 'https://mcp.example/mcp', headers, fetch }, options);
  await tools();
  const errors = await Promise.all(users.map((context) => failure(call('t', {}, { context }))));
  expect(new Set(errors.map(({ message }) => /down for (.*)\./.exec(message)[1]))).toEqual(new Set(['[redacted]']));
});

test.each(CLIENT_AND_HUB)('on %s, among 2,000 watches, each update reads its own resource alone', async (_, open) => {
  jest.useFakeTimers();
  const uris = Array.from({ length: 2000 }, (_, n) => `note:${n}`);
  const read = ({ uri }) => ({ contents: [{ uri, text: String(Date.now()) }] });
  const server = fake({ protocolVersion: HANDSHAKE, methods: { 'resources/read': read } });
  const watches = uris.map(open(server).watch).map(collect);
  await jest.advanceTimersByTimeAsync(100);
  for (const uri of uris.slice(1)) server.notify('notifications/resources/updated', { uri });
  await Promise.resolve().then(() => jest.advanceTimersByTime(100));
  await jest.advanceTimersByTimeAsync(100);
  expect(watches.map(({ length }) => length)).toEqual(uris.map((_, n) => (n === 0 ? 1 : 2)));
});
