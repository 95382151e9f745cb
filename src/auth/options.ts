import { LONGEST_DELAY } from '../platform/timers.js';
import {
  checkOptions,
  checkValue,
  either,
  FLAG,
  FUNCTION,
  hasMethods,
  listOf,
  OBJECT,
  objectWith,
  oneOf,
  rule,
  SIGNAL,
  type Rules,
} from '../protocol/check-options.js';
import { configError } from '../protocol/errors.js';
import type { Awaitable } from '../support/awaitable.js';
import { fieldsOf, isObject, type JsonObject } from '../support/objects.js';
import { POLICY_RULE, type Policy } from '../transport/policy.js';
import { textOf } from './encoding.js';
import type { AuthStore } from './store/store.js';
import { isSecure, label, parseUrl } from './urls.js';

/** Who the client is to an authorization server. */
export interface ClientIdentity {
  clientId?: string;
  clientSecret?: string;
  /** How the secret is sent first. By default, as the authorization server's metadata says. */
  clientAuthMethod?: 'client_secret_basic' | 'client_secret_post';
  /** For `private_key_jwt`: a PKCS #8 PEM text, or a JWK. */
  privateKey?: string | object;
  /** By default, the usual one for the type of key. */
  algorithm?: string;
  keyId?: string;
}

/** Exceptions for one server whose metadata would otherwise be refused. */
export interface ServerOverride {
  /** The authorization server to use, in place of the one that the server names. */
  issuer?: string;
  /** The resource to ask tokens for, in place of the one that the server names. `false` names none, which unbinds them. */
  resource?: string | false;
  /** Log in although the authorization server does not say that it supports PKCE. */
  assumePkce?: boolean;
  /** Loopback or private origins that this server's metadata may point to. */
  trustedOrigins?: string[];
  /** The `aud` of `private_key_jwt` assertions, in place of the issuer. */
  assertionAudience?: string;
}

export interface FlowOptions extends ClientIdentity {
  /** The only authorization server that gets the credentials. A secret, a key, an assertion or an identity token needs it. */
  issuer?: string;
  /** Asked for in place of all that the server lists. Scopes that it demands are added. */
  scopes?: string[];
  /** Bind tokens to a key even where the server does not demand it. */
  dpop?: boolean;
  store?: AuthStore;
  /** By server URL. */
  overrides?: Record<string, ServerOverride>;
}

export interface OAuthOptions extends FlowOptions {
  /** A name of your choice that keeps these logins apart from others to the same servers, in one `store`. */
  account?: string;
  /** The https URL of the client's metadata document, used as its ID where the authorization server supports that. */
  clientMetadataUrl?: string;
  /** Fields for dynamic registration, such as `client_name`. */
  clientMetadata?: Record<string, unknown>;
  /** By default, a free loopback port on Node, and the current page in a browser. */
  redirectUri?: string;
  /** False where the application serves a loopback `redirectUri` itself, and calls `finishLogin`. */
  listen?: boolean;
  /** Takes the user to the login page. `signal` aborts when the login is over. */
  openUrl?: (url: string, context: { serverUrl: string; signal: AbortSignal }) => unknown;
  /** False where only `login` and `beginLogin` may begin a login. A request that needs one then fails at once. */
  interactive?: boolean;
  /** Where the application's dynamic registrations are kept, for all its users. By default they are in `store`. */
  registrationStore?: AuthStore;
  /** Limits where its own methods send requests. What it sends for a client is under that client's policy. */
  policy?: Policy;
  /** In ms. The default is five minutes. */
  loginTimeout?: number;
  /** More parameters for the login page, such as `login_hint`. */
  authorizationParams?: Record<string, string>;
}

export interface ClientCredentialsOptions extends FlowOptions {
  clientId: string;
}

/** A token, or a function that is asked for one before each grant. */
export type AssertionSource =
  string | ((request: { issuer: string; resource: string; signal: AbortSignal }) => Awaitable<string>);

export interface JwtBearerOptions extends FlowOptions {
  assertion: AssertionSource;
}

export interface EnterpriseManagedOptions extends FlowOptions {
  clientId: string;
  /** The organization's identity provider, and who the client is there. Give `issuer` or `tokenEndpoint`. */
  identityProvider: ClientIdentity & { issuer?: string; tokenEndpoint?: string };
  /** What single sign-on gave for the user. */
  identityToken: AssertionSource;
  /** The default is `id_token`. */
  identityTokenType?: 'id_token' | 'saml2';
}

const isText = (value: unknown) => textOf(value) !== undefined;

const TEXT = rule('a string that is not empty', isText);
const SECURE_URL = rule('an https or loopback URL', (value) => isSecure(parseUrl(value)));
const SOURCE = rule('a token or a function', (value) => isText(value) || typeof value === 'function');

const SCOPES = listOf('a list of strings', TEXT);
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
  resource: either(rule('a string that is not empty, or false', isText), false),
  assumePkce: FLAG,
  trustedOrigins: listOf('a list of https or loopback URLs', SECURE_URL),
  assertionAudience: TEXT,
};

const FLOW: Rules = {
  ...IDENTITY,
  issuer: SECURE_URL,
  scopes: SCOPES,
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
    clientMetadataUrl: rule('an https URL with a path', (value) => /^https:\/\/[^/]+\/./.test(textOf(value) ?? '')),
    clientMetadata: OBJECT,
    redirectUri: rule(
      'an https, loopback or application URL',
      (value) => SECURE_URL.holds(value) || (parseUrl(value)?.protocol ?? 'http:') !== 'http:',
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
  scopes: SCOPES,
  signal: SIGNAL,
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

/** What a provider is made of. */
export interface Settings {
  flow: FlowName;
  options: OAuthOptions;
  store: AuthStore;
}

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
