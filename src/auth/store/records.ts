import * as z from 'zod/mini';
import type { OAuthOptions } from '../options.js';

// These are stored formats. Fields may be added; none may change its meaning.

/** The part of a key that says whose tokens or pending logins these are. */
export function holderOf({ clientId = '-', account }: OAuthOptions): string {
  return encodeURIComponent(clientId) + (account ? `/${encodeURIComponent(account)}` : '');
}

const text = z.string();
const maybeText = z.optional(text);
const flag = z.optional(z.boolean());
const list = z.array(text);
const maybeList = z.optional(list);
/** In ms since 1970. */
const time = z.optional(z.number());

/** A client that the options do not describe: a dynamic registration, or the URL of a metadata document. */
const IssuedClient = z.object({ clientId: text, clientSecret: maybeText, clientAuthMethod: maybeText });
export type IssuedClient = z.infer<typeof IssuedClient>;

/** How a token request is written: where the client's credentials go, which scopes it names, whether the resource. */
const TokenForm = z.object({ client: text, scope: text, resource: z.boolean() });
export type TokenForm = z.infer<typeof TokenForm>;

export const Tokens = z.object({
  issuer: text,
  resource: text,
  metadataUrl: maybeText,
  /** Those asked for, which may be more than were granted. */
  scopes: list,
  grantedScopes: maybeList,
  accessToken: text,
  tokenType: z.enum(['Bearer', 'DPoP']),
  refreshToken: maybeText,
  /** A random id of the login or grant that they stem from. */
  login: maybeText,
  obtainedAt: time,
  expiresAt: time,
  renewAt: time,
  dpopKey: z.optional(z.looseObject({ alg: text })),
  /** A copy, so that a later registration does not strand the refresh token. */
  client: z.optional(IssuedClient),
  /** The one that got them. */
  form: z.optional(TokenForm),
});
export type Tokens = z.infer<typeof Tokens>;

export const Registration = z.object({
  client: IssuedClient,
  redirectUri: text,
  /** Set where the authorization server ties the client to scopes. */
  scopes: maybeList,
  expiresAt: time,
  /** Logins begun since the last one that succeeded. */
  unfinished: z.number(),
  /** The latest of those. */
  begun: z.optional(z.array(z.object({ server: text, expiresAt: z.number() }))),
});
export type Registration = z.infer<typeof Registration>;

/** What a token request needs to know of the authorization server and the resource. */
const Target = z.object({
  authServer: z.object({
    issuer: text,
    tokenEndpoint: text,
    authMethods: maybeList,
    dpopAlgorithms: maybeList,
    sendsIss: flag,
  }),
  resource: text,
  /** It is not named to the authorization server. */
  omitsResource: flag,
  metadataUrl: maybeText,
  dpop: flag,
  assertionAudience: maybeText,
});
export type Target = z.infer<typeof Target>;

const PendingLogin = z.object({
  state: text,
  serverUrl: text,
  target: Target,
  client: z.optional(IssuedClient),
  scopes: list,
  redirectUri: text,
  verifier: text,
  expiresAt: z.number(),
});
export type PendingLogin = z.infer<typeof PendingLogin>;

export const StoredLogins = z.object({ logins: z.array(PendingLogin) });
