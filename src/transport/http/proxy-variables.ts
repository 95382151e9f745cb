import { BlockList } from 'node:net';
import { refusal } from '../../protocol/errors.js';
import { attempt } from '../../support/objects.js';
import { isLoopback } from './address.js';

export function proxyVariable(prefix: string): string {
  return process.env[`${prefix}_proxy`] || process.env[`${prefix.toUpperCase()}_PROXY`] || '';
}

/** The proxy that the environment names for `url`, as curl reads it. */
export function proxyFor(url: URL): URL | undefined {
  const scheme = url.protocol.slice(0, -1);
  const given = proxyVariable(scheme) || proxyVariable('all');
  const exceptions = proxyVariable('no')
    .toLowerCase()
    .match(/[^\s,]+/g);
  // A proxy cannot reach this machine's loopback, and would see the credentials in clear.
  if (!given || (scheme === 'http' && isLoopback(url)) || exceptions?.some((each) => covers(each, url)))
    return undefined;
  const address = given.includes('://') ? given : `http://${given}`;
  if (/^https?:/i.test(address) && URL.canParse(address)) return new URL(address);
  const fault = 'the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY is no http or https URL, and SOCKS is not supported';
  throw refusal('bad-option', fault, 'Name an HTTP proxy, or list the host in NO_PROXY');
}

/** An entry of NO_PROXY is `*`, a domain with all hosts within it and perhaps a port, an address, or a subnet. */
function covers(entry: string, { hostname, port, protocol }: URL): boolean {
  const host = hostname.replace(/^\[|[\].]$/g, '');
  const [network = '', bits] = entry
    .replace(/[[\]]/g, '')
    .replace(/^\*?\./, '')
    .split('/');
  if (!bits) {
    const names = [`.${host}`, `.${host}:${port || (protocol === 'https:' ? 443 : 80)}`];
    return entry === '*' || names.some((name) => name.endsWith(`.${network}`));
  }
  const family = host.includes(':') ? 'ipv6' : 'ipv4';
  const subnet = new BlockList();
  attempt(() => subnet.addSubnet(network, Number(bits), family));
  return subnet.check(host, family);
}
