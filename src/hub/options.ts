import type { McpClientOptions } from '../client/options.js';
import { CLIENT_RULES } from '../client/rules.js';
import { isPlain } from '../config/tree.js';
import {
  atLeast,
  checkOptions,
  checkValue,
  FLAG,
  FUNCTION,
  LIMIT,
  listOf,
  only,
  rule,
  TEXT,
  type Rules,
} from '../protocol/check-options.js';
import { STATE_VERSION, type ClientState } from '../session/saved-state.js';
import { READ_RULES } from '../session/settings.js';
import { fieldsOf, filterFields, isObject, snapshot, valueAt } from '../support/objects.js';
import { bothPolicies, ownPolicy, POLICY_RULE, type Policy } from '../transport/policy.js';
import { copyOf, type Definition } from './definition.js';
import type { HubOptions } from './types.js';

const NAMES = listOf('an array of names', TEXT);

export const HUB_RULES: Rules = {
  ...CLIENT_RULES,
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
  pinnedTools: rule(
    'a plain object that gives each name, such as "files__read", its fingerprint',
    (value) => isPlain(value) && Object.entries(value).every(([name, pin]) => name.includes('__') && TEXT.holds(pin)),
  ),
  approve: FUNCTION,
  maxConcurrency: atLeast(1),
  startupWait: atLeast(0),
  lazy: FLAG,
  idleTimeout: LIMIT,
};

/** A hub lists from its own catalogue, so what shapes a request has no place here. */
export const HUB_LIST_RULES = only(READ_RULES, 'signal', 'maxTotalTimeout', 'fresh', 'context');

/** The options in a promise would be lost without a word. */
const MORE_OPTIONS = rule('an object, and no promise', (value) => isObject(value) && !('then' in value));

const GUARDS = ['approve', 'toolFilter', 'serverFilter', 'clientOptions', 'user'] as const;

/** A checked copy, which the hub's maker cannot change later. */
export function ownHubOptions(options: HubOptions): HubOptions {
  checkOptions(options, HUB_RULES);
  // A spread leaves out the methods of a class, and a call must not go unapproved, unfiltered or unnamed for that.
  const methods = Object.fromEntries(GUARDS.map((name) => [name, options[name]?.bind(options)]));
  const policy = options.policy && ownPolicy(options.policy);
  const { startupWait, pinnedTools } = options;
  const own = copyOf({ ...options, ...methods, policy, startupWait, pinnedTools, state: undefined }) as HubOptions;
  return { ...own, state: snapshot(options.state) };
}

/** Later options win, but all `toolTimeouts` count, and all interceptors run: the hub's outermost. An entry cannot loosen the hub's policy. */
export function clientOptionsFor(name: string, hub: HubOptions, entry: Definition['client']): McpClientOptions {
  const { server, options: own, registered } = entry;
  const more = hub.clientOptions?.(name) || {};
  checkValue('the result of clientOptions', more, MORE_OPTIONS);
  const defaults = filterFields({ ...hub }, (_, key) => Object.hasOwn(CLIENT_RULES, key));
  const layers: McpClientOptions[] = [{ ...defaults, state: partOf(hub.state, name) }, own, more];
  const given = layers.flatMap((layer) => Object.entries(layer)).filter(([, value]) => value !== undefined);
  const interceptors = layers.flatMap((layer) => layer.interceptors ?? []);
  const timeouts = layers.map((layer) => layer.toolTimeouts).filter((each) => each !== undefined);
  for (const each of timeouts) checkOptions({ toolTimeouts: each }, CLIENT_RULES);
  // The first pattern that fits wins, so those of the later layers go first.
  const toolTimeouts = timeouts.length > 0 ? Object.assign({}, ...timeouts.toReversed(), ...timeouts) : undefined;
  const options: McpClientOptions = Object.fromEntries(given);
  // The login is made as the client that the entry names.
  const auth = (registered && options.auth?.asClient?.(String(fieldsOf(server).url), registered)) ?? options.auth;
  return { ...options, auth, interceptors, toolTimeouts, policy: more.policy ?? policyOf(hub, own) };
}

function policyOf(hub: HubOptions, entry: McpClientOptions): Policy | undefined {
  if (!hub.policy || entry.policy === undefined) return hub.policy ?? entry.policy;
  checkValue('policy', entry.policy, POLICY_RULE);
  return bothPolicies(hub.policy, ownPolicy(entry.policy));
}

/** The part of a hub's state for one server. What is no such state is passed on whole, for the client to say why not. */
function partOf(state: unknown, server: string): ClientState | undefined {
  if (!isObject(state) || state.version !== STATE_VERSION || !isObject(state.servers)) return state as ClientState;
  return valueAt(state.servers, [server]) as ClientState | undefined;
}
