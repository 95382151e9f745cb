import type { Agent, AgentOptions } from 'node:http';
import { lazily } from '../../platform/load-module.js';
import { McpError, refusal } from '../../protocol/errors.js';
import { isLoopback } from './address.js';
import { isBusy } from './failures.js';

const loadRules = lazily(() => import('proxy-from-env'));
const loadTunnel = lazily(async () => (await import('https-proxy-agent')).HttpsProxyAgent);
const loadRelay = lazily(async () => (await import('http-proxy-agent')).HttpProxyAgent);

export interface Proxy {
  agent: Agent;
  /** Its host and port, without credentials. */
  label: string;
}

export function isProxyConfigured(): boolean {
  return ['https_proxy', 'http_proxy', 'all_proxy'].some(
    (name) => process.env[name] || process.env[name.toUpperCase()],
  );
}

/** The proxy that the environment names for `url`, if it names one. */
export async function proxyFor(
  url: string,
  agents: Map<string, Agent>,
  options: AgentOptions,
): Promise<Proxy | undefined> {
  const secure = url.startsWith('https:');
  // A proxy cannot reach this machine's loopback, and would see the credentials in clear.
  if (!secure && isLoopback(new URL(url))) return undefined;
  const address = withUsualScheme((await loadRules()).getProxyForUrl(url));
  if (!address) return undefined;
  if (!/^https?:/i.test(address) || !URL.canParse(address)) {
    const fault =
      'the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY is no http or https URL, and SOCKS is not supported';
    throw refusal('bad-option', fault, 'Name an HTTP proxy, or list the host in NO_PROXY');
  }
  const ProxyAgent = await (secure ? loadTunnel() : loadRelay());
  const key = `${secure} ${address}`;
  if (!agents.has(key)) agents.set(key, new ProxyAgent(address, options));
  return { agent: agents.get(key) as Agent, label: new URL(address).host };
}

/** The error has no `status`, since that field tells of the server. */
export function proxyRefusal({ label }: Proxy, status: number): McpError {
  const advice = status === 407 ? 'Put its user and password in the URL of the proxy' : 'See HTTPS_PROXY and NO_PROXY';
  return new McpError('transport', `the proxy ${label} refused to pass the request on (HTTP ${status})`, {
    advice,
    delivery: 'not-sent',
    transient: isBusy(status) || status >= 500,
  });
}

/** To curl, git and pip, a proxy without a scheme speaks plain HTTP. proxy-from-env gives it the scheme of the server. */
function withUsualScheme(address: string): string {
  const bare = address.replace(/^https:\/\//, '');
  const wasGivenBare = Object.entries(process.env).some(([name, value]) => /_proxy$/i.test(name) && value === bare);
  return bare !== address && wasGivenBare ? `http://${bare}` : address;
}
