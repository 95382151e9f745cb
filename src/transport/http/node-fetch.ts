import crossFetch from 'cross-fetch';
import { Agent as HttpAgent, type ClientRequest, type IncomingMessage, type RequestOptions } from 'node:http';
import { Agent as HttpsAgent } from 'node:https';
import type { LookupFunction } from 'node:net';
import { setImmediate } from 'node:timers';
import { lazily } from '../../platform/load-module.js';
import { unenforceable } from '../policy.js';
import { codeBeforeConnecting, unreachable } from './failures.js';
import type { FetchInit, FetchLike, FetchResponse, HeldFetch } from './fetch.js';
import { LightAbortController } from './light-abort.js';
import { plainGet } from './plain-get.js';
import { isProxyConfigured, proxyFor, proxyRefusal, type Proxy } from './proxy.js';

/** Idle sockets go before the 5 s after which many servers drop theirs, since a request on a dying socket has no known fate. */
const AGENT_OPTIONS = { keepAlive: true, keepAliveMsecs: 15_000, timeout: 4000 };

/** The agents that all connections of this process share, by protocol or proxy. */
const agents = new Map<string, HttpAgent>();
let users = 0;

/** Bun, or a bundler's alias, puts a native `fetch` in node-fetch's place, which takes real signals only. */
const IS_NODE_FETCH = 'ponyfill' in crossFetch && !process.versions.bun;
const Controller = IS_NODE_FETCH ? LightAbortController : AbortController;

function send(url: string, init: FetchInit & { agent: Dispatcher; proxy?: false }): Promise<FetchResponse> {
  const isStream = init.method === 'GET' && init.headers.accept === 'text/event-stream';
  return isStream && !IS_NODE_FETCH ? plainGet(url, init) : (crossFetch as FetchLike)(url, init);
}

const loadGuard = lazily(() => import('./public-addresses.js'));

export function openNodeFetch(background: boolean, isPublicOnly: boolean): HeldFetch {
  const mayProxy = isProxyConfigured();
  if (isPublicOnly && !IS_NODE_FETCH)
    throw unenforceable('policy.privateAddresses', 'where a native fetch has been put in the place of node-fetch');
  users++;
  async function fetch(url: string, init: FetchInit): Promise<FetchResponse> {
    const proxy = mayProxy ? await proxyFor(url, agents, AGENT_OPTIONS) : undefined;
    await hearOfClosedSockets();
    if (isPublicOnly) return sendToPublic(proxy, url, init, background);
    if (proxy) return sendThrough(proxy, url, init, background);
    // Bun's fetch would look up a proxy by itself, also for loopback.
    return send(url, { agent: watched(directAgent(url), background), proxy: false, ...init });
  }
  return { fetch, AbortController: Controller, release };
}

function release(): void {
  if (--users === 0) agents.forEach((agent) => agent.destroy());
}

/**
 * After the event loop was blocked, a kept socket may be closed already. Two turns are sure to pass the loop's poll,
 * except in Deno, which does not look at sockets between immediates.
 */
function hearOfClosedSockets(): Promise<void> {
  if (process.versions.deno) return new Promise((resolve) => setTimeout(resolve, 1));
  return new Promise((resolve) => setImmediate(() => setImmediate(resolve)));
}

async function sendToPublic(proxy: Proxy | undefined, url: string, init: FetchInit, background: boolean) {
  if (proxy) {
    const where = `through the proxy ${proxy.label}, which looks up names by itself. See HTTPS_PROXY and NO_PROXY`;
    throw unenforceable('policy.privateAddresses', where);
  }
  const { lookup, toPublicAddress } = await loadGuard();
  const agent = watched(directAgent(url, lookup), background);
  return toPublicAddress(url, () => send(url, { ...init, agent, redirect: 'manual' }));
}

async function sendThrough(proxy: Proxy, url: string, init: FetchInit, background: boolean): Promise<FetchResponse> {
  let tunnelStatus = 200;
  const agent = watched(proxy.agent, background, (request) => {
    request.once('proxyConnect', ({ statusCode }: { statusCode: number }) => {
      tunnelStatus = statusCode;
    });
  });
  const response = await send(url, { ...init, agent }).catch((error: unknown) => {
    if (tunnelStatus !== 200) throw proxyRefusal(proxy, tunnelStatus);
    const code = codeBeforeConnecting(error);
    throw code
      ? unreachable(`the proxy ${proxy.label} cannot be reached (${code})`, 'See HTTPS_PROXY and NO_PROXY')
      : error;
  });
  // The agent hands on a refused tunnel as though the server had answered.
  const refusal = response.status === 407 ? 407 : tunnelStatus;
  if (refusal === 200) return response;
  (response.body as IncomingMessage).destroy();
  throw proxyRefusal(proxy, refusal);
}

interface Dispatcher {
  addRequest(request: ClientRequest, options: RequestOptions): void;
}

function directAgent(url: string, lookup?: LookupFunction): HttpAgent {
  const isSecure = url.startsWith('https:');
  const key = `${isSecure} ${lookup ? 'public' : 'any'}`;
  if (!agents.has(key))
    agents.set(key, new (isSecure ? HttpsAgent : HttpAgent)({ ...AGENT_OPTIONS, ...(lookup && { lookup }) }));
  return agents.get(key) as HttpAgent;
}

/** A view of `agent` that sees each request, which node-fetch does not hand out. */
function watched(agent: HttpAgent, background: boolean, onRequest?: (request: ClientRequest) => void): Dispatcher {
  const addRequest: Dispatcher['addRequest'] = (request, options) => {
    request.on('response', failIfCutShort).on('socket', forbidResending);
    if (background && request.getHeader('accept')?.toString() === 'text/event-stream') {
      request.once('socket', (socket) => socket.unref());
    }
    onRequest?.(request);
    (agent as unknown as Dispatcher).addRequest(request, options);
  };
  return Object.create(agent, { addRequest: { value: addRequest } }) as Dispatcher;
}

/** Deno sends a request again if a kept socket closes before the answer, even on an abort. A tool would run twice. */
function forbidResending(this: ClientRequest): void {
  this.reusedSocket = false;
}

/**
 * Only Node can tell whether a body was cut short. node-fetch misses it before `Content-Length` is reached, and for a
 * chunked body it counts the socket's listeners, which fails every such reply on Node 22.23.0, 24.17.0 and 26.3.1.
 * Without the header it makes no such guess.
 */
function failIfCutShort(this: ClientRequest, response: IncomingMessage): void {
  delete response.headers['transfer-encoding'];
  response.on('error', (error) => this.emit('error', error));
}
