import fc from 'fast-check';
import { call, FakeServer, hubOf, namesOf, until } from './fake-server.js';

const hubWith = (servers) =>
  hubOf(Object.fromEntries(servers.map(([label, tools]) => [label, new FakeServer(tools, { label })])));

it('gives safe, distinct and reversible names that depend on no other server', async () => {
  const name = fc.oneof(
    fc.stringMatching(/^[a1_-]{1,4}$/),
    fc.string({ unit: 'grapheme', minLength: 1 }),
    fc.constantFrom('__proto__', 'constructor', `${'x'.repeat(70)}a`, `${'x'.repeat(70)}b`),
  );
  const server = fc.tuple(name, fc.uniqueArray(name, { minLength: 1, maxLength: 5 }));
  const servers = fc.uniqueArray(server, { selector: ([label]) => label, minLength: 1, maxLength: 4 });
  const property = fc.asyncProperty(servers, async (all) => {
    const hub = hubWith(all);
    const names = await namesOf(hub);
    expect(new Set(names.map((each) => each.replaceAll('-', '_'))).size).toBe(all.flatMap(([, tools]) => tools).length);
    for (const each of names) {
      expect(each).toMatch(/^[a-zA-Z_][a-zA-Z0-9_-]{0,63}$/);
      const { label, tool } = (await call(hub, each.replaceAll('-', '_'))).structuredContent;
      expect(hub.resolveName(each)).toEqual({ server: label, name: tool });
    }
    const alone = await Promise.all(all.map(([label, tools]) => namesOf(hubWith([[label, tools.toReversed()]]))));
    expect(alone.flat().sort()).toEqual(names.sort());
  });
  await fc.assert(property, { seed: 5, numRuns: 40 });
});

it('gives the names that stored conversations hold', async () => {
  const hub = hubWith([
    ['my-server', ['get-sum', 'read_file', 'files.read']],
    ['my_server', ['a-b', 'a_b']],
    ['1 Météo', ['天気']],
  ]);
  expect(await namesOf(hub)).toMatchInlineSnapshot(`
   [
     "my-server__get-sum",
     "my-server__read_file",
     "my-server__files_read_3dleopr6",
     "my_server_9l5wklwn__a_b_3ws2zlab",
     "my_server_9l5wklwn__a_b",
     "x1_Meteo_6xb2265y__x_26us63xl",
   ]
  `);
});

it('does not hand a name to a twin that appears later, even after a restart', async () => {
  const a = new FakeServer(['get-sum']);
  const hub = hubOf({ a });
  await namesOf(hub);
  a.setTools(['get_sum', 'get-sum']);
  await until(hub.tools$, ({ length }) => length === 2);
  hub.disableServer('a');
  hub.enableServer('a');
  expect(await namesOf(hub)).toEqual([expect.stringMatching(/^a__get_sum_\w{8}$/), 'a__get-sum']);
  expect((await call(hub, 'a__get_sum')).structuredContent.tool).toBe('get-sum');
});
