import {
  Agent as HttpAgent,
  get as getOverHttp,
  type ClientRequest,
  type IncomingMessage,
  type RequestOptions,
} from 'node:http';
import { Agent as HttpsAgent, get as getOverHttps } from 'node:https';
import { text as readAsText } from 'node:stream/consumers';
import crossFetch from 'cross-fetch';
import { lazily } from '../../platform/load-module.js';
import { configError, McpError } from '../../protocol/errors.js';
import { remembered } from '../../support/objects.js';
import { codeBeforeConnecting, isBusy, unreachable } from './failures.js';
import type { FetchInit, FetchLike, FetchResponse, Network } from './fetch.js';
import { proxyFor, proxyVariable } from './proxy-variables.js';

/** Idle sockets go before the 5 s after which many servers drop theirs, since a request on a dying socket has no known fate. */
const AGENT_OPTIONS = { keepAlive: true, keepAliveMsecs: 15_000, timeout: 4000 };

/** The agents that all connections of this process share. An idle socket does not keep the process alive. */
const directAgents = new Map<string, { http: Dispatcher; https: Dispatcher }>();
const proxyAgents = new Map<string, HttpAgent>();

/** Bun, or a bundler's alias, puts a native `fetch` in node-fetch's place, which takes real signals only. */
const IS_NODE_FETCH = 'ponyfill' in crossFetch && !process.versions.bun;
const IS_DENO = Boolean(process.versions.deno);

function send(url: string, init: FetchInit & { agent: Dispatcher; proxy?: false }): Promise<FetchResponse> {
  const isStream = init.method === 'GET' && init.headers.accept === 'text/event-stream';
  return isStream && !IS_NODE_FETCH ? plainGet(url, init) : (crossFetch as FetchLike)(url, init);
}

const loadGuard = lazily(() => import('./public-addresses.js'));
const loadTunnel = lazily(async () => (await import('https-proxy-agent')).HttpsProxyAgent);
const loadRelay = lazily(async () => (await import('http-proxy-agent')).HttpProxyAgent);

export async function openNodeFetch(background: boolean, isPublicOnly: boolean): Promise<Network> {
  const mayProxy = ['https', 'http', 'all'].some(proxyVariable);
  if (isPublicOnly && !IS_NODE_FETCH)
    throw unenforceable('where a native fetch has been put in the place of node-fetch');
  const guard = isPublicOnly ? await loadGuard() : undefined;
  const agents = remembered(directAgents, `${isPublicOnly} ${background}`, () => {
    const options = { ...AGENT_OPTIONS, ...(guard && { lookup: guard.lookup }) };
    return { http: watched(new HttpAgent(options), background), https: watched(new HttpsAgent(options), background) };
  });

  function dispatch(url: string, init: FetchInit): Promise<FetchResponse> {
    const proxy = mayProxy && proxyFor(new URL(url));
    if (proxy && guard)
      throw unenforceable(`through the proxy ${proxy.host}, which looks up names by itself. ${SEE_VARIABLES}`);
    if (proxy) return sendThrough(proxy, url, init, background);
    const agent = url.startsWith('https:') ? agents.https : agents.http;
    // Bun's fetch would look up a proxy by itself, also for loopback.
    const direct = { agent, proxy: false as const, ...init };
    return guard ? guard.toPublicAddress(url, () => send(url, { ...direct, redirect: 'manual' })) : send(url, direct);
  }
  return {
    fetch: (url, init) => new Promise<void>(hearOfClosedSockets).then(() => dispatch(url, init)),
    AbortController: IS_NODE_FETCH ? LightAbortController : undefined,
  };
}

function unenforceable(where: string): McpError {
  return configError(`policy.privateAddresses cannot be enforced ${where}`);
}

/**
 * After the event loop was blocked, a kept socket may be closed already. Two turns are sure to pass the loop's poll,
 * except in Deno, which does not look at sockets between immediates.
 */
function hearOfClosedSockets(done: () => void): void {
  if (IS_DENO) setTimeout(done, 1);
  else setImmediate(() => setImmediate(done));
}

const SEE_VARIABLES = 'See HTTPS_PROXY and NO_PROXY';

async function sendThrough(proxy: URL, url: string, init: FetchInit, background: boolean): Promise<FetchResponse> {
  const ProxyAgent = await (url.startsWith('https:') ? loadTunnel() : loadRelay());
  const shared = remembered(proxyAgents, `${ProxyAgent.name} ${proxy}`, () => new ProxyAgent(proxy, AGENT_OPTIONS));
  // The agent hands on a refused tunnel as though the server had answered.
  let tunnelStatus = 200;
  const agent = watched(shared, background, (request) =>
    request.once('proxyConnect', ({ statusCode }: { statusCode: number }) => (tunnelStatus = statusCode)),
  );
  const response = await send(url, { ...init, agent }).catch((error: unknown) => {
    if (tunnelStatus !== 200) return undefined;
    const code = codeBeforeConnecting(error);
    throw code ? unreachable(`the proxy ${proxy.host} cannot be reached (${code})`, SEE_VARIABLES) : error;
  });
  const status = response?.status === 407 ? 407 : tunnelStatus;
  if (response && status === 200) return response;
  (response?.body as IncomingMessage | undefined)?.destroy();
  // The error has no `status`, since that field tells of the server.
  throw new McpError('transport', `the proxy ${proxy.host} refused to pass the request on (HTTP ${status})`, {
    advice: status === 407 ? 'Put its user and password in the URL of the proxy' : SEE_VARIABLES,
    delivery: 'not-sent',
    transient: isBusy(status) || status >= 500,
  });
}

interface Dispatcher {
  addRequest(request: ClientRequest, options: RequestOptions): void;
}

/** A view of `agent` that sees each request, which node-fetch does not hand out. */
function watched(agent: HttpAgent, background: boolean, onRequest?: (request: ClientRequest) => void): Dispatcher {
  const addRequest: Dispatcher['addRequest'] = (request, options) => {
    request.on('response', failIfCutShort);
    if (IS_DENO) request.on('socket', forbidResending);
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

/** A GET through `agent`, for a stream that must not keep the process alive. A native `fetch` hides its socket. */
function plainGet(url: string, { headers, signal, agent }: FetchInit & { agent: unknown }): Promise<FetchResponse> {
  return new Promise((resolve, reject) => {
    const get = url.startsWith('https:') ? getOverHttps : getOverHttp;
    get(url, { headers, signal, agent } as RequestOptions, (body) =>
      resolve({
        status: body.statusCode as number,
        url,
        headers: { get: (name) => body.headersDistinct[name.toLowerCase()]?.join(', ') ?? null },
        body,
        text: () => readAsText(body),
      }),
    ).on('error', reject);
  });
}

/** What node-fetch and this package use of a controller and its signal. Node's own add 13% to the time of a request. */
class LightAbortController implements AbortController {
  readonly signal = this as unknown as AbortSignal;
  aborted = false;
  private readonly listeners = new Set<() => void>();

  addEventListener(_type: 'abort', listener: () => void): void {
    this.listeners.add(listener);
  }

  removeEventListener(_type: 'abort', listener: () => void): void {
    this.listeners.delete(listener);
  }

  abort(): void {
    this.aborted = true;
    for (const listener of [...this.listeners]) listener();
  }
}

// node-fetch knows a signal, a polyfill's too, by the name of its class.
Object.defineProperty(LightAbortController, 'name', { value: 'AbortSignal' });
