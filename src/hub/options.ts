import type { McpClientOptions } from '../client/options.js';
import { CLIENT_RULES } from '../client/rules.js';
import { atLeast, checkOptions, checkValue, FUNCTION, listOf, orNull, rule, TEXT } from '../protocol/check-options.js';
import type { Rules } from '../protocol/check-options.js';
import { SESSION_RULES } from '../session/settings.js';
import { isObject } from '../support/objects.js';
import { copyOf } from './definition.js';
import type { HubOptions } from './types.js';

const NAMES = orNull(listOf('an array of names', TEXT));

const HUB_RULES: Rules = {
  ...SESSION_RULES,
  ...CLIENT_RULES,
  interceptors: rule('an array of functions', (value) => [value ?? []].flat().every(FUNCTION.holds)),
  auth: rule(
    'given for one server, in its entry or by clientOptions, so that no other gets its credentials',
    () => false,
  ),
  includeServers: NAMES,
  excludeServers: NAMES,
  includeTools: NAMES,
  excludeTools: NAMES,
  clientOptions: FUNCTION,
  serverFilter: FUNCTION,
  toolFilter: FUNCTION,
  approve: FUNCTION,
  maxConcurrency: atLeast(1),
  startupWait: atLeast(0),
};

/** The options in a promise would be lost without a word. */
const MORE_OPTIONS = rule('an object, and no promise', (value) => isObject(value) && !('then' in value));

/** A checked copy, which the hub's maker cannot change later. */
export function ownHubOptions(options: HubOptions): HubOptions {
  checkOptions(options, HUB_RULES);
  // A spread leaves out the methods of a class, and a call must not go unapproved for that.
  const approve = options.approve?.bind(options);
  return copyOf({ ...options, approve, startupWait: options.startupWait }) as HubOptions;
}

/** Later options win, but all interceptors run: the hub's outermost. */
export function clientOptionsFor(server: string, hub: HubOptions, own: McpClientOptions): McpClientOptions {
  const more = hub.clientOptions?.(server) || {};
  checkValue('the result of clientOptions', more, MORE_OPTIONS);
  const layers: McpClientOptions[] = [hub, own, more];
  const given = layers.flatMap((layer) => Object.entries(layer)).filter(([, value]) => value !== undefined);
  const interceptors = layers.flatMap((layer) => layer.interceptors ?? []);
  return { ...Object.fromEntries(given), interceptors, serverName: server };
}
