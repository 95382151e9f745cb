import type { FetchResponse } from './fetch.js';

/** For a network failure that comes without a reason. Only a browser withholds one. */
export const OPAQUE_FAILURE_ADVICE: string | undefined = undefined;
export const NO_SESSION_ADVICE: string | undefined = undefined;

/** An alert comes from the server, so the certificate that it speaks of is the client's. Before TLS 1.3 it is vaguer. */
const WANTS_CERTIFICATE = /alert[ _]((\w+[ _])?(certificate|unknown[ _]ca)|handshake[ _]failure)/i;
const UNTRUSTED = /CERT|UNABLE_TO_(GET|VERIFY)|WRONG_VERSION_NUMBER|wrong version number/;

/** For a network failure whose reason is one of TLS. */
export function adviceOnTls(reason: string): string | undefined {
  if (WANTS_CERTIFICATE.test(reason))
    return 'If the server demands a client certificate (mutual TLS), give the option fetch a function that presents one';
  return UNTRUSTED.test(reason) ? 'For a private certificate authority, set NODE_EXTRA_CA_CERTS' : undefined;
}

/** For a response which says that the session is lost. */
export function cookieAdvice({ headers }: FetchResponse): string | undefined {
  return headers.get('set-cookie') ? 'The server sets a cookie, which the session may need' : undefined;
}
