import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { statSync } from 'node:fs';
import { lazily } from '../../platform/load-module.js';
import { configError, passingFault, refusal, type McpError } from '../../protocol/errors.js';
import { attempt } from '../../support/objects.js';
import { namesSecret, withAndWithoutScheme } from '../../support/secrets.js';
import type { StdioServer } from '../transport.js';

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

const EVERYWHERE = 'PATH LANG LC_ALL LC_CTYPE TZ NODE_EXTRA_CA_CERTS SSL_CERT_FILE SSL_CERT_DIR';
const PROXIES = 'HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy';
const POSIX = 'HOME LOGNAME USER SHELL TERM TMPDIR XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_RUNTIME_DIR';
const WINDOWS =
  'APPDATA LOCALAPPDATA COMSPEC PATHEXT HOMEDRIVE HOMEPATH USERNAME USERPROFILE SYSTEMDRIVE SYSTEMROOT WINDIR TEMP TMP ' +
  'PROCESSOR_ARCHITECTURE PROGRAMDATA PROGRAMFILES PROGRAMFILES(X86)';

/** Variables of any shell whose names only sound secret. Hiding them would blot paths and common words out of errors. */
const HARMLESS = /^((OLD)?PWD|XDG_\w+|\w*(DESKTOP_|GDM)SESSION|SESSIONNAME|GIT_AUTHOR_\w+|SSH_AUTH_SOCK|XAUTHORITY)$/;

/** What a program needs to run, and nothing else of the parent's unless `inheritEnv` says so, with `env` on top. */
function childEnvironment({ env = {}, inheritEnv }: StdioServer): Record<string, string | undefined> {
  const onWindows = process.platform === 'win32';
  // Windows ignores the case of names, so a given `Path` must replace the inherited `PATH`. Programs do so for proxies.
  const fold = (name: string) => (onWindows || name.endsWith('_proxy') ? name.toUpperCase() : name);
  const overridden = new Set(Object.keys(env).map(fold));
  const offered = inheritEnv
    ? Object.keys(process.env)
    : `${EVERYWHERE} ${PROXIES} ${onWindows ? WINDOWS : POSIX}`.split(' ');
  const inherited = offered.filter((name) => !overridden.has(fold(name)));
  return { ...Object.fromEntries(inherited.map((name) => [name, process.env[name]])), ...env };
}

/** The values in a command line and environment that look like credentials. A crashing server may print them. */
export function secretsOf(server: StdioServer): string[] {
  const { args = [] } = server;
  const variables = Object.entries(childEnvironment(server)).filter(([name]) => !HARMLESS.test(name));
  const flags = args.map(
    (arg, at) => /^([\w-]+)[=:]\s*(.*)$/s.exec(arg)?.slice(1) ?? [args[at - 1]?.match(/^-.*/)?.[0], arg],
  );
  return [...variables, ...flags].flatMap(([name = '', given = '']) => {
    const value = String(given);
    const urlPassword = /:\/\/[^/:@\s]*:([^/@\s]+)@/.exec(`${name}:${value}`)?.[1];
    const isPath = /^(\.{0,2}\/|[a-z]:\\)/i.test(value) && /(path|file|dir|credentials)$/i.test(name);
    return [
      ...(namesSecret(name) && !isPath ? withAndWithoutScheme(value) : []),
      ...(urlPassword ? [urlPassword] : []),
    ];
  });
}
