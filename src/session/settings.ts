// The options of a session and of a request: checked, copied, and with their defaults.
import type { AsyncContext } from '../platform/async-context.js';
import {
  ANY_OTHER,
  ANYTHING,
  atLeast,
  checkOptions,
  checkValue,
  either,
  FLAG,
  FUNCTION,
  LIMIT,
  OBJECT,
  objectWith,
  oneOf,
  orNull,
  rule,
  SIGNAL,
  TEXT,
  type Rules,
} from '../protocol/check-options.js';
import { configError } from '../protocol/errors.js';
import { sendable } from '../protocol/json-rpc.js';
import { LIMITS } from '../protocol/limits.js';
import { PROTOCOL_VERSIONS } from '../protocol/versions.js';
import { messageOf } from '../support/objects.js';
import { DEFAULT_MAX_MESSAGE_BYTES } from '../transport/context.js';
import { isAuthProvider } from '../transport/http/auth-provider.js';
import { copyHeaders, HEADERS } from '../transport/http/headers.js';
import { POLICY_RULE } from '../transport/policy.js';
import type { RequestOptions, SessionOptions } from './options.js';

export const CLIENT_INFO = { name: 'rx-mcp', version: '0.1.0' };
const POLICY = 'false, or an object such as { maxAttempts: 3 }';
const BACKOFF = { maxAttempts: atLeast(0), initialDelay: atLeast(0), maxDelay: atLeast(0) };
const RETRY = either(
  objectWith(POLICY, { ...BACKOFF, onTimeout: FLAG, repeatUnsafe: FLAG, shouldRetry: FUNCTION }),
  false,
);

const HANDLERS = { sampling: FUNCTION, elicitation: FUNCTION, urlElicitation: FUNCTION };

export const SESSION_RULES: Rules = {
  clientInfo: objectWith('an object such as { name, version }', { name: TEXT, version: TEXT, ...ANY_OTHER }),
  capabilities: objectWith('an object', { roots: OBJECT, sampling: OBJECT, elicitation: OBJECT, ...ANY_OTHER }),
  protocolVersion: oneOf(...PROTOCOL_VERSIONS),
  negotiation: oneOf('probe-first', 'handshake-first'),
  state: ANYTHING,
  policy: POLICY_RULE,
  requestTimeout: LIMIT,
  initializationTimeout: LIMIT,
  heartbeatInterval: atLeast(0),
  maxMessageBytes: LIMIT,
  reconnect: either(objectWith(POLICY, BACKOFF), false),
  retry: RETRY,
  roots: rule('an array', Array.isArray),
  ...HANDLERS,
  applyElicitationDefaults: FLAG,
  auth: rule('made by a function of rx-mcp/auth', isAuthProvider),
  fetch: FUNCTION,
  user: FUNCTION,
};

export const REQUEST_RULES: Rules = {
  context: ANYTHING,
  timeout: LIMIT,
  maxTotalTimeout: LIMIT,
  signal: SIGNAL,
  onProgress: FUNCTION,
  headers: HEADERS,
  meta: OBJECT,
  retry: RETRY,
  inputSchema: OBJECT,
  allowInputRequired: FLAG,
  ...HANDLERS,
};

export const READ_RULES: Rules = { ...REQUEST_RULES, fresh: FLAG };
export const LIST_RULES: Rules = { ...READ_RULES, cursor: orNull(TEXT) };

export const CLOSE_RULES: Rules = { drain: atLeast(0), keepSession: FLAG };

export type Settings = ReturnType<typeof settingsFrom>;

export function settingsFrom(options: SessionOptions, nameInHub?: string) {
  const { initialDelay, maxDelay = 30_000, maxAttempts } = options.reconnect || {};
  const isOn = options.reconnect !== false;
  return {
    isInHub: nameInHub !== undefined,
    user: options.user?.bind(options),
    clientInfo: sendable(options.clientInfo ?? CLIENT_INFO, 'clientInfo'),
    protocolVersion: options.protocolVersion,
    negotiation: options.negotiation,
    requestTimeout: options.requestTimeout ?? 10_000,
    chosenTimeout: options.requestTimeout,
    initializationTimeout: options.initializationTimeout ?? 60_000,
    heartbeatInterval: options.heartbeatInterval ?? 30_000,
    maxMessageBytes: Math.min(options.maxMessageBytes ?? DEFAULT_MAX_MESSAGE_BYTES, LIMITS.messageBytes),
    retry: options.retry && { ...options.retry },
    reconnect: {
      initialDelay: initialDelay ?? 100,
      maxDelay,
      maxAttempts: isOn ? maxAttempts : 0,
      isOn,
      /** Only a hub's client goes on after it has given up, whatever the fault was. */
      firstRest: nameInHub === undefined ? undefined : (initialDelay ?? 500),
    },
  };
}

/** What the option `user` calls the caller, if anything. */
export function userOf(context: AsyncContext, { user }: Settings): string | undefined {
  try {
    const name = user && context.run(() => user({ context: context.given }));
    if (name !== undefined) checkValue('its result', name, TEXT);
    return name;
  } catch (cause) {
    throw configError(`the user function failed: ${messageOf(cause)}`, cause);
  }
}

/** A copy that the caller cannot change while the request waits. */
export function ownOptions<Options extends RequestOptions>(options = {} as Options, rules: Rules): Options {
  checkOptions(options, rules);
  const own = { ...options };
  if (own.headers) own.headers = copyHeaders(own.headers);
  if (own.meta) own.meta = sendable(own.meta, 'meta');
  if (own.retry) own.retry = { ...own.retry };
  return own;
}
