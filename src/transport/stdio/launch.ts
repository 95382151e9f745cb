import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { statSync } from 'node:fs';
import { lazily } from '../../platform/load-module.js';
import { configError, passingFault, refusal, type McpError } from '../../protocol/errors.js';
import { attempt } from '../../support/objects.js';
import { childEnvironment } from './environment.js';
import type { StdioServer } from './parameters.js';

const loadCrossSpawn = lazily(() => import('cross-spawn'));

/** Starts a server in a process group of its own, so that its whole tree can be ended. */
export async function launch(server: StdioServer): Promise<ChildProcessWithoutNullStreams> {
  const onWindows = process.platform === 'win32';
  // cross-spawn finds and quotes for `.cmd` shims, such as npx. Elsewhere it would only cost start-up time.
  const start = onWindows ? ((await loadCrossSpawn()).default as unknown as typeof spawn) : spawn;
  try {
    const options = { cwd: server.cwd, env: childEnvironment(server), detached: !onWindows, windowsHide: true };
    const child = start(server.command, (server.args ?? []).map(String), options);
    if (child.pid !== undefined) return child;
    throw await new Promise((resolve) => child.on('error', resolve));
  } catch (error) {
    throw launchFailure(server, error);
  }
}

/** The original error is not kept as the cause, because it lists the arguments, which may hold secrets. */
export function launchFailure({ command, cwd }: StdioServer, error: unknown): McpError {
  const { code = 'unknown error' } = error as { code?: string };

  if (cwd !== undefined && !attempt(() => statSync(cwd).isDirectory()))
    return configError(`the working directory "${cwd}" does not exist`);
  if (code === 'EACCES') return refusal('command-not-executable', `the command "${command}" is not executable`);
  if (code.startsWith('ERR_INVALID_ARG'))
    return configError('the command, an argument or a variable holds a null byte');
  if (code === 'ENOENT') {
    const advice = /\s/.test(command) ? 'Arguments belong in args' : 'Install it, or give its full path';
    return refusal('command-not-found', `the command "${command}" was not found`, advice);
  }
  return passingFault(`the command "${command}" could not be started (${code})`, 'not-sent');
}
