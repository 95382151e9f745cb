import type { McpConfig, ServerEntry } from '../../hub/index.js';
import { nearest } from '../../support/nearest.js';
import { prefixOf, serverPrefix } from '../../support/tool-names.js';
import { Failure } from '../failure.js';
import { didYouMean } from '../suggest.js';

export interface Server {
  name: string;
  entry: ServerEntry;
  /** The config file that it comes from. */
  file?: string;
  /** What was assumed when its entry was read. */
  warnings: string[];
  /** Its name, once it has a login of its own. */
  account?: string;
  /** Why it must not be started. */
  withheld?: string;
}

interface Origin {
  /** The server was given as a URL or a command, so its tools keep their own names. */
  isDirect?: boolean;
  /** What was assumed of a file as a whole. */
  warnings?: string[];
  /** The hosts' files that could not be read. */
  unreadable?: string[];
}

/** The servers that a command is about. */
export class Target {
  constructor(
    readonly servers: Server[],
    readonly origin: Origin = {},
  ) {}

  get startable(): Server[] {
    return this.servers.filter((server) => !obstacleOf(server));
  }

  /** The name of the server, if there is only one to ask. */
  get sole(): string | undefined {
    return this.startable.length === 1 ? this.startable[0]?.name : undefined;
  }

  /** Whether a word that may also be a tool's is a server's name, or a slip for one of several. */
  isServerName(word: string): boolean {
    if (this.origin.isDirect) return false;
    const names = this.servers.map(({ name }) => name);
    if (names.includes(word)) return true;
    return this.sole === undefined && this.ownerOf(word) === undefined && nearest(word, names) !== undefined;
  }

  only(names: string[]): Target {
    if (this.origin.isDirect) throw new Failure('A server is chosen by name only from a config file.');
    const known = this.servers.map(({ name }) => name);
    const unknown = names.find((name) => !known.includes(name));
    if (unknown !== undefined) throw new Failure(`There is no such server. ${didYouMean(unknown, known)}`);
    return new Target(
      this.servers.filter(({ name }) => names.includes(name)),
      { warnings: this.origin.warnings },
    );
  }

  /** The server that a hub's name of a tool or prompt starts with. */
  ownerOf(name: string): string | undefined {
    if (this.origin.isDirect) return undefined;
    return this.servers.find((server) => prefixOf(serverPrefix(server.name)) === prefixOf(name))?.name;
  }

  assertStartable(): void {
    if (this.startable.length > 0) return;
    const reasons = this.servers.map((server) => notStarted(server));
    throw new Failure(reasons.join('\n') || ['The config has no servers.', ...(this.origin.warnings ?? [])].join('\n'));
  }
}

export function serversOf({ mcpServers, problems }: McpConfig, file: string): Server[] {
  return Object.entries(mcpServers).map(([name, entry]) => ({
    name,
    entry,
    file,
    warnings: warningsOf(problems, name),
  }));
}

/** Those about one server, or else about the file. */
export function warningsOf(problems: McpConfig['problems'], name?: string): string[] {
  return problems.filter(({ level, server }) => level === 'warning' && server === name).map(({ message }) => message);
}

export function obstacleOf({ entry, withheld, file }: Server): string | undefined {
  return entry.disabled ? `it is disabled in ${file}.` : withheld;
}

export function notStarted(server: Server): string {
  return `"${server.name}" was not started: ${obstacleOf(server)}`;
}
