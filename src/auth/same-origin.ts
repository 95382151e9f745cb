import type { AuthContext } from '../transport/http/auth-provider.js';
import type { FetchLike } from '../transport/http/fetch.js';

/** Lets a request pass untouched if it leaves the server's origin, or carries credentials of the caller's own. */
export function guardOrigin(next: FetchLike, { serverUrl }: AuthContext, authorized: FetchLike): FetchLike {
  const { origin } = new URL(serverUrl);
  return (url, init) => {
    const applies = init.headers.authorization === undefined && (url === serverUrl || new URL(url).origin === origin);
    return (applies ? authorized : next)(url, init);
  };
}
