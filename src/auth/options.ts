import type { Awaitable } from '../support/awaitable.js';
import type { Policy } from '../transport/policy.js';
import type { AuthStore } from './store/store.js';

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
