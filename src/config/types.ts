/** One server, in the same shape for every dialect. Times are in ms. */
export interface ServerEntry {
  command?: string;
  args?: string[];
  env?: Record<string, string>;
  inheritEnv?: boolean;
  cwd?: string;
  url?: string;
  /** Left out, the transport is detected. */
  type?: 'stdio' | 'http' | 'sse';
  headers?: Record<string, string>;
  /** The registered client to log in as, under its host's own keys, such as `clientId` and `callbackPort`. */
  oauth?: Record<string, unknown>;
  disabled?: boolean;
  /** The server's own tool names; `*` matches any text. */
  includeTools?: string[];
  excludeTools?: string[];
  requestTimeout?: number;
  /** Replaces `requestTimeout` for these tools; `*` matches any text. */
  toolTimeouts?: Record<string, number>;
  initializationTimeout?: number;
  heartbeatInterval?: number;
  protocolVersion?: string;
  /** How many tool calls may run on this server at once. */
  maxConcurrency?: number;
  /** Why the entry could not be read. A hub shows such a server as failed, and saving leaves it as it was written. */
  error?: string;
  /** Beside `error`, where the entry lacks only a value. */
  reason?: 'missing-variable' | 'missing-input';
  /** The end of `error`, where that tells a programmer which option to set. */
  advice?: string;
}

/** An entry as its file says it. For a save, it has placeholders in place of the values of its references. */
export type Template = ServerEntry & { envFile?: string[] };

export interface ConfigProblem {
  /** An `error` puts one server out of use. A `warning` says what was assumed or passed over. */
  level: 'error' | 'warning';
  /** Names the file, the server and the field. */
  message: string;
  server?: string;
  field?: string;
}

export interface McpConfig {
  mcpServers: Record<string, ServerEntry>;
  problems: ConfigProblem[];
}

export type ConfigFormat = 'json' | 'yaml' | 'toml';

export type ConfigDialect =
  | 'claude'
  | 'claude-desktop'
  | 'cursor'
  | 'vscode'
  | 'windsurf'
  | 'gemini'
  | 'codex'
  | 'zed'
  | 'opencode'
  | 'cline'
  | 'roo'
  | 'copilot'
  | 'amazonq'
  | 'kiro'
  | 'continue'
  | 'mcporter'
  | 'spring';

export interface ConfigOptions {
  /** Where the text came from. It is named in messages, and hints at the format, dialect and workspace. */
  file?: string;
  format?: ConfigFormat;
  /** The host that the file was written for, where its path and keys do not tell. */
  dialect?: ConfigDialect;
  /** `false` reads no variable and no file, and keeps `${…}` as text: for a config that an end user supplies. */
  expand?: boolean;
  /** The variables. By default `process.env` for `loadConfig`, and none for `parseConfig`. */
  env?: Record<string, string | undefined>;
  /** The values of `${input:id}`. */
  inputs?: Record<string, string>;
  /** The value of `${workspaceFolder}`, and the base of a relative `cwd` or `envFile`. */
  workspaceFolder?: string;
}
