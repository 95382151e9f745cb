// Version 1.9.1 of the Python SDK does not survive a method that it does not know.
import { fileURLToPath } from 'node:url';
import { McpHub } from 'rx-mcp/hub';
import { call, cleanUp, collect, connect, failure, get, STATELESS, textOf } from '../support/harness.js';
import { findProgram, freePort, startListening } from './programs.js';

const SCRIPT = fileURLToPath(new URL('fixtures/old_python_server.py', import.meta.url));
const python = findProgram(
  'OLD_MCP_PYTHON',
  ['python3', 'python'],
  ['-c', 'import importlib.metadata as m, sys; sys.exit(m.version("mcp") != "1.9.1")'],
  'No Python with mcp 1.9.1 was found. Install one with "micromamba create -n old-mcp -c conda-forge mcp=1.9.1 pydantic=2.11"',
);

async function listening(mode) {
  const port = await freePort();
  await startListening(python, [SCRIPT, mode, String(port)], port);
  return `http://127.0.0.1:${port}/mcp/`;
}

const add = async (source, name = 'add') => textOf(await call(source, name, { a: 2, b: 3 }));
const methodsSent = (traffic) => traffic.filter((each) => each.direction === 'sent').map((each) => each.message.method);

test('a stateless HTTP server outlives first contacts on the defaults', async () => {
  const url = await listening('stateless');
  // Each URL is new to this process, so each is probed.
  const hub = new McpHub({ mcpServers: { old: { url: `${url}?hub` } } });
  cleanUp(() => get(hub.closeGracefully()));
  expect(await add(hub, 'old__add')).toBe('5');
  expect(await failure(connect({ url: `${url}?pinned` }, { protocolVersion: STATELESS }).ping())).toMatchObject({
    kind: 'unsupported',
  });
  const client = connect({ url });
  const traffic = collect(client.traffic$);
  expect(await add(client)).toBe('5');
  expect(methodsSent(traffic)[0]).toBe('server/discover');
  expect(await add(connect({ url: `${url}?later` }))).toBe('5');
});

test('the same server does not outlive a plain probe', async () => {
  const url = await listening('stateless');
  const headers = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };
  const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'server/discover' });
  await fetch(url, { method: 'POST', headers, body, signal: AbortSignal.timeout(3000) })
    .then((response) => response.text())
    .catch(() => undefined);
  const options = { negotiation: 'handshake-first', initializationTimeout: 3000, reconnect: false };
  expect((await failure(add(connect({ url }, options)))).delivery).toBe('not-sent');
});

test('a stateful HTTP server is left with no session but that of the one client that is open', async () => {
  const url = await listening('stateful');
  const first = connect({ url });
  expect(await add(first)).toBe('5');
  await get(first.closeGracefully());
  expect(textOf(await call(connect({ url }), 'open_sessions'))).toBe('1');
});

test('on stdio only the first client of a process pays for the probe, and none with handshake-first', async () => {
  const opensWith = async (args, options?) => {
    const client = connect({ command: python, args: [SCRIPT, ...args] }, options);
    const traffic = collect(client.traffic$);
    expect(await add(client)).toBe('5');
    return methodsSent(traffic)[0];
  };
  expect(await opensWith(['stdio'])).toBe('server/discover');
  expect(await opensWith(['stdio'])).toBe('initialize');
  expect(await opensWith(['stdio', '0'], { negotiation: 'handshake-first' })).toBe('initialize');
});
