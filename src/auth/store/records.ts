import * as z from 'zod/mini';

// These are stored formats. Fields may be added; none may change its meaning.

/** The part of a key that says whose tokens or pending logins these are. */
export function holderOf({ clientId = '-', account }: { clientId?: string; account?: string }): string {
  return encodeURIComponent(clientId) + (account ? `/${encodeURIComponent(account)}` : '');
}

const text = z.optional(z.string());
const flag = z.optional(z.boolean());
const list = z.array(z.string());
/** In ms since 1970. */
const time = z.optional(z.number());

/** A client that the options do not describe: a dynamic registration, or the URL of a metadata document. */
const IssuedClient = z.object({ clientId: z.string(), clientSecret: text, clientAuthMethod: text });
export type IssuedClient = z.infer<typeof IssuedClient>;

/** How a token request is written: where the client's credentials go, which scopes it names, whether the resource. */
const TokenForm = z.object({ client: z.string(), scope: z.string(), resource: z.boolean() });
export type TokenForm = z.infer<typeof TokenForm>;

export const Tokens = z.object({
  issuer: z.string(),
  resource: z.string(),
  metadataUrl: text,
  /** Those asked for, which may be more than were granted. */
  scopes: list,
  grantedScopes: z.optional(list),
  accessToken: z.string(),
  tokenType: z.enum(['Bearer', 'DPoP']),
  refreshToken: text,
  /** A random id of the login or grant that they stem from. */
  login: text,
  obtainedAt: time,
  expiresAt: time,
  renewAt: time,
  dpopKey: z.optional(z.looseObject({ alg: z.string() })),
  /** A copy, so that a later registration does not strand the refresh token. */
  client: z.optional(IssuedClient),
  /** The one that got them. */
  form: z.optional(TokenForm),
});
export type Tokens = z.infer<typeof Tokens>;

export const Registration = z.object({
  client: IssuedClient,
  redirectUri: z.string(),
  /** Set where the authorization server ties the client to scopes. */
  scopes: z.optional(list),
  expiresAt: time,
  /** Logins begun since the last one that succeeded. */
  unfinished: z.number(),
  /** The latest of those. */
  begun: z.optional(z.array(z.object({ server: z.string(), expiresAt: z.number() }))),
});
export type Registration = z.infer<typeof Registration>;

const PendingLogin = z.object({
  state: z.string(),
  serverUrl: z.string(),
  target: z.object({
    authServer: z.object({
      issuer: z.string(),
      tokenEndpoint: z.string(),
      authMethods: z.optional(list),
      dpopAlgorithms: z.optional(list),
      sendsIss: flag,
    }),
    resource: z.string(),
    omitsResource: flag,
    metadataUrl: text,
    dpop: flag,
    assertionAudience: text,
  }),
  client: z.optional(IssuedClient),
  scopes: list,
  redirectUri: z.string(),
  verifier: z.string(),
  expiresAt: z.number(),
});
export type PendingLogin = z.infer<typeof PendingLogin>;

export const StoredLogins = z.object({ logins: z.array(PendingLogin) });
