import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { cleanUp, until } from '../support/harness.js';

/** The first of `candidates` that runs `probe` with success, unless the variable `name` gives another. */
export function findProgram(name, candidates, probe, advice) {
  const tried = process.env[name] ? [process.env[name]] : candidates;
  const found = tried.find((command) => spawnSync(command, probe).status === 0);
  if (!found) throw new Error(`${advice}, then put it on PATH or name it in ${name}. Tried: ${tried.join(', ')}`);
  return found;
}

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** Starts a program, and resolves once it listens on `port`. It is ended after the test. */
export async function startListening(command, args, port, env = {}) {
  const child = spawn(command, args, { env: { ...process.env, ...env }, stdio: ['ignore', 'ignore', 'pipe'] });
  const exited = once(child, 'exit');
  const stop = async (signal) => {
    child.kill(signal);
    await exited;
  };
  let stderr = '';
  child.stderr.on('data', (chunk) => (stderr = (stderr + chunk).slice(-2000)));
  cleanUp(() => stop('SIGTERM'));
  await until(() => {
    if (child.exitCode !== null) throw new Error(`${command} exited with ${child.exitCode}:\n${stderr}`);
    const socket = connect(port, '127.0.0.1');
    return once(socket, 'connect').then(
      () => socket.destroy(),
      () => false,
    );
  });
  return { kill: () => stop('SIGKILL') };
}
