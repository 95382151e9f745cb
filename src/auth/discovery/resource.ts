import { McpError } from '../../protocol/errors.js';
import { excerpt } from '../../support/objects.js';
import { listOf, textOf } from '../exchange.js';
import type { Renewal } from '../renewal.js';
import type { ServerOverride } from '../options.js';
import { canonical, label, overrideHint, parseUrl, withoutSlash } from '../urls.js';
import { findDocument, type Search } from './documents.js';

/** Protected resource metadata (RFC 9728). */
export interface ResourceMetadata {
  url: string;
  /** Exactly as published: a URL parser would add a slash, and the authorization server compares strings. */
  resource: string;
  issuers: string[];
  scopes?: string[];
  demandsDpop: boolean;
}

export function findResourceMetadata(
  renewal: Renewal,
  named: string | undefined,
  override: ServerOverride,
): Promise<Search<ResourceMetadata>> {
  const { server } = renewal;
  const root = `${server.origin}/.well-known/oauth-protected-resource`;
  const urls = [root + withoutSlash(server.pathname), root];
  if (withoutSlash(server.pathname) && server.pathname.endsWith('/')) urls.splice(1, 0, root + server.pathname);
  if (named) urls.unshift(parseUrl(named, server.href)?.href ?? named);

  return findDocument(renewal, 'resource metadata', urls, (document, url) => {
    const issuers = listOf(document.authorization_servers) ?? [];
    const published = textOf(document.resource);
    if (issuers.length === 0 && !published) return undefined;
    if (published && override.resource === undefined && !includes(published, server)) throw mismatch(published, server);
    return {
      url,
      resource: published ?? canonical(server),
      issuers,
      scopes: listOf(document.scopes_supported),
      demandsDpop: document.dpop_bound_access_tokens_required === true,
    };
  });
}

function includes(resource: string, server: URL): boolean {
  const url = parseUrl(resource);
  return url?.origin === server.origin && `${server.pathname}/`.startsWith(`${withoutSlash(url.pathname)}/`);
}

function mismatch(published: string, server: URL): McpError {
  const resource = excerpt(published.replace(/\?.*/s, ''));
  return new McpError(
    'auth',
    `The server at ${label(server)} asks for tokens of another resource, "${resource}". ` +
      `If they are the same service, ${overrideHint(server, 'resource', resource)}.`,
  );
}
