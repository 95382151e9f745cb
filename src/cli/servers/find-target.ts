import { existsSync, realpathSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, join } from 'node:path';
import { type Host, HOSTS } from '../../config/hosts/table.js';
import { loadConfig, type ConfigOptions, type ServerEntry } from '../../hub/index.js';
import { attempt, messageOf } from '../../support/objects.js';
import { Failure } from '../failure.js';
import type { Options } from '../options.js';
import { say } from '../terminal/streams.js';
import { type Server, serversOf, Target, warningsOf } from './target.js';

export async function findTarget(options: Options): Promise<Target> {
  const { url, config: file, command } = options;
  if ([url, file, command].filter((given) => given !== undefined).length > 1)
    throw new Failure('Give only one of a URL, --config, and a command after --.');
  if (url === undefined && (options.header || options.token !== undefined))
    throw new Failure('--header and --token are for a URL. In a config file, give the server "headers".');
  if (!command && (options.env || options.inheritEnv))
    throw new Failure('--env and --inherit-env are for a command after --. In a config file, give the server "env".');

  if (url !== undefined) return atUrl(url, options);
  if (command) return ofCommand(command, options);
  if (file === undefined && options.replay !== undefined) return direct(basename(options.replay), {});
  if (file === undefined) return discover(options.trust);
  const config = await loadConfig(file);
  return new Target(serversOf(config, file), warningsOf(config));
}

function atUrl(url: string, { header = [], token = process.env.RX_MCP_TOKEN }: Options): Target {
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url))
    throw new Failure("The server's URL is not valid. It looks like https://example.com/mcp.");
  const headers = Object.fromEntries(header.map(nameAndValue));
  return direct(new URL(url).host, {
    url,
    headers: { ...(token && { authorization: `Bearer ${token}` }), ...headers },
  });
}

function nameAndValue(header: string): [string, string] {
  const [, name, value = ''] = /^([^:=\s]+)[:=](.*)$/s.exec(header) ?? [];
  if (!name) throw new Failure('--header takes a name and a value, as in --header "X-Api-Key: 1234".');
  return [name.toLowerCase(), value.trim()];
}

function ofCommand([command, ...args]: string[], { env = [], inheritEnv }: Options): Target {
  if (!command) throw new Failure("The server's command is missing after --.");
  // Neither is shown, as either may hold a secret.
  if (/^\w+=/.test(command))
    throw new Failure('No shell runs the command. Give it variables with --env, before the --.');
  if (/\s/.test(command) && !existsSync(command))
    throw new Failure('The command after -- has a space, and is no file. Leave out the quotes around its arguments.');
  return direct(basename(command), { command, args, env: Object.fromEntries(env.map(variable)), inheritEnv });
}

function variable(given: string, index: number): [string, string] {
  const [, name = given, value = process.env[given]] = /^([^=]+)=(.*)$/s.exec(given) ?? [];
  // It is not named: `--env $KEY` would put a secret here.
  if (value === undefined)
    throw new Failure(`--env number ${index + 1} has no value, and names no variable that is set.`);
  return [name, value];
}

function direct(name: string, entry: ServerEntry): Target {
  return new Target([{ name, entry, warnings: [] }]);
}

const { env, platform } = process;
const home = homedir();
export const configHome = env.XDG_CONFIG_HOME || join(home, '.config');
const roaming = env.APPDATA || join(home, 'AppData/Roaming');
const appData = { darwin: join(home, 'Library/Application Support'), win32: roaming }[platform as string] ?? configHome;
const FOLDERS: Record<string, string> = { '~': home, APP: appData, CONFIG: configHome };

/** Any of the ways in which the hosts write a variable, an input or a file's content. */
const REFERENCE = /\$\{|\{(env|file):|\$([A-Z_]|env:)/;

/** The servers of the hosts' files. Whoever wrote the working directory's files is not trusted unless the user says so. */
async function discover(trustsProject = false): Promise<Target> {
  const servers = new Map<string, Server>();
  const used: string[] = [];
  const unreadable: string[] = [];
  for (const { file, dialect, isTrusted } of hostFiles(trustsProject)) {
    try {
      const config = await loadConfig(file, { dialect, expand: isTrusted, workspaceFolder: process.cwd() });
      const found = serversOf(config, file);
      if (found.length > 0) used.push(file);
      for (const server of found) add(servers, isTrusted ? server : distrusted(server));
    } catch (error) {
      unreadable.push(file);
      say(`Passed over: ${messageOf(error)}`);
    }
  }
  if (used.length === 0) {
    const ways = 'Give a URL that starts with http:// or https://, a command after --, or --config FILE.';
    throw new Failure(`No server was given, and none was found in the config files of the usual hosts.\n${ways}`);
  }
  say(`Using ${used.join(', ')}`);
  return new Target([...servers.values()], [], unreadable);
}

/**
 * Of two servers with one name, that of the earlier file is used. A project that is not trusted comes last, so that it
 * cannot take the calls that are meant for a server of the user's.
 */
function hostFiles(trustsProject: boolean): { file: string; dialect?: ConfigOptions['dialect']; isTrusted: boolean }[] {
  const isFile = ({ file }: { file: string }) => attempt(() => statSync(file).isFile());
  const hosts = Object.entries(HOSTS) as [ConfigOptions['dialect'], Host][];
  const user = hosts
    .flatMap(([dialect, host]) => host.user.map((place) => ({ file: pathOf(place, host), dialect, isTrusted: true })))
    .filter(isFile);
  // In the home folder, the user's files look like a project's.
  const known = user.map(({ file }) => realpathSync(file));
  const project = [...hosts.flatMap(([, host]) => host.project ?? []), 'mcp.json']
    .map((file) => ({ file, isTrusted: trustsProject }))
    .filter((place) => isFile(place) && !known.includes(realpathSync(place.file)));
  return trustsProject ? [...project, ...user] : [...user, ...project];
}

function pathOf(place: string, { movedBy }: Host): string {
  const moved = movedBy && env[movedBy[0]];
  return join(
    moved ? moved + place.slice(movedBy[1].length) : place.replace(/^[^/]+/, (start) => FOLDERS[start] ?? start),
  );
}

function add(servers: Map<string, Server>, server: Server): void {
  const first = servers.get(server.name);
  if (!first || (first.entry.disabled && !server.entry.disabled)) servers.set(server.name, server);
  else if (!server.entry.disabled && addressIn(first.entry) !== addressIn(server.entry))
    say(`"${server.name}" is taken from ${first.file}, and not from ${server.file}.`);
}

function addressIn({ command, args, url }: ServerEntry): string {
  return JSON.stringify([command, args, url]);
}

/** Its entry was read without variables and files. It is used only if it is a URL that needs none. */
function distrusted(server: Server): Server {
  const { command, url, headers, error, disabled } = server.entry;
  const isHarmless = !command && !error && !REFERENCE.test(JSON.stringify([url, headers]));
  if (isHarmless || disabled) return server;
  const what = command ? 'runs a command' : 'may read variables or files';
  const consent = `If you trust it, add --trust, or --config ${server.file}.`;
  return { ...server, withheld: `it ${what}, and comes from the project's file ${server.file}. ${consent}` };
}
