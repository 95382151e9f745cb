import type { JsonObject } from '../../support/objects.js';
import { type FieldName, fieldOf } from '../fields.js';
import type { Expansion } from '../references.js';
import { lookUp } from '../tree.js';
import type { ConfigDialect, ServerEntry } from '../types.js';
import { agentRules, defaultAgentOf, geminiRules, type HostRules, opencodeRules, zedRules } from './rules.js';

/** How one program reads its config. */
export interface Host extends Expansion {
  name: string;
  /** The paths of its files, with `/` and in lower case. */
  path: RegExp;
  /** Where the command looks. `APP` and `CONFIG` are the platform's folders. */
  user: string[];
  /** A variable that names another folder for the start of those paths. */
  movedBy?: [variable: string, start: string];
  project?: string[];
  /** Where its servers are, as a dotted path, if not under `mcpServers`. */
  root?: string;
  /** Where they go in those of its files that hold other things too. */
  nestedRoots?: [file: RegExp, root: string][];
  /** Those of the common `KEYS` that it has. Of two for one field, the first is written. */
  keys: string[];
  /** The keys that stand for a field in its files alone. */
  ownKeys?: Partial<Record<FieldName, string[]>>;
  /** The `type` to write for a transport, where it is not ours. An empty one is left out. */
  types?: Partial<Record<Transport, string>>;
  /** Whether a URL needs its transport named. */
  needsType?: boolean;
  /** Whether it refuses keys that it does not know, such as this library's own. */
  isStrict?: boolean;
  /** What a new entry, and the file, must have. */
  required?: { local?: JsonObject; entry?: JsonObject; file?: JsonObject };
  /** Of a bare `timeout`. */
  timeout?: Scale;
  /** Whether a reference that it does not expand stays text here too. */
  isLiteral?: boolean;
  /** Whether `~` is the home folder in `args`. */
  hasHomeInArgs?: boolean;
  /** Whether `command` is a list that holds the arguments too. */
  hasCommandList?: boolean;
  /** Whether it takes a whole command line for `command`. */
  splitsCommand?: boolean;
  /** Where a server without `cwd` starts, if not in the folder of the host's process. */
  startsIn?: 'workspace' | 'workspace or home' | 'folder of the file';
  /** The dotted path of the list by which a save switches a server off. */
  offList?: string;
  /** By the key of an entry, the dotted path of a setting that stands for it in all entries. */
  defaults?: Record<string, string>;
  /** What it says of one server outside that server's entry. */
  rules?: HostRules;
  /** The dotted paths that bring in servers from other files. */
  imports?: string[];
  /** The dotted paths of limits on tools that are not followed here. */
  unfollowed?(tree: JsonObject): string[];
  /** Why it would not take this server, if so. */
  refuses?(entry: ServerEntry, server: string): string | false | undefined;
}

/** The ms to a time's unit, if that is known, and the least that counts and the most in that unit. */
export interface Scale {
  unit?: number;
  least?: number;
  most?: number;
}

export type Transport = NonNullable<ServerEntry['type']>;

export const SPRING = 'spring.ai.mcp.client';

const USUAL = ['env', 'url', 'headers'];
const FOLDERS = ['${folder}', '${/}'] as const;
const IN_EDITOR = 'APP/Code/User/globalStorage';
const ENV_AND_HEADERS = /^(env|headers)\b/;

