import type { McpClientOptions } from '../client/options.js';
import { badOption } from '../protocol/check-options.js';
import type { HubOptions } from './types.js';

const LISTS = ['includeServers', 'excludeServers', 'includeTools', 'excludeTools'] as const;
const FUNCTIONS = ['clientOptions', 'serverFilter', 'toolFilter', 'approve'] as const;

export function checkOptions(options: HubOptions): void {
  for (const name of LISTS) {
    const list: unknown = options[name] ?? [];
    if (!Array.isArray(list) || list.some((each) => typeof each !== 'string'))
      throw badOption(name, 'an array of names');
  }
  for (const name of FUNCTIONS) {
    if (options[name] !== undefined && typeof options[name] !== 'function') throw badOption(name, 'a function');
  }
  const { maxConcurrency = 1, startupWait = 0 } = options;
  if (typeof maxConcurrency !== 'number' || !(maxConcurrency >= 1)) throw badOption('maxConcurrency', '1 or more');
  if (typeof startupWait !== 'number' || !(startupWait >= 0)) throw badOption('startupWait', 'a number, 0 or more');
  if ((options as McpClientOptions).auth !== undefined) {
    throw badOption(
      'auth',
      'given for one server, in its entry or by clientOptions, so that no other gets its credentials',
    );
  }
}

/** Later options win, but all interceptors run: the hub's outermost. */
export function clientOptionsFor(server: string, hub: HubOptions, own: McpClientOptions): McpClientOptions {
  const layers: McpClientOptions[] = [hub, own, hub.clientOptions?.(server) ?? {}];
  const given = layers.flatMap((layer) => Object.entries(layer)).filter(([, value]) => value !== undefined);
  return { ...Object.fromEntries(given), interceptors: layers.flatMap((layer) => layer.interceptors ?? []) };
}
