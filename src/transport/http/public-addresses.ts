// `policy.privateAddresses: false`. The check is part of making a socket, so DNS cannot answer otherwise the next time.
import dns from 'node:dns';
import type { LookupAddress } from 'node:dns';
import { isIP, type LookupFunction } from 'node:net';
import ipaddr from 'ipaddr.js';
import { refusal } from '../../protocol/errors.js';
import { fieldsOf } from '../../support/objects.js';

/** node-fetch keeps no more of an error than its message and this. */
const REFUSED = 'RX_MCP_PRIVATE_ADDRESS';
const GLOBAL_V6 = ipaddr.parseCIDR('2000::/3');

/** For the agents whose sockets are kept apart from those of clients without the rule. */
export const lookup: LookupFunction = (hostname, options, callback) => {
  dns.lookup(hostname, options, (error, found: string | LookupAddress[], family) => {
    const addresses = error ? [] : [found].flat().map((each) => (typeof each === 'string' ? each : each.address));
    const refusal = addresses.every(isPublic) ? null : Object.assign(new Error('a private address'), { code: REFUSED });
    callback(error ?? refusal, found, family);
  });
};

/** Runs `send`, which must connect through `lookup`. Node looks up names only, so an address is checked here. */
export async function toPublicAddress<Response>(url: string, send: () => Promise<Response>): Promise<Response> {
  const { hostname } = new URL(url);
  const literal = hostname.replace(/^\[|\]$/g, '');
  const forbidden = () =>
    refusal('denied', `policy.privateAddresses does not allow ${hostname}, whose address is not public`);
  if (isIP(literal) && !isPublic(literal)) throw forbidden();
  return send().catch((error: unknown) => {
    throw fieldsOf(error).code === REFUSED ? forbidden() : error;
  });
}

function isPublic(text: string): boolean {
  if (!ipaddr.isValid(text)) return false;
  const address = ipaddr.process(text);
  // A network without IPv4 reaches every IPv4 host through such an address.
  if (address.range() === 'rfc6052') return isPublic(address.toByteArray().slice(-4).join('.'));
  return address.range() === 'unicast' && (address.kind() === 'ipv4' || address.match(GLOBAL_V6));
}