/** Each host's rules, for reading and for writing. `docs/config.md` says what the rows rest on. */
export const HOSTS: Record<ConfigDialect, Host> = {
  claude: {
    name: 'Claude Code',
    path: /\/(\.mcp|\.claude|managed-mcp|\.claude-plugin\/plugin)\.json$/,
    user: ['~/.claude.json'],
    movedBy: ['CLAUDE_CONFIG_DIR', '~'],
    project: ['.mcp.json'],
    keys: [...USUAL, 'timeout'],
    needsType: true,
    timeout: { unit: 1, least: 1000 },
    forms: ['${V}', '${V:-D}', '${CLAUDE_PLUGIN_ROOT}'],
  },
  'claude-desktop': {
    name: 'Claude Desktop',
    path: /\/claude_desktop_config\.json$/,
    user: ['APP/Claude/claude_desktop_config.json'],
    keys: USUAL,
    forms: [],
    refuses: ({ url }) => url && 'takes no "url" in this file',
  },
  cursor: {
    name: 'Cursor',
    path: /\/\.cursor\/[^/]+$/,
    user: ['~/.cursor/mcp.json'],
    project: ['.cursor/mcp.json'],
    keys: [...USUAL, 'envFile'],
    forms: ['${env:V}', ...FOLDERS],
  },
  vscode: {
    name: 'VS Code',
    path: /\/(\.vscode|code[^/]*\/user(\/profiles\/[^/]+)?)\/[^/]+$|devcontainer\.json$|\.code-workspace$/,
    user: ['APP/Code/User/mcp.json'],
    project: ['.vscode/mcp.json'],
    root: 'servers',
    nestedRoots: [
      [/devcontainer\.json$/, 'customizations.vscode.mcp.servers'],
      [/\.code-workspace$/, 'settings.mcp.servers'],
      [/settings\.json$/, 'mcp.servers'],
    ],
    keys: [...USUAL, 'cwd', 'envFile'],
    types: { stdio: 'stdio' },
    needsType: true,
    forms: ['${env:V}', '${input:V}', ...FOLDERS],
    hasHomeInArgs: true,
    startsIn: 'workspace or home',
  },
  windsurf: {
    name: 'Windsurf',
    path: /\/(windsurf|\.codeium|devin)\/mcp_config\.json$/,
    user: ['~/.codeium/windsurf/mcp_config.json', '~/.codeium/mcp_config.json'],
    keys: ['serverUrl', ...USUAL, 'disabled', 'disabledTools'],
    forms: ['${env:V}', '${file:V}'],
  },
  gemini: {
    name: 'Gemini CLI',
    path: /\/(\.gemini|gemini-cli|geminicli)\/[^/]+$|\/gemini-extension\.json$/,
    user: ['~/.gemini/settings.json'],
    movedBy: ['GEMINI_CLI_HOME', '~'],
    project: ['.gemini/settings.json'],
    keys: [...USUAL, 'httpUrl', 'cwd', 'timeout', 'includeTools', 'excludeTools'],
    types: { http: '' },
    needsType: true,
    timeout: { unit: 1 },
    isStrict: true,
    forms: ['${V}', '${V:-D}', '$V', '${extensionPath}', '${/}'],
    offList: 'mcp.excluded',
    rules: geminiRules,
    unfollowed: () => ['tools.core', 'coreTools'],
  },
  codex: {
    name: 'Codex',
    path: /\/\.?codex\/[^/]+\.toml$/,
    user: ['~/.codex/config.toml'],
    movedBy: ['CODEX_HOME', '~/.codex'],
    project: ['.codex/config.toml'],
    root: 'mcp_servers',
    keys: [
      'env',
      'url',
      'cwd',
      'http_headers',
      'env_vars',
      'env_http_headers',
      'bearer_token_env_var',
      'enabled',
      'enabled_tools',
      'disabled_tools',
      'tool_timeout_sec',
      'startup_timeout_sec',
      'startup_timeout_ms',
    ],
    types: { http: '' },
    forms: [],
    isLiteral: true,
    refuses(entry, server) {
      if (transportOf(entry) === 'sse') return 'takes no "url" of the type sse';
      return /[^\w:@/.-]/.test(server) && 'takes no such name: use letters, digits, _ and -';
    },
  },
  zed: {
    name: 'Zed',
    path: /\/\.?zed\/settings\.json$/,
    user: ['CONFIG/zed/settings.json', 'APP/Zed/settings.json'],
    project: ['.zed/settings.json'],
    root: 'context_servers',
    keys: [...USUAL, 'timeout', 'enabled'],
    required: { local: { args: [] } },
    timeout: { unit: 1000, most: 600 },
    defaults: { timeout: 'context_server_timeout' },
    forms: [],
    startsIn: 'workspace',
    rules: zedRules,
  },
  opencode: {
    name: 'opencode',
    path: /\/opencode(\.jsonc?|\/config\.json)$/,
    user: ['CONFIG/opencode/opencode.json', 'CONFIG/opencode/opencode.jsonc'],
    project: ['opencode.json', 'opencode.jsonc'],
    root: 'mcp',
    keys: ['environment', 'url', 'headers', 'cwd', 'timeout', 'enabled', 'disabled'],
    types: { stdio: 'local', http: 'remote', sse: 'remote' },
    needsType: true,
    timeout: { unit: 1 },
    defaults: { timeout: 'experimental.mcp_timeout' },
    forms: ['{env:V}', '{file:V}'],
    hasCommandList: true,
    startsIn: 'workspace',
    rules: opencodeRules,
    unfollowed: (tree) => ['permissions', `agents.${defaultAgentOf(tree)}.permissions`],
  },
  cline: {
    name: 'Cline',
    path: /\/(cline_mcp_settings|\.cline\/mcp)\.json$/,
    user: [
      '~/.cline/data/settings/cline_mcp_settings.json',
      `${IN_EDITOR}/saoudrizwan.claude-dev/settings/cline_mcp_settings.json`,
    ],
    keys: [...USUAL, 'cwd', 'timeout', 'disabled'],
    types: { http: 'streamableHttp' },
    needsType: true,
    timeout: { unit: 1000, least: 1, most: 3600 },
    forms: ['${env:V}'],
  },
  roo: {
    name: 'Roo Code',
    path: /\/(\.roo\/[^/]+|mcp_settings\.json)$/,
    user: [`${IN_EDITOR}/rooveterinaryinc.roo-cline/settings/mcp_settings.json`],
    project: ['.roo/mcp.json'],
    keys: [...USUAL, 'cwd', 'timeout', 'disabled', 'disabledTools'],
    types: { http: 'streamable-http' },
    needsType: true,
    timeout: { unit: 1000, least: 1, most: 3600 },
    forms: ['${env:V}', ...FOLDERS],
    startsIn: 'workspace',
  },
  copilot: {
    name: 'GitHub Copilot',
    path: /\/(\.copilot|\.github(\/copilot)?)\/mcp(-config)?\.json$/,
    user: ['~/.copilot/mcp-config.json'],
    movedBy: ['COPILOT_HOME', '~/.copilot'],
    project: ['.github/mcp.json'],
    keys: [...USUAL, 'cwd', 'timeout', 'excludeTools'],
    ownKeys: { includeTools: ['tools'] },
    types: { stdio: 'local' },
    needsType: true,
    required: { local: { args: [] }, entry: { tools: ['*'] } },
    timeout: { unit: 1 },
    forms: ['${V}', '${V:-D}', '$V'],
  },
  amazonq: {
    name: 'Amazon Q',
    path: /\/\.?amazonq\/((cli-)?agents\/)?[^/]+$/,
    user: ['~/.aws/amazonq/mcp.json'],
    project: ['.amazonq/mcp.json'],
    keys: [...USUAL, 'timeout', 'disabled'],
    types: { sse: 'http' },
    needsType: true,
    timeout: { unit: 1 },
    forms: ['${env:V}'],
    expandsIn: ENV_AND_HEADERS,
    rules: agentRules,
    imports: ['useLegacyMcpJson'],
  },
  kiro: {
    name: 'Kiro',
    path: /\/\.kiro\/(settings|agents)\/[^/]+$/,
    user: ['~/.kiro/settings/mcp.json'],
    project: ['.kiro/settings/mcp.json'],
    keys: [...USUAL, 'timeout', 'disabled', 'disabledTools'],
    required: { local: { args: [] } },
    timeout: { unit: 1 },
    forms: ['${V}'],
    expandsIn: ENV_AND_HEADERS,
    rules: agentRules,
    imports: ['useLegacyMcpJson', 'includeMcpJson'],
  },
  continue: {
    name: 'Continue',
    path: /\/\.continue\/([^/]+\/)?[^/]+\.ya?ml$/,
    user: ['~/.continue/config.yaml'],
    keys: ['env', 'url', 'cwd'],
    ownKeys: { headers: ['requestOptions.headers'], bearer: ['apiKey'], initializationTimeout: ['connectionTimeout'] },
    types: { http: 'streamable-http' },
    defaults: { headers: 'requestOptions.headers' },
    required: { file: { name: 'MCP servers', version: '1.0.0', schema: 'v1', mcpServers: [] } },
    forms: ['${{ secrets.V }}', '${{ inputs.V }}'],
    startsIn: 'workspace',
  },
  mcporter: {
    name: 'mcporter',
    path: /\/mcporter\.jsonc?$/,
    user: ['CONFIG/mcporter/mcporter.json', '~/.mcporter/mcporter.json'],
    project: ['config/mcporter.json'],
    keys: ['command', 'baseUrl', ...USUAL, 'serverUrl', 'cwd'],
    ownKeys: {
      command: ['executable'],
      bearer: ['bearerToken'],
      bearerVariable: ['bearerTokenEnv'],
      includeTools: ['allowedTools'],
      excludeTools: ['blockedTools'],
    },
    forms: ['${V}', '${V:-D}', '$env:V'],
    startsIn: 'folder of the file',
    splitsCommand: true,
    imports: ['imports'],
    refuses: ({ includeTools, excludeTools }) => includeTools && excludeTools && 'takes only one of the two tool lists',
  },
  spring: {
    name: 'Spring AI',
    path: /\/(application|bootstrap)(-[^/]+)?\.ya?ml$/,
    user: [],
    root: SPRING,
    keys: ['env', 'url'],
    defaults: { enabled: `${SPRING}.enabled`, 'request-timeout': `${SPRING}.request-timeout` },
    needsType: true,
    forms: ['${V}', '${V:D}', '${user.home}'],
    imports: [`${SPRING}.stdio.servers-configuration`, 'spring.config.import'],
    unfollowed: () => [`${SPRING}.toolcallback.enabled`],
  },
};

/** The keys under which a host has a field. */
export function keysOf(host: Host | undefined, name: FieldName): string[] {
  return host?.keys.filter((key) => fieldOf(key) === name).concat(host.ownKeys?.[name] ?? []) ?? [];
}

/** For a host that must be told. Servers of the older transport are nearly always at `/sse`. */
export function transportOf({ command, type, url }: ServerEntry): Transport {
  return command ? 'stdio' : (type ?? (/\/sse\/?(\?|$)/.test(url ?? '') ? 'sse' : 'http'));
}

/** The host that an entry's own keys point to. */
export function hostOfEntry(raw: JsonObject): Host | undefined {
  const has = (...spellings: string[]) => lookUp(raw, ...spellings) !== undefined;
  if (has('httpUrl', 'trust')) return HOSTS.gemini;
  if (raw.type === 'streamableHttp' || has('transportType', 'autoApprove', 'alwaysAllow')) return HOSTS.cline;
  return has('baseUrl', 'blockedTools', 'bearerTokenEnv') ? HOSTS.mcporter : undefined;
}
