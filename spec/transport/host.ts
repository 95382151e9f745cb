// An application in a process of its own, on the built package, for what depends on a process's life or environment.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';

const PRELUDE = `
  import { firstValueFrom } from 'rxjs';
  import { McpAsyncClient } from 'rx-mcp';
  const call = async (client, name) => (await firstValueFrom(client.callTool({ name }))).content[0].text;`;

export function startHost(script, env = {}) {
  const options = { env: { PATH: process.env.PATH, ...env }, timeout: 25_000, stdio: ['ignore', 'pipe', 'inherit'] };
  return spawn(process.execPath, ['--input-type=module', '-e', PRELUDE + script], options);
}

/** Resolves to what it printed, once it has exited by itself. */
export async function runHost(script, env?) {
  const host = startHost(script, env);
  const [printed, status] = await Promise.all([text(host.stdout), once(host, 'exit')]);
  expect(status).toEqual([0, null]);
  return printed.trim();
}
