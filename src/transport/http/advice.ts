import type { FetchResponse } from './fetch.js';

/** What to add to a network failure that comes without a reason. Only a browser withholds one. */
export const OPAQUE_FAILURE_ADVICE: string = '';
export const NO_SESSION_ADVICE: string = '';

/** An alert comes from the server, so the certificate that it speaks of is the client's. */
const WANTS_CERTIFICATE = /alert[ _](\w+[ _])?(certificate|unknown[ _]ca)/i;
/** Before TLS 1.3 a missing certificate has no alert of its own. */
const MAY_WANT_CERTIFICATE = /alert[ _]handshake[ _]failure/i;
const UNTRUSTED = /CERT|UNABLE_TO_(GET|VERIFY)|WRONG_VERSION_NUMBER|wrong version number/;

/** The message for a network failure, if its reason is one of TLS. */
export function explainTls(reason: string): string | undefined {
  const demand = (verb: string) =>
    `TLS failed, and the server ${verb} a client certificate that it trusts (mutual TLS). ` +
    `Give the option fetch a function that presents one: ${reason}`;
  if (WANTS_CERTIFICATE.test(reason)) return demand('demands');
  if (MAY_WANT_CERTIFICATE.test(reason)) return demand('may demand');
  if (!UNTRUSTED.test(reason)) return undefined;
  return `TLS failed: ${reason}. For a private certificate authority, set NODE_EXTRA_CA_CERTS`;
}

/** What to add when this response says that the session is lost. */
export function cookieAdvice({ headers }: FetchResponse): string {
  return headers.get('set-cookie') ? '. The server sets a cookie, which the session may need' : '';
}
