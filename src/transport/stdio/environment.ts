import { namesSecret } from '../../support/secrets.js';
import type { StdioServer } from './parameters.js';

const EVERYWHERE = 'PATH LANG LC_ALL LC_CTYPE TZ NODE_EXTRA_CA_CERTS SSL_CERT_FILE SSL_CERT_DIR';
const POSIX = 'HOME LOGNAME USER SHELL TERM TMPDIR XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_RUNTIME_DIR';
const WINDOWS =
  'APPDATA LOCALAPPDATA COMSPEC PATHEXT HOMEDRIVE HOMEPATH USERNAME USERPROFILE SYSTEMDRIVE SYSTEMROOT WINDIR TEMP TMP ' +
  'PROCESSOR_ARCHITECTURE PROGRAMDATA PROGRAMFILES PROGRAMFILES(X86)';

/** What a program needs to run, and nothing else of the parent's, with `given` on top. */
export function childEnvironment(given: StdioServer['env'] = {}): Record<string, string | undefined> {
  const onWindows = process.platform === 'win32';
  // Windows ignores the case of names, so a given `Path` must replace the inherited `PATH`.
  const overridden = new Set(Object.keys(given).map((name) => (onWindows ? name.toUpperCase() : name)));
  const inherited = `${EVERYWHERE} ${onWindows ? WINDOWS : POSIX}`.split(' ').filter((name) => !overridden.has(name));
  return { ...Object.fromEntries(inherited.map((name) => [name, process.env[name]])), ...given };
}

/** The values in a command line and environment that look like credentials. A crashing server may print them. */
export function secretsOf({ args = [], env = {} }: StdioServer): string[] {
  const flags = args.map(
    (arg, at) => /^([\w-]+)[=:]\s*(.*)$/s.exec(arg)?.slice(1) ?? [args[at - 1]?.match(/^-.*/)?.[0], arg],
  );
  return [...Object.entries(env), ...flags].flatMap(([name = '', given = '']) => {
    const value = String(given);
    const urlPassword = /:\/\/[^/:@\s]*:([^/@\s]+)@/.exec(`${name}:${value}`)?.[1];
    const isPath = /^(\.{0,2}\/|[a-z]:\\)/i.test(value) && /(path|file|dir|credentials)$/i.test(name);
    return [
      ...(namesSecret(name) && !isPath ? [value, value.replace(/^\w+ /, '')] : []),
      ...(urlPassword ? [urlPassword] : []),
    ];
  });
}
