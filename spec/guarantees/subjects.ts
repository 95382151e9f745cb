// What every guarantee is tested on. Each subject has one server, and knows its tools by the server's own names.
import { lastValueFrom, single } from 'rxjs';
import { mcpServer } from 'rx-mcp/openai-agents';
import { hubOf } from '../services/sources.js';
import { collect, connect, ERAS, get, textOf } from '../support/harness.js';
import { currentUser } from './service.js';

function onClient(server, options?) {
  const client = connect(server, options);
  return { client, watch: (uri) => client.watchResource(uri), ...methodsOf(client, '') };
}

export function onHub(server, { auth, ...options } = {}) {
  const hub = hubOf({ far: server }, { ...options, clientOptions: () => ({ auth }) });
  return { client: hub.getClient('far'), watch: (uri) => hub.watchResource(uri, 'far'), ...methodsOf(hub, 'far__') };
}

function methodsOf(source, prefix) {
  const namesIn = (tools = []) => tools.map(({ name }) => name.slice(prefix.length));
  const tools = async (options?) => (await get(source.listTools(options))).tools;
  return {
    source,
    prefix,
    tools,
    /** Resolves to the result's text. It fails unless exactly one result comes. */
    call: (name, input?, options?) =>
      lastValueFrom(source.callTool({ name: prefix + name, arguments: input }, options).pipe(single())).then(textOf),
    names: (options?) => tools(options).then(namesIn),
    /** Returns the way to get the names in the live list. */
    follow() {
      const lists = collect(source.tools$);
      return async () => namesIn(lists.at(-1));
    },
  };
}

/** As in a service, each user gets an adapter of their own. All adapters have one mechanism, and this one loads no framework. */
export function onAdapter(server, options?) {
  const client = connect(server, options);
  const adapters = new Map();
  function withAdapter({ context, signal } = {}, use) {
    const user = context ?? currentUser.getStore();
    if (adapters.has(user)) return use(adapters.get(user));
    return mcpServer(client, { context, signal }).then((adapter) => {
      if (!signal) adapters.set(user, adapter);
      return use(adapter);
    });
  }
  const tools = (options?) => withAdapter(options, (adapter) => adapter.listTools());
  const namesIn = (listed) => listed.map(({ name }) => name);
  return {
    client,
    source: client,
    prefix: '',
    tools,
    call: (name, input = {}, { meta, ...options } = {}) =>
      withAdapter(options, (adapter) => adapter.callTool(name, input, meta, options)).then(([{ text }]) => text),
    names: (options?) => tools(options).then(namesIn),
    follow() {
      const made = mcpServer(client);
      return async () => namesIn(await (await made).listTools());
    },
  };
}

/** An adapter's call takes `context`, `signal` and `meta`. What needs another request option runs on these two. */
export const CLIENT_AND_HUB = [
  ['a client', onClient],
  ['a hub', onHub],
];
export const SUBJECTS = [...CLIENT_AND_HUB, ['an adapter', onAdapter]];

export const inEachEra = (subjects) => subjects.flatMap(([name, open]) => ERAS.map((era) => [name, era, open]));
