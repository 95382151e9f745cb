// From the URL of a server to its authorization server.
import type { McpError } from '../protocol/errors.js';
import { excerpt, raise, type JsonObject } from '../support/objects.js';
import { textOf, textsOf } from './encoding.js';
import type { ServerOverride } from './options.js';
import { authError, exchange, isGranted, isPassing, oauthError, type Answer, type Renewal } from './renewal.js';
import { canonical, label, parseUrl, sameIssuer, withoutSlash } from './urls.js';

/** Where to get tokens for a server, and for what. */
export interface Target {
  authServer: AuthServer;
  resource: string;
  /** It is not named to the authorization server. */
  omitsResource?: boolean;
  metadataUrl?: string;
  /** The scopes that the resource lists. */
  scopes?: string[];
  dpop?: boolean;
  assertionAudience?: string;
}

interface Hints {
  metadataUrl?: string;
  override: ServerOverride;
  /** The issuer from the options. It stands in where the server names none. */
  configured?: string;
  /** The issuer to pick where the server names several. */
  familiar?: string;
}

export async function discover(renewal: Renewal, hints: Hints): Promise<Target> {
  const { override, configured } = hints;
  const metadata = await findResourceMetadata(renewal, hints).catch((error: McpError) =>
    // To a page, a 404 without CORS headers looks like a network failure.
    error.transient && 'location' in globalThis ? undefined : raise(error),
  );

  const preferred = configured ?? hints.familiar;
  const named = metadata?.issuers.find((issuer) => preferred && sameIssuer(issuer, preferred)) ?? metadata?.issuers[0];
  // Under revision 2025-03-26 a server names none, and is its own authorization server.
  const { origin } = renewal.server;
  const issuer = override.issuer ?? named ?? configured ?? origin;
  const published = await findAuthServer(renewal, issuer, named ?? origin);
  if (!published && (named || !sameIssuer(issuer, origin))) throw noMetadata(renewal, issuer);
  const authServer = published ?? defaultEndpoints(origin);
  authServer.supportsPkce ||= override.assumePkce;

  return {
    authServer,
    resource: override.resource || (metadata?.resource ?? canonical(renewal.server)),
    omitsResource: override.resource === false || undefined,
    metadataUrl: metadata?.url,
    scopes: metadata?.scopes,
    dpop: metadata?.demandsDpop,
    assertionAudience: override.assertionAudience,
  };
}

/** Protected resource metadata (RFC 9728). */
function findResourceMetadata(renewal: Renewal, { metadataUrl: named, override }: Hints) {
  const { server } = renewal;
  const root = `${server.origin}/.well-known/oauth-protected-resource`;
  const urls = [root + withoutSlash(server.pathname), root];
  if (withoutSlash(server.pathname) && server.pathname.endsWith('/')) urls.splice(1, 0, root + server.pathname);
  if (named) urls.unshift(parseUrl(named, server.href)?.href ?? named);

  return findDocument(renewal, 'resource metadata', urls, (document, url) => {
    const issuers = textsOf(document.authorization_servers) ?? [];
    const published = textOf(document.resource);
    if (issuers.length === 0 && !published) return undefined;
    if (published && override.resource === undefined && !includes(published, server))
      throw mismatch(published, renewal);
    return {
      url,
      // Exactly as published: a URL parser would add a slash, and the authorization server compares strings.
      resource: published,
      issuers,
      scopes: textsOf(document.scopes_supported),
      demandsDpop: document.dpop_bound_access_tokens_required === true,
    };
  });
}

function includes(resource: string, server: URL): boolean {
  const url = parseUrl(resource);
  return url?.origin === server.origin && `${server.pathname}/`.startsWith(`${withoutSlash(url.pathname)}/`);
}

function mismatch(published: string, renewal: Renewal): McpError {
  const resource = excerpt(published.replace(/\?.*/s, ''));
  return authError(
    `The server at ${renewal.label} asks for tokens of another resource, "${resource}". ` +
      `If they are the same service, ${renewal.hint('resource', resource)}.`,
  );
}

/** Authorization server metadata (RFC 8414, OpenID Connect Discovery). Endpoints are checked where they are used. */
export interface AuthServer {
  issuer: string;
  tokenEndpoint: string;
  authorizationEndpoint?: string;
  registrationEndpoint?: string;
  revocationEndpoint?: string;
  authMethods?: string[];
  grantTypes?: string[];
  scopes?: string[];
  dpopAlgorithms?: string[];
  supportsPkce?: boolean;
  sendsIss?: boolean;
  readsClientMetadata?: boolean;
  /** Nothing was published: these are the default endpoints of revision 2025-03-26. */
  guessed?: boolean;
}

