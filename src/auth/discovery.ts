// From the URL of a server to its authorization server, and what to ask of that.
import { configError, type McpError } from '../protocol/errors.js';
import { excerpt, raise, type JsonObject } from '../support/objects.js';
import { unite, type Challenge } from './challenge.js';
import { textOf, textsOf } from './encoding.js';
import { exchange, isGranted, isPassing, oauthError, type Answer } from './exchange.js';
import type { Renewal } from './renewal.js';
import { canonical, label, parseUrl, sameIssuer, withoutSlash } from './urls.js';
import { authError } from './waiting.js';

/** Where to get tokens for a server, and for what. */
export type Plan = Awaited<ReturnType<typeof discover>>;

/** It is done afresh for each renewal, so that a move to another authorization server is noticed. */
export async function discover(renewal: Renewal, challenge?: Challenge, moreScopes?: string[]) {
  const { server, options, override } = renewal;
  const old = renewal.tokens.held?.tokens;
  const metadata = await findResourceMetadata(renewal, challenge?.resourceMetadata ?? old?.metadataUrl).catch(
    // To a page, a 404 without CORS headers looks like a network failure.
    (error: McpError) => (error.transient && 'location' in globalThis ? undefined : raise(error)),
  );

  const preferred = options.issuer ?? old?.issuer;
  const named = metadata?.issuers.find((issuer) => preferred && sameIssuer(issuer, preferred)) ?? metadata?.issuers[0];
  const authServer = await findAuthServer(renewal, override.issuer ?? named ?? options.issuer ?? server.origin, named);
  checkIssuer(renewal, authServer.issuer, old?.issuer);

  const resource = override.resource || (metadata?.resource ?? canonical(server));
  const target = {
    authServer,
    resource,
    omitsResource: override.resource === false,
    metadataUrl: metadata?.url,
    dpop: metadata?.demandsDpop || options.dpop || challenge?.demandsDpop || old?.tokenType === 'DPoP',
    assertionAudience: override.assertionAudience,
  };
  /** The tokens in use, if they are from this authorization server and for this resource. */
  const kept = old?.resource === resource && sameIssuer(old.issuer, authServer.issuer) ? old : undefined;
  // It adds to the scopes held: a challenge names only what one request lacks.
  const known = unite(kept?.scopes, options.scopes, challenge?.scopes);
  const scopes = unite(known.length > 0 || options.scopes ? known : metadata?.scopes, moreScopes);
  return { renewal, target, kept, scopes, listedScopes: metadata?.scopes };
}

/** A server names its own authorization server, and so could have the configured credentials sent to anybody. */
export function checkIssuer(renewal: Renewal, named: string, issuerOfTokens?: string): void {
  const { clientId, clientSecret, privateKey, issuer = renewal.override.issuer } = renewal.options;
  if (!issuer && (renewal.settings.flow !== 'oauth' || clientSecret || privateKey)) {
    throw configError(
      `The credentials need an "issuer", so they were not sent. ${renewal.label} names "${excerpt(named)}". ` +
        'If they belong there, give that as the option "issuer".',
    );
  }
  // A client ID alone is no secret, but means nothing to another issuer than that of its tokens.
  const expected = issuer ?? (clientId && issuerOfTokens);
  if (!expected || sameIssuer(expected, named)) return;
  throw authError(
    `The credentials belong to "${excerpt(expected)}", but ${renewal.label} uses "${excerpt(named)}", so they were ` +
      `not sent. If they are valid there, give this server a provider with that "issuer". If the server names ` +
      `the wrong one, ${renewal.hint('issuer', expected)}.`,
  );
}

/** Protected resource metadata (RFC 9728). */
function findResourceMetadata(renewal: Renewal, named?: string) {
  const { origin, pathname, href } = renewal.server;
  const root = `${origin}/.well-known/oauth-protected-resource`;
  const urls = [root + withoutSlash(pathname), pathname === '/' ? root : root + pathname, root];
  if (named) urls.unshift(parseUrl(named, href)?.href ?? named);

  return findDocument(renewal, 'resource metadata', urls, (document, url) => {
    const issuers = textsOf(document.authorization_servers) ?? [];
    // Exactly as published: a URL parser would add a slash, and the authorization server compares strings.
    const resource = textOf(document.resource);
    if (issuers.length === 0 && !resource) return undefined;
    if (resource && renewal.override.resource === undefined) checkResource(renewal, resource);
    const demandsDpop = document.dpop_bound_access_tokens_required === true;
    return { url, resource, issuers, scopes: textsOf(document.scopes_supported), demandsDpop };
  });
}

