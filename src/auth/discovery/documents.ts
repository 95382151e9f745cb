import { McpError } from '../../protocol/errors.js';
import type { JsonObject } from '../../support/objects.js';
import { exchange, isPassing, refusal, succeeded, type Answer } from '../exchange.js';
import type { Renewal } from '../renewal.js';
import { checkUrl, label, parseUrl } from '../urls.js';

const MAX_REDIRECTS = 5;

export interface Search<T> {
  found?: T;
  /** Why nothing was found, unless the documents just do not exist. */
  fault?: McpError;
}

/**
 * Tries well-known URLs in order, whatever the earlier ones answer. `accept` returns nothing for a document of
 * another kind, and throws for one that must not be used.
 */
export async function findDocument<T>(
  renewal: Renewal,
  what: string,
  urls: string[],
  accept: (document: JsonObject, url: string) => T | undefined,
): Promise<Search<T>> {
  const faults: McpError[] = [];
  for (const url of new Set(urls)) {
    try {
      const answer = await follow(renewal, what, url);
      if (isPassing(answer.status)) throw refusal(renewal, `Reading ${label(url)}`, answer);
      const found = succeeded(answer) ? accept(answer.fields, url) : undefined;
      if (found) return { found };
    } catch (error) {
      if (!(error instanceof McpError) || renewal.signal.aborted) throw error;
      faults.push(error);
    }
  }
  return { fault: faults[0] };
}

/** Follows redirects by hand, so that each step is checked. */
async function follow(renewal: Renewal, what: string, url: string, redirects = 0): Promise<Answer> {
  const { href } = checkUrl(url, what, renewal.server, renewal.trusted);
  const answer = await exchange(renewal, href, { method: 'GET', headers: {} });
  // A browser hides where a redirect leads, and applies its own rules when it follows one.
  if (answer.status === 0) return exchange(renewal, href, { method: 'GET', headers: {}, redirect: 'follow' });
  const location = answer.status >= 300 && answer.status < 400 && parseUrl(answer.headers.get('location'), href);
  return location && redirects < MAX_REDIRECTS ? follow(renewal, what, location.href, redirects + 1) : answer;
}
