import { McpError } from '../protocol/errors.js';
import type { SavableConfig } from './saving/save.js';
import type { ConfigOptions, McpConfig } from './types.js';

export async function loadConfig(_path: string | URL, _options?: Omit<ConfigOptions, 'file'>): Promise<McpConfig> {
  throw cannotRead('loadConfig');
}

export function loadConfigSync(_path: string | URL, _options?: Omit<ConfigOptions, 'file'>): McpConfig {
  throw cannotRead('loadConfigSync');
}

export async function saveConfig(_path: string | URL, _config: SavableConfig): Promise<void> {
  throw new McpError('unsupported', 'saveConfig needs files, which a browser lacks.');
}

function cannotRead(name: string): McpError {
  return new McpError('unsupported', `${name} needs files, which a browser lacks. Pass the text to parseConfig.`);
}
