import type { JsonObject } from '../../support/objects.js';
import type { KEYS } from './fields.js';
import { fieldIn, foldKey } from './fields.js';
import type { ConfigDialect } from './types.js';

/** How a host writes an entry. Reading takes every spelling in every dialect. */
export interface Spelling {
  root: string;
  /** Milliseconds to a unit of `timeout`, for hosts that have that key. */
  timeoutUnit?: number;
  /** The key for a field, where it is not the field's own name. */
  keys?: Partial<Record<keyof typeof KEYS, string>>;
  /** The `type` of a local, a Streamable HTTP and an undetermined remote server. */
  types?: { stdio?: string; http?: string; sse?: string; remote?: string };
}

export const DIALECTS: Record<ConfigDialect, Spelling> = {
  claude: { root: 'mcpServers', timeoutUnit: 1 },
  cursor: { root: 'mcpServers' },
  vscode: { root: 'servers', types: { stdio: 'stdio' } },
  windsurf: { root: 'mcpServers', keys: { url: 'serverUrl' } },
  gemini: { root: 'mcpServers', timeoutUnit: 1 },
  cline: { root: 'mcpServers', timeoutUnit: 1000, types: { http: 'streamableHttp' } },
  zed: { root: 'context_servers', timeoutUnit: 1000, keys: { disabled: 'enabled' } },
  opencode: {
    root: 'mcp',
    timeoutUnit: 1,
    keys: { env: 'environment', disabled: 'enabled' },
    types: { stdio: 'local', http: 'remote', sse: 'remote', remote: 'remote' },
  },
  codex: {
    root: 'mcp_servers',
    keys: {
      headers: 'http_headers',
      disabled: 'enabled',
      includeTools: 'enabled_tools',
      excludeTools: 'disabled_tools',
      requestTimeout: 'tool_timeout_sec',
      initializationTimeout: 'startup_timeout_sec',
    },
  },
  spring: { root: 'mcpServers', keys: { disabled: 'enabled', requestTimeout: 'request-timeout' } },
};

const FILES: [RegExp, ConfigDialect][] = [
  [/\/(\.mcp|\.claude|claude_desktop_config)\.json$/, 'claude'],
  [/\/\.cursor\/[^/]+$/, 'cursor'],
  [/\/(\.vscode|Code\/User)\/[^/]+$/, 'vscode'],
  [/\/windsurf\/mcp_config\.json$/, 'windsurf'],
  [/\/\.gemini\/[^/]+$/, 'gemini'],
  [/\/cline_mcp_settings\.json$/, 'cline'],
  [/\/\.?zed\/settings\.json$/i, 'zed'],
  [/\/opencode\.jsonc?$/, 'opencode'],
];

export function dialectOfFile(file = ''): ConfigDialect | undefined {
  return FILES.find(([pattern]) => pattern.test(`/${file.replaceAll('\\', '/')}`))?.[1];
}

/** The host that an entry's own keys point to. */
export function dialectOfEntry(raw: JsonObject): ConfigDialect | undefined {
  if (fieldIn(raw, ['httpUrl', 'trust'])) return 'gemini';
  const isCline = raw.type === 'streamableHttp' || fieldIn(raw, ['transportType', 'autoApprove', 'alwaysAllow']);
  return isCline ? 'cline' : undefined;
}

/** Milliseconds to a unit of the time under `key`; undefined where nothing settles it. */
export function unitOf(key: string, dialect: ConfigDialect | undefined): number | undefined {
  if (foldKey(key) === 'timeout') return dialect && DIALECTS[dialect].timeoutUnit;
  return foldKey(key).endsWith('sec') ? 1000 : 1;
}