/** Throws unless the server lies within the resource. */
function checkResource(renewal: Renewal, resource: string): void {
  const { origin, pathname } = renewal.server;
  const url = parseUrl(resource);
  if (url?.origin === origin && `${pathname}/`.startsWith(`${withoutSlash(url.pathname)}/`)) return;
  const shown = excerpt(resource.replace(/\?.*/s, ''));
  throw authError(
    `The server at ${renewal.label} asks for tokens of another resource, "${shown}". ` +
      `If they are the same service, ${renewal.hint('resource', shown)}.`,
  );
}

/** Authorization server metadata (RFC 8414, OpenID Connect Discovery). Endpoints are checked where they are used. */
function authServerIn(document: JsonObject, isGuessed = false) {
  return {
    issuer: textOf(document.issuer) ?? '',
    tokenEndpoint: textOf(document.token_endpoint) ?? '',
    authorizationEndpoint: textOf(document.authorization_endpoint),
    registrationEndpoint: textOf(document.registration_endpoint),
    revocationEndpoint: textOf(document.revocation_endpoint),
    authMethods: textsOf(document.token_endpoint_auth_methods_supported),
    scopes: textsOf(document.scopes_supported),
    grantTypes: textsOf(document.grant_types_supported),
    dpopAlgorithms: textsOf(document.dpop_signing_alg_values_supported),
    supportsPkce: isGuessed || textsOf(document.code_challenge_methods_supported)?.includes('S256'),
    sendsIss: document.authorization_response_iss_parameter_supported === true,
    readsClientMetadata: document.client_id_metadata_document_supported === true,
    isGuessed,
  };
}

/** `named` is the issuer as the server names it. If that has the same origin, the metadata may be published under it. */
export async function findAuthServer(renewal: Renewal, issuer: string, named?: string) {
  const { origin } = renewal.server;
  const url = new URL(renewal.checked(issuer, 'authorization server'));
  const alias = parseUrl(named ?? origin);
  const urls = unite(wellKnownUrls(url), alias?.origin === url.origin ? wellKnownUrls(alias) : []);

  const published = await findDocument(renewal, 'authorization server metadata', urls, (document) => {
    const found = authServerIn(document);
    if (!found.tokenEndpoint) return undefined;
    if (sameIssuer(found.issuer, issuer)) return found;
    throw authError(
      `The authorization server of ${renewal.label} should be "${excerpt(issuer)}", but its metadata says ` +
        `"${excerpt(found.issuer)}". If you trust that issuer, ${renewal.hint('issuer', found.issuer)}.`,
    );
  });
  if (published) return published;
  if (named || !sameIssuer(issuer, origin))
    throw authError(
      `No authorization server metadata was found for ${renewal.label}. Tried ${urls.map(label).join(', ')}.`,
    );
  // Under revision 2025-03-26 a server names none, and is its own authorization server.
  const defaults = {
    issuer: origin,
    authorization_endpoint: `${origin}/authorize`,
    token_endpoint: `${origin}/token`,
    registration_endpoint: `${origin}/register`,
  };
  return authServerIn(defaults, true);
}

function wellKnownUrls({ origin, pathname }: URL): string[] {
  const path = withoutSlash(pathname);
  return [
    `${origin}/.well-known/oauth-authorization-server${path}`,
    `${origin}/.well-known/openid-configuration${path}`,
    `${origin}${path}/.well-known/openid-configuration`,
    // In no specification, but the only one that some servers have.
    `${origin}${path}/.well-known/oauth-authorization-server`,
  ];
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
) {
  /** Follows redirects by hand, so that each step is checked. */
  async function follow(url: string, redirects = 0): Promise<Answer> {
    const href = renewal.checked(url, what);
    const answer = await exchange(renewal, href);
    // A browser hides where a redirect leads, and applies its own rules when it follows one.
    if (answer.status === 0) return exchange(renewal, href, { redirect: 'follow' });
    const location = answer.status >= 300 && answer.status < 400 && parseUrl(answer.headers.get('location'), href);
    return location && redirects < MAX_REDIRECTS ? follow(location.href, redirects + 1) : answer;
  }

  let fault: unknown;
  for (const url of new Set(urls)) {
    try {
      const answer = await follow(url);
      if (isPassing(answer.status)) throw oauthError(renewal, `Reading ${label(url)}`, answer);
      const found = isGranted(answer) && accept(answer.fields, url);
      if (found) return found;
    } catch (error) {
      if (renewal.signal.aborted) throw error;
      fault ??= error;
    }
  }
  if (fault) throw fault;
}
