// One client through one interface, in a process of its own: interfaces.mjs CLIENT INTERFACE SIZE PORT.
// Prints the CPU time of one operation in µs.
import { match, strictEqual } from 'node:assert';
import { AsyncLocalStorage } from 'node:async_hooks';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { ADAPTERS } from './adapters.mjs';
import { CLIENTS } from './clients.mjs';
import { cpuTime } from './cpu-time.mjs';

const [name, kind, sizeText, port] = process.argv.slice(2);
const size = Number(sizeText);
const isOurs = name === 'rx-mcp';

const stdioServer = (tools = 50) => ({
  command: process.execPath,
  args: [fileURLToPath(new URL('server.mjs', import.meta.url)), 'stdio', String(tools)],
});
const ordersOf = (length) => ({
  orders: Array.from({ length }, (_, id) => ({ id, customer: `Customer ${id}`, items: ['tea', 'milk'] })),
});

async function cpuOfEach(count, lanes, operation) {
  const lane = async (first, end) => {
    for (let n = first; n < end; n += lanes) await operation(n);
  };
  const run = (end) => Promise.all(Array.from({ length: lanes }, (_, first) => lane(first, end)));
  await run(Math.floor(count / 5));
  return (1000 * (await cpuTime(() => run(count)))) / count;
}

/** Calls a tool that gives its arguments back. */
function mirror(call, tool, { orders = 1, lanes = 16, count = orders > 1 ? 200 : 5000 } = {}) {
  const request = { name: tool, arguments: ordersOf(orders) };
  return cpuOfEach(count, lanes, async (n) => {
    strictEqual((await call(request, n)).structuredContent.orders.length, orders);
  });
}

async function newClient(server) {
  return isOurs ? new (await import('rx-mcp')).McpAsyncClient(server).promises : (await CLIENTS[name](server)).client;
}

/** The official clients check a result only against a schema that they have listed. */
async function connected(server) {
  const client = await newClient(server);
  await client.listTools();
  return client;
}

async function promised(tool, options, server = stdioServer()) {
  const client = await connected(server);
  return mirror((request) => client.callTool(request), tool, options);
}

/** From a new client to its tools, once the modules are loaded. */
async function adapterTools(adapter) {
  const toolsOf = adapter[isOurs ? 'ours' : 'theirs'];
  await toolsOf(stdioServer(10));
  return cpuOfEach(1, 1, async () => strictEqual(Object.keys(await toolsOf(stdioServer(size))).length, size));
}

async function adapterCall(adapter) {
  const tools = await adapter[isOurs ? 'ours' : 'theirs'](stdioServer());
  const input = ordersOf(size);
  return cpuOfEach(size > 1 ? 200 : 5000, 16, async () => match(await adapter.call(tools.mirror, input), /done/));
}

/** An official server, with the schemas and results that it really has. */
async function realCall(server, args, request, expected) {
  const script = fileURLToPath(import.meta.resolve(`@modelcontextprotocol/server-${server}/dist/index.js`));
  const client = await connected({ command: process.execPath, args: [script, ...args] });
  return cpuOfEach(size > 10 ? 200 : 5000, 16, async () =>
    match((await client.callTool(request)).content[0].text, expected),
  );
}

