// The options of a session and of a request: checked, copied, and with their defaults.
import {
  ANY_OTHER,
  ANYTHING,
  atLeast,
  checkOptions,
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
import { LIMITS } from '../protocol/limits.js';
import { sendable } from '../protocol/sendable.js';
import { PROTOCOL_VERSIONS } from '../protocol/versions.js';
import { DEFAULT_MAX_MESSAGE_BYTES } from '../transport/context.js';
import { copyHeaders, HEADERS } from '../transport/http/headers.js';
import { POLICY_RULE } from '../transport/policy.js';
import { isAuthProvider } from '../transport/http/auth-provider.js';
import type { RequestOptions, SessionOptions } from './options.js';

const CLIENT_INFO = { name: 'rx-mcp', version: '0.1.0' };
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
  mayKnockAgain: FUNCTION,
  serverName: TEXT,
};

export const REQUEST_RULES: Rules = {
  context: ANYTHING,
  timeout: LIMIT,
  maxTotalTimeout: LIMIT,
  signal: SIGNAL,
  headers: HEADERS,
  meta: OBJECT,
  retry: RETRY,
  inputSchema: OBJECT,
  ...HANDLERS,
};

export const READ_RULES: Rules = { ...REQUEST_RULES, fresh: FLAG };
export const LIST_RULES: Rules = { ...READ_RULES, cursor: orNull(TEXT) };

export const CLOSE_RULES: Rules = { drain: atLeast(0), keepSession: FLAG };

export type Settings = ReturnType<typeof settingsFrom>;

export function settingsFrom(options: SessionOptions) {
  const { initialDelay = 100, maxDelay = 30_000, maxAttempts } = options.reconnect || {};
  const isOn = options.reconnect !== false;
  return {
    clientInfo: sendable(options.clientInfo ?? CLIENT_INFO, 'clientInfo'),
    protocolVersion: options.protocolVersion,
    negotiation: options.negotiation,
    requestTimeout: options.requestTimeout ?? 10_000,
    initializationTimeout: options.initializationTimeout ?? 60_000,
    heartbeatInterval: options.heartbeatInterval ?? 30_000,
    maxMessageBytes: Math.min(options.maxMessageBytes ?? DEFAULT_MAX_MESSAGE_BYTES, LIMITS.messageBytes),
    retry: options.retry && { ...options.retry },
    reconnect: {
      initialDelay,
      maxDelay,
      maxAttempts: isOn ? (maxAttempts ?? 30) : 0,
      isOn,
      /** A limit that the user has set is the end. After the default one, the client goes on for those who watch. */
      goesOnWhileWatched: isOn && maxAttempts === undefined,
      mayKnockAgain: options.mayKnockAgain,
    },
  };
}

/** A copy that the caller cannot change while the request waits. */
export function ownOptions<Options extends RequestOptions>(options: Options, rules: Rules): Options {
  checkOptions(options, rules);
  const own = { ...options };
  if (own.headers) own.headers = copyHeaders(own.headers);
  if (own.meta) own.meta = sendable(own.meta, 'meta');
  if (own.retry) own.retry = { ...own.retry };
  return own;
}
