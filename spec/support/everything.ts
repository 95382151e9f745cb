import { fork } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';

const pathOf = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));
const SCRIPT = pathOf('../../node_modules/@modelcontextprotocol/server-everything/dist/index.js');

/** server-everything over stdio, as a client takes it. */
export const everythingOverStdio = { command: process.execPath, args: [SCRIPT, 'stdio'] };

/** Starts server-everything on a loopback port: a free one, or `port` to bring a stopped server back. */
export async function startEverything(transport: 'sse' | 'http', port = 0) {
  const child = fork(SCRIPT, [transport === 'sse' ? 'sse' : 'streamableHttp'], {
    execArgv: ['--require', pathOf('loopback-only.cjs')],
    env: { LOOPBACK_PORT: String(port) },
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
  });
  const exited = once(child, 'exit');
  const died = exited.then(([code]) => Promise.reject(new Error(`server-everything exited with ${code}`)));
  const [bound] = await Promise.race([once(child, 'message'), died]);
  return {
    url: `http://127.0.0.1:${bound}/${transport === 'sse' ? 'sse' : 'mcp'}`,
    port: bound as number,
    async stop() {
      child.kill('SIGKILL');
      await exited;
    },
  };
}