const TRIALS = {
  promises: () => promised('mirror', { orders: size }),
  'output-schema': () => promised('mirror_checked', { orders: size }),
  'output-pattern': () => promised('mirror_matched', { orders: size }),

  async hub() {
    if (!isOurs) return promised('mirror', {}, stdioServer(size));
    const { McpHub } = await import('rx-mcp/hub');
    const hub = new McpHub({ mcpServers: { shop: stdioServer(size) } }).promises;
    await hub.listTools();
    return mirror((request) => hub.callTool(request), 'shop__mirror');
  },

  async blocking() {
    const { call } = await CLIENTS[isOurs ? 'rx-mcp sync' : name](stdioServer());
    return mirror(call, 'mirror', { orders: size, lanes: 1 });
  },

  async context() {
    const url = `http://127.0.0.1:${port}/json`;
    const authorization = (user) => `Bearer secret-${user}-of-the-benchmark`;
    if (isOurs) {
      const client = await connected({ url, headers: ({ context }) => ({ authorization: authorization(context) }) });
      return mirror((request, n) => client.callTool(request, { context: n % size }), 'mirror', { count: 1000 });
    }
    const user = new AsyncLocalStorage();
    const client = await connected({
      url,
      fetch(target, init) {
        const headers = new Headers(init.headers);
        headers.set('authorization', authorization(user.getStore()));
        return fetch(target, { ...init, headers });
      },
    });
    return mirror((request, n) => user.run(n % size, () => client.callTool(request)), 'mirror', { count: 1000 });
  },

  async 'list-tools'() {
    const client = await connected(stdioServer(size));
    const options = isOurs ? { fresh: true } : undefined;
    return cpuOfEach(size > 50 ? 5 : 200, 1, async () => {
      strictEqual((await client.listTools(options)).tools.length, size);
    });
  },

  'ai-sdk-tools': () => adapterTools(ADAPTERS.aiSdk),
  'ai-sdk-call': () => adapterCall(ADAPTERS.aiSdk),
  'langchain-tools': () => adapterTools(ADAPTERS.langChain),
  'langchain-call': () => adapterCall(ADAPTERS.langChain),
  'agents-tools': () => adapterTools(ADAPTERS.agents),
  'agents-call': () => adapterCall(ADAPTERS.agents),

  'server-everything': () =>
    realCall('everything', ['stdio'], { name: 'get-resource-links', arguments: { count: size } }, /resource links/),

  'server-filesystem'() {
    const folder = mkdtempSync(join(tmpdir(), 'rx-mcp-bench-'));
    const path = join(folder, 'orders.json');
    writeFileSync(path, JSON.stringify(ordersOf(size), null, 2));
    const reading = realCall('filesystem', [folder], { name: 'read_text_file', arguments: { path } }, /Customer 0/);
    return reading.finally(() => rmSync(folder, { recursive: true }));
  },

  async 'provider-call'() {
    const { fromAnthropicCall, toAnthropicResult } = await import('rx-mcp/providers');
    const { tools } = await (await connected(stdioServer(size))).listTools();
    const call = { id: 'bench', name: 'mirror', input: ordersOf(1) };
    const result = { content: [{ type: 'text', text: 'done' }], structuredContent: call.input };
    return cpuOfEach(5000, 1, () => {
      strictEqual(fromAnthropicCall(call, tools).name, 'mirror');
      strictEqual(toAnthropicResult(call, result).tool_use_id, 'bench');
    });
  },

  /** From the imports to the first result. */
  cold: () =>
    cpuOfEach(1, 1, async () => {
      const client = await newClient(stdioServer(size));
      const result = await client.callTool({ name: 'mirror', arguments: ordersOf(1) });
      strictEqual(result.structuredContent.orders.length, 1);
    }),

  /** The whole process. For a peer, that is a script which lists the tools and calls one. */
  async command() {
    const server = stdioServer(size);
    const cpuSinceStart = () => process.cpuUsage().user + process.cpuUsage().system;
    if (!isOurs) return promised('mirror', { count: 1 }, server).then(cpuSinceStart);
    const { default: manifest } = await import('../../package.json', { with: { type: 'json' } });
    process.argv.splice(2, Infinity, 'call', 'mirror', 'orders=[]', '--', server.command, ...server.args);
    process.on('exit', () => console.log(cpuSinceStart()));
    await import(`../../${manifest.bin['rx-mcp']}`);
  },
};

const microseconds = await TRIALS[kind]();
// The servers end with their stdin.
if (microseconds !== undefined) process.stdout.write(`${microseconds}\n`, () => process.exit());
