import { namesSecret, withAndWithoutScheme } from '../../support/secrets.js';
import type { StdioServer } from './parameters.js';

const EVERYWHERE = 'PATH LANG LC_ALL LC_CTYPE TZ NODE_EXTRA_CA_CERTS SSL_CERT_FILE SSL_CERT_DIR';
const POSIX = 'HOME LOGNAME USER SHELL TERM TMPDIR XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_RUNTIME_DIR';
const WINDOWS =
  'APPDATA LOCALAPPDATA COMSPEC PATHEXT HOMEDRIVE HOMEPATH USERNAME USERPROFILE SYSTEMDRIVE SYSTEMROOT WINDIR TEMP TMP ' +
  'PROCESSOR_ARCHITECTURE PROGRAMDATA PROGRAMFILES PROGRAMFILES(X86)';

/** Variables of any shell whose names only sound secret. Hiding them would blot paths and common words out of errors. */
const HARMLESS = /^((OLD)?PWD|XDG_\w+|\w*(DESKTOP_|GDM)SESSION|SESSIONNAME|GIT_AUTHOR_\w+|SSH_AUTH_SOCK|XAUTHORITY)$/;

/** What a program needs to run, and nothing else of the parent's unless `inheritEnv` says so, with `env` on top. */
export function childEnvironment({ env = {}, inheritEnv }: StdioServer): Record<string, string | undefined> {
  const onWindows = process.platform === 'win32';
  // Windows ignores the case of names, so a given `Path` must replace the inherited `PATH`.
  const fold = (name: string) => (onWindows ? name.toUpperCase() : name);
  const overridden = new Set(Object.keys(env).map(fold));
  const offered = inheritEnv ? Object.keys(process.env) : `${EVERYWHERE} ${onWindows ? WINDOWS : POSIX}`.split(' ');
  const inherited = offered.filter((name) => !overridden.has(fold(name)));
  return { ...Object.fromEntries(inherited.map((name) => [name, process.env[name]])), ...env };
}

/** The values in a command line and environment that look like credentials. A crashing server may print them. */
export function secretsOf({ args = [], env = {}, inheritEnv }: StdioServer): string[] {
  const inherited = Object.entries(inheritEnv ? process.env : {}).filter(([name]) => !HARMLESS.test(name));
  const flags = args.map(
    (arg, at) => /^([\w-]+)[=:]\s*(.*)$/s.exec(arg)?.slice(1) ?? [args[at - 1]?.match(/^-.*/)?.[0], arg],
  );
  return [...Object.entries(env), ...flags, ...inherited].flatMap(([name = '', given = '']) => {
    const value = String(given);
    const urlPassword = /:\/\/[^/:@\s]*:([^/@\s]+)@/.exec(`${name}:${value}`)?.[1];
    const isPath = /^(\.{0,2}\/|[a-z]:\\)/i.test(value) && /(path|file|dir|credentials)$/i.test(name);
    return [
      ...(namesSecret(name) && !isPath ? withAndWithoutScheme(value) : []),
      ...(urlPassword ? [urlPassword] : []),
    ];
  });
}
