import type { McpClientOptions } from '../client/options.js';
import type { ConfigProblem, ServerEntry } from '../config/types.js';
import type { McpError } from '../protocol/errors.js';
import type * as T from '../protocol/types.js';
import type { HandlerContext } from '../session/options.js';
import type { ClientState } from '../session/saved-state.js';
import type { McpStatus } from '../session/status.js';
import type { Awaitable } from '../support/awaitable.js';
import type { HttpServer } from '../transport/server.js';
import type { McpTransport, StdioServer } from '../transport/transport.js';

type Settings = Pick<ServerEntry, 'disabled' | 'includeTools' | 'excludeTools' | 'maxConcurrency'> & McpClientOptions;

/** An entry of a config file, or a server as a client takes it together with that client's options. */
export type HubServer =
  ServerEntry | McpTransport | ((StdioServer | HttpServer | { transport: McpTransport }) & Settings);

export interface HubConfig {
  mcpServers: Record<string, HubServer>;
  problems?: readonly ConfigProblem[];
}

/** The client options are the defaults of every server. Credentials are for one server, so `auth` is not among them. */
export interface HubOptions extends Omit<McpClientOptions, 'auth' | 'state'> {
  /** What `saveState()` gave. Its tools are listed at once, and each server goes on from its own part. */
  state?: HubState | null;
  /** Start a server only for a call, or for a list that is not known yet. Default false. */
  lazy?: boolean;
  /** Stop a server that has had no call, watch or task for this many ms. Its next call starts it. Default: never. */
  idleTimeout?: number;
  /** More options for one server, over those of its entry. Called each time the hub makes a client for it. */
  clientOptions?(server: string): McpClientOptions | undefined;
  /** In these four lists, `*` matches any text. A tool is matched by its own name, or as `server__tool`. */
  includeServers?: readonly string[];
  excludeServers?: readonly string[];
  includeTools?: readonly string[];
  excludeTools?: readonly string[];
  serverFilter?(server: string): boolean;
  toolFilter?(tool: HubTool): boolean;
  /** The approved `fingerprint` of tools, by the hub's name or as `server__tool`. A server with any pin offers only the tools that fit one. */
  pinnedTools?: Readonly<Record<string, string>>;
  /** Asked before each tool call, which goes ahead only on `true`. */
  approve?(call: { tool: HubTool; arguments: Record<string, unknown> }, context: HandlerContext): Awaitable<boolean>;
  /** How many tool calls may run at once on a server that sets no limit of its own. Default: no limit. */
  maxConcurrency?: number;
  /**
   * How long a list waits for servers that are still starting, after the last one came up or failed. Before that, it
   * waits as long at most for a server to take up a login. Default 5,000 ms.
   */
  startupWait?: number;
}

/** Plain JSON without credentials. */
export interface HubState {
  version: number;
  servers: Record<string, ClientState>;
}

export type FromServer<Value> = Value & { server: string };

/** `name` is the hub's; `originalName` is the server's. */
export type HubTool = FromServer<T.Tool> & { originalName: string };
export type HubPrompt = FromServer<T.Prompt> & { originalName: string };

/** A tool of a pinned server that has no pin, or no longer fits it. */
export interface WithheldTool {
  name: string;
  originalName: string;
  /** Of its present definition. */
  fingerprint: string;
}

/** Plain data, without secrets. */
export interface ServerStatus {
  /**
   * `connected` means that its tools are listed too, and `disconnected` that it starts with its next call. After `error`
   * the hub goes on trying, where that can help.
   */
  state: McpStatus['state'] | 'disabled';
  transport?: string;
  protocolVersion?: string;
  toolCount: number;
  /** Left out while there are none. They are not in `toolCount`. */
  withheldTools?: WithheldTool[];
  /** The latest fault. It stays after the server has recovered. */
  lastError?: Pick<McpError, 'kind' | 'reason' | 'message' | 'advice'>;
  /** Five tries in a row have met a timeout, a network fault or a 5xx, and no request has been answered since. */
  failing?: boolean;
  awaitingLogin?: boolean;
  /** What was assumed when its entry was read. */
  warnings?: string[];
}

/** By server name, in the order of the config. */
export type HubStatus = Record<string, ServerStatus>;
