import type { FetchResponse } from './fetch.js';

/** Some servers leave the scheme out. */
export const FOR_OAUTH = /(^|[\s,])(bearer|dpop)([\s,]|$)|^\s*\w+=/i;
const NAMES_TOKEN = /invalid_token|insufficient_scope/;

/**
 * The challenge of a response that turns a request away for its token, and `undefined` for any other. Gateways send one
 * with a 403, or with a redirect to their login page. A 401 counts without one.
 */
export function challengeOf({ status, headers }: Pick<FetchResponse, 'status' | 'headers'>): string | undefined {
  if (status < 300 || status >= 500) return undefined;
  // Amazon API Gateway renames the header.
  const header = headers.get('www-authenticate') ?? headers.get('x-amzn-remapped-www-authenticate') ?? '';
  const counts = status === 401 || (status === 403 || status < 400 ? FOR_OAUTH : NAMES_TOKEN).test(header);
  return counts ? header : undefined;
}
