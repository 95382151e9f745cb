import type { RegisteredClient } from '../../config/registered-client.js';
import type { McpConfig, ServerEntry } from '../../hub/index.js';
import { nearest } from '../../support/matching.js';
import { prefixOf, serverPrefix } from '../../support/tool-names.js';
import { didYouMean, Failure } from '../failure.js';

export interface Server {
  name: string;
  entry: ServerEntry;
  /** The config file that it comes from. */
  file?: string;
  /** What was assumed when its entry was read. */
  warnings: string[];
  /** Its name, once it has a login of its own. */
  account?: string;
  /** The registered client that its login was made as. */
  client?: RegisteredClient;
  /** Why it must not be started. */
  withheld?: string;
}

/** The servers that a command is about. */
export class Target {
  constructor(
    readonly servers: Server[],
    /** What was assumed of a file as a whole. */
    readonly warnings: string[] = [],
    /** The hosts' files that could not be read. */
    readonly unreadable: string[] = [],
  ) {}

  /** The server was given as a URL or a command, so its tools keep their own names. */
  get isDirect(): boolean {
    return this.servers.some(({ file }) => !file);
  }

  get names(): string[] {
    return this.servers.map(({ name }) => name);
  }

  get startable(): Server[] {
    return this.servers.filter((server) => !obstacleOf(server));
  }

  /** The name of the server, if there is only one to ask. */
  get sole(): string | undefined {
    return this.startable.length === 1 ? this.startable[0]?.name : undefined;
  }

  /** Whether a word that may also be a tool's is a server's name, or a slip for one of several. */
  isServerName(word: string): boolean {
    if (this.isDirect) return false;
    return this.names.includes(word) || Boolean(!this.sole && !this.ownerOf(word) && nearest(word, this.names));
  }

  only(names: string[]): Target {
    if (this.isDirect) throw new Failure('A server is chosen by name only from a config file.');
    const unknown = names.find((name) => !this.names.includes(name));
    if (unknown !== undefined) throw new Failure(`There is no such server. ${didYouMean(unknown, this.names)}`);
    return new Target(
      this.servers.filter(({ name }) => names.includes(name)),
      this.warnings,
    );
  }

  /** The server that a hub's name of a tool or prompt starts with. */
  ownerOf(name: string): string | undefined {
    return this.servers.find((server) => server.file && prefixOf(serverPrefix(server.name)) === prefixOf(name))?.name;
  }

  assertStartable(): void {
    if (this.startable.length > 0) return;
    throw new Failure(
      this.servers.map(notStarted).join('\n') || ['The config has no servers.', ...this.warnings].join('\n'),
    );
  }
}

export function serversOf(config: McpConfig, file: string): Server[] {
  return Object.entries(config.mcpServers).map(([name, entry]) => ({
    name,
    entry,
    file,
    warnings: warningsOf(config, name),
  }));
}

/** Those about one server, or else about the file. */
export function warningsOf({ problems }: McpConfig, name?: string): string[] {
  return problems.filter(({ level, server }) => level === 'warning' && server === name).map(({ message }) => message);
}

export function obstacleOf({ entry, withheld, file }: Server): string | undefined {
  return entry.disabled ? `it is disabled in ${file}.` : withheld;
}

export function notStarted(server: Server): string {
  return `"${server.name}" was not started: ${obstacleOf(server)}`;
}
