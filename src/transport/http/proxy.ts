import type { Agent, AgentOptions } from 'node:http';

const LOOPBACK_HTTP = /^http:\/\/(localhost|127(\.\d+){3}|\[::1\])(:\d+)?\//;

export function isProxyConfigured(): boolean {
  return ['https_proxy', 'http_proxy', 'all_proxy'].some(
    (name) => process.env[name] || process.env[name.toUpperCase()],
  );
}

/** The agent for the proxy that the environment names for `url`, if it names one. */
export async function proxyAgentFor(
  url: string,
  agents: Map<string, Agent>,
  options: AgentOptions,
): Promise<Agent | undefined> {
  // A proxy cannot reach this machine's loopback, and would see the credentials in clear.
  if (LOOPBACK_HTTP.test(url)) return undefined;
  const proxy = (await import('proxy-from-env')).getProxyForUrl(url);
  if (!/^https?:/.test(proxy)) return undefined;
  const secure = url.startsWith('https:');
  const ProxyAgent = secure
    ? (await import('https-proxy-agent')).HttpsProxyAgent
    : (await import('http-proxy-agent')).HttpProxyAgent;
  const key = `${secure} ${proxy}`;
  if (!agents.has(key)) agents.set(key, new ProxyAgent(proxy, options));
  return agents.get(key);
}
