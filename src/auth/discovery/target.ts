import type { Renewal } from '../renewal.js';
import type { ServerOverride } from '../options.js';
import { canonical, sameIssuer } from '../urls.js';
import { defaultEndpoints, findAuthServer, noMetadata, type AuthServer } from './issuer.js';
import { findResourceMetadata } from './resource.js';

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

export interface Hints {
  metadataUrl?: string;
  override: ServerOverride;
  /** The issuer from the options. It stands in where the server names none. */
  configured?: string;
  /** The issuer to pick where the server names several. */
  familiar?: string;
  dpop?: boolean;
}

export async function discover(renewal: Renewal, hints: Hints): Promise<Target> {
  const { override, configured } = hints;
  const { found: metadata, fault } = await findResourceMetadata(renewal, hints.metadataUrl, override);
  // To a page, a 404 without CORS headers looks like a network failure.
  if (fault && !(fault.transient && 'location' in globalThis)) throw fault;

  const preferred = configured ?? hints.familiar;
  const named = metadata?.issuers.find((issuer) => preferred && sameIssuer(issuer, preferred)) ?? metadata?.issuers[0];
  // Under revision 2025-03-26 a server names none, and is its own authorization server.
  const { origin } = renewal.server;
  const issuer = override.issuer ?? named ?? configured ?? origin;
  const search = await findAuthServer(renewal, issuer, named ?? origin);
  if (search.fault) throw search.fault;
  if (!search.found && (named || !sameIssuer(issuer, origin))) throw noMetadata(renewal, issuer);
  const authServer = search.found ?? defaultEndpoints(origin);

  return {
    authServer: override.assumePkce ? { ...authServer, supportsPkce: true } : authServer,
    resource: override.resource || (metadata?.resource ?? canonical(renewal.server)),
    omitsResource: override.resource === false || undefined,
    metadataUrl: metadata?.url,
    scopes: metadata?.scopes,
    dpop: hints.dpop || metadata?.demandsDpop,
    assertionAudience: override.assertionAudience,
  };
}
