// A list that the server gives again unchanged is no news.
import { collect, connect, ERAS, fake, get, until } from '../support/harness.js';
import { CLIENT_AND_HUB, onAdapter, onHub } from './subjects.js';

/** A server whose list of one kind is whatever `state.items` holds. */
function listing(kind, protocolVersion?) {
  const state = { items: [], fetches: 0 };
  const list = () => {
    state.fetches++;
    return { [kind]: state.items };
  };
  const server = fake({ protocolVersion, [kind]: {}, methods: { [`${kind}/list`]: list } });
  /** Resolves once the list has been asked for anew. */
  async function refetched(cause) {
    const before = state.fetches;
    await cause();
    await until(() => state.fetches > before);
  }
  function announce(items) {
    state.items = items;
    return refetched(() => server.notify(`notifications/${kind}/list_changed`));
  }
  return { server, state, announce, refetched };
}

const item = (name) => ({ name, uri: `a:${name}`, inputSchema: { type: 'object' } });
const urisOf = (lists) => lists.map((list) => list.map(({ uri }) => uri).join());

describe.each(CLIENT_AND_HUB)('%s', (_name, open) => {
  test.each(ERAS.flatMap((era) => ['tools', 'resources', 'prompts'].map((kind) => [kind, era])))(
    'emits %s again only when they differ, in %s',
    async (kind, era) => {
      const { server, state, announce, refetched } = listing(kind, era);
      state.items = [item('one')];
      const { source } = open(server);
      const lists = collect(source[`${kind}$`]);
      const emptied = [];
      source[`${kind}$`].subscribe((list) => emptied.push(list.splice(0).length));
      await until(() => lists.length > 0);

      await announce([item('one')]);
      await announce([Object.fromEntries(Object.entries(item('one')).reverse())]);
      await refetched(() => server.restart());
      await announce([]);
      await until(() => lists.at(-1).length === 0);
      expect([urisOf(lists), emptied]).toEqual([
        ['a:one', ''],
        [1, 0],
      ]);
    },
  );
});

test.each(ERAS)('an adapter keeps its tools, as the same objects, until they differ, in %s', async (era) => {
  const { server, state, announce, refetched } = listing('tools', era);
  state.items = [item('one')];
  const { tools, names } = onAdapter(server);
  const [first] = await tools();
  await announce([item('one')]);
  await refetched(() => server.restart());
  expect((await tools())[0]).toBe(first);
  await announce([item('two')]);
  await until(async () => String(await names()) === 'two');
});

test('a hub does not emit for a change among the tools that it excludes', async () => {
  const { server, state, announce } = listing('tools');
  state.items = [item('one')];
  const lists = collect(onHub(server, { excludeTools: ['hidden'] }).source.tools$);
  await until(() => lists.length > 0);
  await announce([item('one'), item('hidden')]);
  await announce([item('two')]);
  await until(() => urisOf(lists).at(-1) === 'a:two');
  expect(urisOf(lists)).toEqual(['a:one', 'a:two']);
});

test('a hub follows a list back to what it was before a fresh one', async () => {
  const { server, state, announce } = listing('tools');
  state.items = [item('one')];
  const hub = onHub(server).source;
  const lists = collect(hub.tools$);
  await until(() => lists.length > 0);
  state.items = [item('two')];
  await get(hub.listTools({ fresh: true }));
  await announce([item('one')]);
  await until(() => lists.length === 3);
  expect(urisOf(lists)).toEqual(['a:one', 'a:two', 'a:one']);
});

test('a change consumer is called for each announcement, as in the Java SDK', async () => {
  const { server, announce } = listing('tools', ERAS[0]);
  const heard = [];
  await get(connect(server, { toolsChangeConsumer: (tools) => heard.push(tools) }).initialize());
  for (const times of [1, 2]) {
    await announce([item('one')]);
    await until(() => heard.length === times);
  }
  expect(urisOf(heard)).toEqual(['a:one', 'a:one']);
});
