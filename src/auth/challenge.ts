/** What a `WWW-Authenticate` header asks of an OAuth client. */
export type Challenge = ReturnType<typeof parseChallenge>;

/** A scheme, or a parameter. Servers leave URLs unquoted and commas out, so this is looser than the grammar. */
const PART = /([^\s,="]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?/g;

export function parseChallenge(header = '') {
  const schemes = new Set<string>();
  const params = new Map<string, string>();
  let scheme = 'bearer';
  let demandsNonce = false;
  for (const [, word = '', quoted, bare] of header.matchAll(PART)) {
    const name = word.toLowerCase();
    const value = quoted?.replace(/\\(.)/g, '$1') ?? bare;
    if (value === undefined) {
      scheme = name;
      schemes.add(name);
    } else if (name === 'error' && value === 'use_dpop_nonce') demandsNonce = true;
    else if ((scheme === 'bearer' || scheme === 'dpop' || name === 'resource_metadata') && !params.has(name))
      params.set(name, value);
  }
  return {
    error: params.get('error'),
    scopes: splitScopes(params.get('scope')),
    resourceMetadata: params.get('resource_metadata'),
    demandsDpop: schemes.has('dpop') && !schemes.has('bearer'),
    /** The server wants the DPoP proof again, with its nonce. */
    demandsNonce,
  };
}

export function splitScopes(scope?: string): string[] {
  return scope?.match(/\S+/g) ?? [];
}

export function unite(...lists: (string[] | undefined)[]): string[] {
  return [...new Set(lists.flatMap((list) => list ?? []))];
}

export function covers(held: string[] | undefined, wanted: string[]): boolean {
  return wanted.every((scope) => held?.includes(scope));
}
