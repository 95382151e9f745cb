import { Agent as HttpAgent, type ClientRequest, type IncomingMessage, type RequestOptions } from 'node:http';
import { Agent as HttpsAgent } from 'node:https';
import crossFetch from 'cross-fetch';
import { extended } from '../../support/objects.js';
import type { FetchLike, HeldFetch } from './fetch.js';
import { LightAbortController } from './light-abort.js';
import { isProxyConfigured, proxyAgentFor } from './proxy.js';

/** Idle sockets go before the 5 s after which many servers drop theirs, since a request on a dying socket has no known fate. */
const AGENT_OPTIONS = { keepAlive: true, keepAliveMsecs: 15_000, timeout: 4000 };

/** The agents that all connections of this process share, by protocol or proxy. */
const agents = new Map<string, HttpAgent>();
let users = 0;

const send = crossFetch as unknown as (url: string, init: object) => ReturnType<FetchLike>;

/** Bun, or a bundler's alias, puts a native `fetch` in node-fetch's place, which takes real signals only. */
const Controller = 'ponyfill' in crossFetch && !process.versions.bun ? LightAbortController : AbortController;

/** One for each way to send, shared by all connections. */
const fetches = new Map<string, HeldFetch>();

export function openNodeFetch(background: boolean): HeldFetch {
  const mayProxy = isProxyConfigured();
  const key = `${background} ${mayProxy}`;
  if (!fetches.has(key))
    fetches.set(key, { fetch: fetchThrough(background, mayProxy), AbortController: Controller, release });
  users++;
  return fetches.get(key) as HeldFetch;
}

function release(): void {
  if (--users === 0) agents.forEach((agent) => agent.destroy());
}

function fetchThrough(background: boolean, mayProxy: boolean): FetchLike {
  const direct = { http: guarded(directAgent('http:'), background), https: guarded(directAgent('https:'), background) };
  return (url, init) => {
    const agent = url.startsWith('https:') ? direct.https : direct.http;
    if (!mayProxy) return send(url, extended(init, { agent }));
    return proxyAgentFor(url, agents, AGENT_OPTIONS).then((proxy) =>
      send(url, extended(init, { agent: proxy ? guarded(proxy, background) : agent })),
    );
  };
}

function directAgent(protocol: 'http:' | 'https:'): HttpAgent {
  if (!agents.has(protocol)) agents.set(protocol, new (protocol === 'http:' ? HttpAgent : HttpsAgent)(AGENT_OPTIONS));
  return agents.get(protocol) as HttpAgent;
}

interface Dispatcher {
  addRequest(request: ClientRequest, options: RequestOptions): void;
}

const guards = [new WeakMap<HttpAgent, Dispatcher>(), new WeakMap<HttpAgent, Dispatcher>()] as const;

/** A view of `agent` that sees each request, which node-fetch does not hand out. */
function guarded(agent: HttpAgent, background: boolean): Dispatcher {
  const known = guards[background ? 1 : 0];
  const isDirect = agent === agents.get('http:') || agent === agents.get('https:');
  const addRequest: Dispatcher['addRequest'] = (request, options) => {
    request.on('response', failIfCutShort);
    if (background && request.getHeader('accept')?.toString() === 'text/event-stream') {
      request.once('socket', (socket) => socket.unref());
    }
    // Node's agents copy the options several times, and need no more than these.
    (agent as unknown as Dispatcher).addRequest(
      request,
      isDirect ? { host: options.host, port: options.port } : options,
    );
  };
  if (!known.has(agent)) known.set(agent, Object.create(agent, { addRequest: { value: addRequest } }) as Dispatcher);
  return known.get(agent) as Dispatcher;
}

/** node-fetch never ends a body whose socket closed before `Content-Length` was reached. */
function failIfCutShort(this: ClientRequest, response: IncomingMessage): void {
  response.on('error', (error) => this.emit('error', error));
}
