/** What to add to a network failure that comes without a reason. Only a browser withholds one. */
export const OPAQUE_FAILURE_ADVICE: string = '';
export const NO_SESSION_ADVICE: string = '';
export const CLIENT_CERTIFICATE_ADVICE: string = ' (mutual TLS). Give the option fetch a function that presents one';
