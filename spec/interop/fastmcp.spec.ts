import { fileURLToPath } from 'node:url';
import { lastValueFrom, toArray } from 'rxjs';
import { call, collect, connect, failure, get, said } from '../support/harness.js';
import { findProgram, freePort, startListening } from './programs.js';

const SCRIPT = fileURLToPath(new URL('fixtures/fastmcp_server.py', import.meta.url));
const env = { FASTMCP_CHECK_FOR_UPDATES: 'off' };
const python = findProgram(
  'FASTMCP_PYTHON',
  ['python3', 'python'],
  ['-c', 'import importlib.util as u, sys; sys.exit(not u.find_spec("fastmcp"))'],
  'No Python with fastmcp was found. Install one with "micromamba create -n fastmcp -c conda-forge fastmcp"',
);

async function serverOn(transport) {
  if (transport === 'stdio')
    return { target: { command: python, args: [SCRIPT, 'stdio'], env }, revive: () => undefined };
  const port = await freePort();
  const start = () => startListening(python, [SCRIPT, transport, String(port)], port, env);
  const first = await start();
  return {
    target: { url: `http://127.0.0.1:${port}/${transport === 'sse' ? 'sse' : 'mcp'}` },
    revive: () => first.kill().then(start),
  };
}

test.each(['stdio', 'sse', 'http'])(
  'fastmcp over %s is found, serves every feature, and is regained after a crash',
  async (transport) => {
    const { target, revive } = await serverOn(transport);
    const client = connect(target, {
      requestTimeout: 60_000,
      roots: [{ uri: 'file:///project' }],
      elicitation: () => ({ action: 'accept', content: { value: 'Ada' } }),
      sampling: () => ({ role: 'assistant', model: 'scripted', content: { type: 'text', text: 'hello' } }),
    });
    const logs = collect(client.logs$);
    const interview = () => lastValueFrom(client.callToolStream({ name: 'interview' }).pipe(toArray()));
    const interviewed = [{ progress: 1, total: 2 }, { result: said('file:///project Ada hello') }];

    expect((await get(client.listTools())).tools.map(({ name }) => name).sort()).toEqual([
      'add',
      'crash',
      'interview',
      'refuse',
    ]);
    expect(await get(client.status$)).toMatchObject({ state: 'connected', transport });
    expect((await call(client, 'add', { a: 2, b: 3 })).structuredContent).toEqual({ result: 5 });
    expect((await call(client, 'refuse')).isError).toBe(true);
    expect((await get(client.readResource({ uri: 'note://Ada' }))).contents[0].text).toBe('Grüße, Ada 🎉');
    const prompt = await get(client.getPrompt({ name: 'review', arguments: { code: 'this' } }));
    expect(prompt.messages[0].content.text).toBe('Review this');
    expect(await interview()).toMatchObject(interviewed);
    expect(logs).toMatchObject([{ level: 'warning' }]);

    expect(await failure(call(client, 'crash'))).toMatchObject({ kind: 'transport', delivery: 'unknown' });
    await revive();
    expect((await call(client, 'add', { a: 1, b: 1 })).structuredContent).toEqual({ result: 2 });
    expect(await interview()).toMatchObject(interviewed);
    expect(logs).toHaveLength(2);
  },
  180_000,
);
