import { McpError } from '../../protocol/errors.js';
import { excerpt, type JsonObject } from '../../support/objects.js';
import { listOf, textOf } from '../exchange.js';
import type { Renewal } from '../renewal.js';
import { checkUrl, label, overrideHint, sameIssuer, withoutSlash } from '../urls.js';
import { findDocument, type Search } from './documents.js';

/** Authorization server metadata (RFC 8414, OpenID Connect Discovery). Endpoints are checked where they are used. */
export interface AuthServer {
  issuer: string;
  tokenEndpoint: string;
  authorizationEndpoint?: string;
  registrationEndpoint?: string;
  revocationEndpoint?: string;
  authMethods?: string[];
  scopes?: string[];
  dpopAlgorithms?: string[];
  supportsPkce?: boolean;
  sendsIss?: boolean;
  readsClientMetadata?: boolean;
  /** Nothing was published: these are the default endpoints of revision 2025-03-26. */
  guessed?: boolean;
}

/** `alias` is another URL of the same origin under which the metadata of `issuer` may be published. */
export function findAuthServer(renewal: Renewal, issuer: string, alias?: string): Promise<Search<AuthServer>> {
  const url = checkUrl(issuer, 'authorization server', renewal.server, renewal.trusted);
  const urls = wellKnownUrls(url);
  if (alias && URL.canParse(alias) && new URL(alias).origin === url.origin) urls.push(...wellKnownUrls(new URL(alias)));

  return findDocument(renewal, 'authorization server metadata', urls, (document) => {
    const tokenEndpoint = textOf(document.token_endpoint);
    if (!tokenEndpoint) return undefined;
    const published = textOf(document.issuer) ?? '';
    if (sameIssuer(published, issuer)) return { ...features(document), issuer: published, tokenEndpoint };
    throw new McpError(
      'auth',
      `The authorization server of ${label(renewal.server)} should be "${excerpt(issuer)}", but its metadata says ` +
        `"${excerpt(published)}". If you trust that issuer, ${overrideHint(renewal.server, 'issuer', published)}.`,
    );
  });
}

export function noMetadata(renewal: Renewal, issuer: string): McpError {
  const tried = wellKnownUrls(new URL(issuer)).map(label).join(', ');
  return new McpError(
    'auth',
    `No authorization server metadata was found for ${label(renewal.server)}. Tried ${tried}.`,
  );
}

export function defaultEndpoints(origin: string): AuthServer {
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
    authMethods: listOf(document.token_endpoint_auth_methods_supported),
    scopes: listOf(document.scopes_supported),
    dpopAlgorithms: listOf(document.dpop_signing_alg_values_supported),
    supportsPkce: listOf(document.code_challenge_methods_supported)?.includes('S256'),
    sendsIss: document.authorization_response_iss_parameter_supported === true,
    readsClientMetadata: document.client_id_metadata_document_supported === true,
  };
}
