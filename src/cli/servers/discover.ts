import { realpathSync, statSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { loadConfig, type ServerEntry } from '../../hub/index.js';
import { attempt, messageOf } from '../../support/objects.js';
import { Failure } from '../failure.js';
import { say } from '../terminal/stderr.js';
import { placesOf, type HostFile } from './hosts.js';
import { serversOf, Target, type Server } from './target.js';

/** Any of the ways in which the hosts write a variable, an input or a file's content. */
const REFERENCE = /\$\{|\{(env|file):|\$([A-Z_]|env:)/;

/** The servers of the hosts' files. Whoever wrote the working directory's files is not trusted unless the user says so. */
export async function discover(trustsProject: boolean): Promise<Target> {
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
  return new Target([...servers.values()], { unreadable });
}

/** A project that is not trusted comes last, so that it cannot take the calls that are meant for a server of the user's. */
function hostFiles(trustsProject: boolean): (HostFile & { isTrusted: boolean })[] {
  const present = (scope: 'user' | 'project') => placesOf(scope).filter(({ file }) => isFile(file));
  const user = present('user');
  // In the home folder, the user's files look like a project's.
  const known = new Set(user.map(({ file }) => realpathSync(file)));
  const project = present('project').filter(({ file }) => !known.has(realpathSync(file)));
  const files = trustsProject ? [...project, ...user] : [...user, ...project];
  return files.map((place) => ({ ...place, isTrusted: trustsProject || user.includes(place) }));
}

function isFile(path: string): boolean {
  return attempt(() => statSync(path).isFile()) ?? false;
}

function add(servers: Map<string, Server>, server: Server): void {
  const first = servers.get(server.name);
  if (!first || (first.entry.disabled && !server.entry.disabled)) servers.set(server.name, server);
  else if (!server.entry.disabled && !isDeepStrictEqual(address(first.entry), address(server.entry)))
    say(`"${server.name}" is taken from ${first.file}, and not from ${server.file}.`);
}

function address({ command, args, url }: ServerEntry): unknown {
  return [command, args, url];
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
