import { LONGEST_DELAY } from '../platform/timers.js';
import {
  checkOptions,
  checkValue,
  FLAG,
  FUNCTION,
  hasMethods,
  listOf,
  OBJECT,
  objectWith,
  oneOf,
  rule,
  type Rules,
} from '../protocol/check-options.js';
import { configError } from '../protocol/errors.js';
import { fieldsOf, isObject, type JsonObject } from '../support/objects.js';
import { POLICY_RULE } from '../transport/policy.js';
import type { ClientIdentity, FlowOptions } from './options.js';
import { isSecure, label, parseUrl } from './urls.js';

const isText = (value: unknown): value is string => typeof value === 'string' && value !== '';
const isSecureUrl = (value: unknown) => isText(value) && URL.canParse(value) && isSecure(new URL(value));

const TEXT = rule('a string that is not empty', isText);
const SECURE_URL = rule('an https or loopback URL', isSecureUrl);
const SOURCE = rule('a token or a function', (value) => isText(value) || typeof value === 'function');

const STORE = hasMethods('an object with get, set and delete', 'get', 'set', 'delete');

const IDENTITY: Rules = {
  clientId: TEXT,
  clientSecret: TEXT,
  clientAuthMethod: oneOf('client_secret_basic', 'client_secret_post'),
  privateKey: rule('a PEM text or a JWK', (value) => isText(value) || isText(fieldsOf(value).kty)),
  algorithm: TEXT,
  keyId: TEXT,
};

const OVERRIDE: Rules = {
  issuer: SECURE_URL,
  resource: rule('a string that is not empty, or false', (value) => isText(value) || value === false),
  assumePkce: FLAG,
  trustedOrigins: listOf('a list of https or loopback URLs', SECURE_URL),
  assertionAudience: TEXT,
};

const MISPLACED = rule('given for one server, in "overrides"', () => false);

const FLOW: Rules = {
  ...Object.fromEntries(Object.keys(OVERRIDE).map((name) => [name, MISPLACED])),
  ...IDENTITY,
  issuer: SECURE_URL,
  scopes: listOf('a list of strings', TEXT),
  dpop: FLAG,
  store: STORE,
  overrides: rule(
    "an object in which each key is a server's URL",
    (value) => isObject(value) && Object.keys(value).every((key) => parseUrl(key)?.host),
  ),
};

const OWN_RULES = {
  oauth: {
    account: TEXT,
    clientMetadataUrl: rule('an https URL with a path', (value) => isText(value) && /^https:\/\/[^/]+\/./.test(value)),
    clientMetadata: OBJECT,
    redirectUri: rule(
      'an https, loopback or application URL',
      (value) => isSecureUrl(value) || (isText(value) && URL.canParse(value) && !/^http:/i.test(value)),
    ),
    listen: FLAG,
    interactive: FLAG,
    registrationStore: STORE,
    policy: POLICY_RULE,
    openUrl: FUNCTION,
    loginTimeout: rule(
      `a number of ms from 1 to ${LONGEST_DELAY}`,
      (value) => typeof value === 'number' && value >= 1 && value <= LONGEST_DELAY,
    ),
    authorizationParams: rule(
      'an object of strings',
      (value) => isObject(value) && Object.values(value).every((item) => typeof item === 'string'),
    ),
  },
  clientCredentials: {},
  jwtBearer: { assertion: SOURCE },
  enterpriseManaged: {
    identityProvider: objectWith('an object', { ...IDENTITY, issuer: SECURE_URL, tokenEndpoint: SECURE_URL }),
    identityToken: SOURCE,
    identityTokenType: oneOf('id_token', 'saml2'),
  },
} satisfies Record<string, Rules>;

const LOGIN: Rules = {
  scopes: FLOW.scopes!,
  signal: hasMethods('an AbortSignal', 'addEventListener'),
  fetch: FUNCTION,
};

/** For the options of a provider's methods. */
export const METHOD_RULES = {
  login: LOGIN,
  beginLogin: LOGIN,
  finishLogin: { fetch: FUNCTION },
  logout: { revoke: FLAG, fetch: FUNCTION },
};

export type FlowName = keyof typeof OWN_RULES;

/** Each of `required` is a name, or several of which one will do. */
export function checkFlow(flow: FlowName, options: FlowOptions, ...required: string[][]): void {
  checkOptions(options, { ...FLOW, ...OWN_RULES[flow] });
  checkNeeds(`${flow}()`, options, required);
  // A key may hold a secret, so it is shown as a label.
  for (const [server, override] of Object.entries(options.overrides ?? {}))
    checkValue(`overrides[${label(server)}]`, override, objectWith('an object', OVERRIDE));
}

/** Checks which options go together. */
export function checkNeeds(subject: string, options: ClientIdentity, required: string[][]): void {
  const { clientSecret, privateKey } = options;
  if (clientSecret && privateKey) throw configError(`${subject}: give "clientSecret" or "privateKey", not both.`);
  const needs = clientSecret || privateKey ? [...required, ['clientId']] : required;
  const missing = needs.find((names) => names.every((name) => (options as JsonObject)[name] === undefined));
  if (missing) throw configError(`${subject}: "${missing.join('" or "')}" is needed.`);
}
