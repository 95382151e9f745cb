import { existsSync } from 'node:fs';
import { basename } from 'node:path';
import { loadConfig, type ServerEntry } from '../../hub/index.js';
import { Failure } from '../failure.js';
import type { Options } from '../options.js';
import { discover } from './discover.js';
import { serversOf, Target, warningsOf } from './target.js';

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