/** `alias` is another URL of the same origin under which the metadata of `issuer` may be published. */
export function findAuthServer(renewal: Renewal, issuer: string, alias?: string): Promise<AuthServer | undefined> {
  const url = renewal.checked(issuer, 'authorization server');
  const urls = wellKnownUrls(url);
  const other = parseUrl(alias);
  if (other?.origin === url.origin) urls.push(...wellKnownUrls(other));

  return findDocument(renewal, 'authorization server metadata', urls, (document) => {
    const tokenEndpoint = textOf(document.token_endpoint);
    if (!tokenEndpoint) return undefined;
    const published = textOf(document.issuer) ?? '';
    if (sameIssuer(published, issuer)) return { ...features(document), issuer: published, tokenEndpoint };
    throw authError(
      `The authorization server of ${renewal.label} should be "${excerpt(issuer)}", but its metadata says ` +
        `"${excerpt(published)}". If you trust that issuer, ${renewal.hint('issuer', published)}.`,
    );
  });
}

export function noMetadata(renewal: Renewal, issuer: string): McpError {
  const tried = wellKnownUrls(new URL(issuer)).map(label).join(', ');
  return authError(`No authorization server metadata was found for ${renewal.label}. Tried ${tried}.`);
}

function defaultEndpoints(origin: string): AuthServer {
  return {
    issuer: origin,
    authorizationEndpoint: `${origin}/authorize`,
    tokenEndpoint: `${origin}/token`,
    registrationEndpoint: `${origin}/register`,
    supportsPkce: true,
    guessed: true,
  };
}

function wellKnownUrls({ origin, pathname }: URL): string[] {
  const path = withoutSlash(pathname);
  const urls = [
    `${origin}/.well-known/oauth-authorization-server${path}`,
    `${origin}/.well-known/openid-configuration${path}`,
    `${origin}${path}/.well-known/openid-configuration`,
    // In no specification, but the only one that some servers have.
    `${origin}${path}/.well-known/oauth-authorization-server`,
  ];
  return [...new Set(urls)];
}

function features(document: JsonObject): Partial<AuthServer> {
  return {
    authorizationEndpoint: textOf(document.authorization_endpoint),
    registrationEndpoint: textOf(document.registration_endpoint),
    revocationEndpoint: textOf(document.revocation_endpoint),
    authMethods: textsOf(document.token_endpoint_auth_methods_supported),
    scopes: textsOf(document.scopes_supported),
    grantTypes: textsOf(document.grant_types_supported),
    dpopAlgorithms: textsOf(document.dpop_signing_alg_values_supported),
    supportsPkce: textsOf(document.code_challenge_methods_supported)?.includes('S256'),
    sendsIss: document.authorization_response_iss_parameter_supported === true,
    readsClientMetadata: document.client_id_metadata_document_supported === true,
  };
}

const MAX_REDIRECTS = 5;

/**
 * Tries well-known URLs in order, whatever the earlier ones answer. `accept` returns nothing for a document of
 * another kind, and throws for one that must not be used. `undefined`: the documents just do not exist.
 */
async function findDocument<T>(
  renewal: Renewal,
  what: string,
  urls: string[],
  accept: (document: JsonObject, url: string) => T | undefined,
): Promise<T | undefined> {
  let fault: unknown;
  for (const url of new Set(urls)) {
    try {
      const answer = await follow(renewal, what, url);
      if (isPassing(answer.status)) throw oauthError(renewal, `Reading ${label(url)}`, answer);
      const found = isGranted(answer) ? accept(answer.fields, url) : undefined;
      if (found) return found;
    } catch (error) {
      if (renewal.signal.aborted) throw error;
      fault ??= error;
    }
  }
  if (fault) throw fault;
  return undefined;
}

/** Follows redirects by hand, so that each step is checked. */
async function follow(renewal: Renewal, what: string, url: string, redirects = 0): Promise<Answer> {
  const { href } = renewal.checked(url, what);
  const answer = await exchange(renewal, href, { method: 'GET', headers: {} });
  // A browser hides where a redirect leads, and applies its own rules when it follows one.
  if (answer.status === 0) return exchange(renewal, href, { method: 'GET', headers: {}, redirect: 'follow' });
  const location = answer.status >= 300 && answer.status < 400 && parseUrl(answer.headers.get('location'), href);
  return location && redirects < MAX_REDIRECTS ? follow(renewal, what, location.href, redirects + 1) : answer;
}
