import { FLAG, FUNCTION, hasMethods, listOf, OBJECT, oneOf, rule, type Rules } from '../protocol/check-options.js';
import { McpError } from '../protocol/errors.js';
import { isObject, type JsonObject } from '../support/objects.js';
import { LONGEST_DELAY } from '../support/timers.js';
import { POLICY_RULE } from '../transport/policy.js';
import type { ClientIdentity, FlowOptions } from './options.js';
import { isSecure, parseUrl } from './urls.js';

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
  privateKey: rule('a PEM text or a JWK', (value) => isText(value) || (isObject(value) && isText(value.kty))),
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

const FLOW: Rules = {
  ...IDENTITY,
  issuer: SECURE_URL,
  scopes: listOf('a list of strings', TEXT),
  dpop: FLAG,
  store: STORE,
  overrides: OBJECT,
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
  enterpriseManaged: { identityProvider: OBJECT, identityToken: SOURCE, identityTokenType: oneOf('id_token', 'saml2') },
} satisfies Record<string, Rules>;

const LOGIN: Rules = {
  scopes: FLOW.scopes!,
  signal: hasMethods('an AbortSignal', 'addEventListener'),
};
const METHOD_RULES = { login: LOGIN, beginLogin: LOGIN, logout: { revoke: FLAG } };

export type FlowName = keyof typeof OWN_RULES;

/** Each of `required` is a name, or several of which one will do. No message shows a value: it could be a secret. */
export function checkOptions(flow: FlowName, options: FlowOptions, ...required: string[][]): void {
  const subject = `${flow}()`;
  check(subject, options, { ...FLOW, ...OWN_RULES[flow] }, required);
  checkIdentity(subject, options);
  for (const [server, override] of Object.entries(options.overrides ?? {})) {
    if (!parseUrl(server)?.host) throw new McpError('config', `${subject}: each key of "overrides" is a server's URL.`);
    check(`${subject} overrides`, override, OVERRIDE, []);
  }
  const { identityProvider } = options as JsonObject;
  if (!isObject(identityProvider)) return;
  const rules = { ...IDENTITY, issuer: SECURE_URL, tokenEndpoint: SECURE_URL };
  check(`${subject} identityProvider`, identityProvider, rules, [['issuer', 'tokenEndpoint']]);
  checkIdentity(`${subject} identityProvider`, identityProvider);
}

/** For the options of a provider's method. */
export function checkMethodOptions(method: keyof typeof METHOD_RULES, options: unknown): void {
  check(`${method}()`, options, { fetch: FUNCTION, ...METHOD_RULES[method] }, []);
}

function check(subject: string, options: unknown, rules: Rules, required: string[][]): void {
  const fault = (text: string) => new McpError('config', `${subject}: ${text}.`);
  if (!isObject(options)) throw fault('the options must be an object');
  for (const [name, value] of Object.entries(options)) {
    const known = Object.hasOwn(rules, name) ? rules[name] : undefined;
    if (!known) throw fault(`there is no option "${name}". The options are ${Object.keys(rules).join(', ')}`);
    if (value !== undefined && !known.holds(value)) throw fault(`"${name}" must be ${known.expected}`);
    if (value !== undefined && known.fields) check(`${subject} ${name}`, value, known.fields, []);
  }
  const missing = required.find((names) => names.every((name) => options[name] === undefined));
  if (missing) throw fault(`"${missing.join('" or "')}" is needed`);
}

function checkIdentity(subject: string, { clientId, clientSecret, privateKey }: ClientIdentity): void {
  if (clientSecret && privateKey) {
    throw new McpError('config', `${subject}: give "clientSecret" or "privateKey", not both.`);
  }
  if ((clientSecret || privateKey) && !clientId) throw new McpError('config', `${subject}: "clientId" is needed.`);
}
