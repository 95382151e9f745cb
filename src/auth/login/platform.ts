import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo, Socket } from 'node:net';
import { onAbort } from '../../support/awaitable.js';
import { messageOf } from '../../support/objects.js';
import { parseUrl } from '../urls.js';
import { authError, inTurn } from '../waiting.js';

export const canListen: boolean = true;

/** Without a port, any free one is taken. */
export function defaultRedirectUri(): string {
  return 'http://127.0.0.1/callback';
}

export { memoryStore as defaultStore } from '../store/store.js';

/** The URL is one argument of a program: no shell sees it. Some openers stay until the browser is closed. */
export function openBrowser(url: string): Promise<void> {
  const [command, ...args] = opener();
  return new Promise((resolve, reject) => {
    const fail = (reason: string) => {
      const advice = 'Set the BROWSER variable, or give oauth() an "openUrl" function that shows the URL to the user.';
      reject(authError(`The login page could not be opened with ${command} (${reason})`, { advice }));
    };
    spawn(command, [...args, url], { stdio: 'ignore', detached: true })
      .on('error', (error) => fail(messageOf(error)))
      .on('exit', (code) => (code ? fail(`exit code ${code}`) : resolve()))
      .unref();
  });
}

function opener(): [string, ...string[]] {
  if (process.env.BROWSER) return [process.env.BROWSER];
  if (process.platform === 'win32') return ['rundll32.exe', 'url.dll,FileProtocolHandler'];
  return [process.platform === 'darwin' ? 'open' : 'xdg-open'];
}

/** Takes the query of the redirect, and settles with the outcome of the login. */
type OnCallback = (params: URLSearchParams) => Promise<unknown>;

/** By state. */
type Logins = Map<string, OnCallback>;

/** By host and port. Logins to several servers may run at once on one registered port, so they share it. */
const listeners = new Map<string, { port: number; logins: Logins; close(): void }>();

/** Takes the redirect that carries `state` until `signal` aborts. Returns the URI, with a free port if it had none. */
export function listen(redirectUri: string, state: string, onCallback: OnCallback, signal: AbortSignal) {
  const url = new URL(redirectUri);
  const host = /^[\d[]/.test(url.hostname) ? url.hostname.replace(/[[\]]/g, '') : '127.0.0.1';
  const wanted = Number(url.port);
  return inTurn(listeners, host, async () => {
    const listener = listeners.get(`${host} ${wanted}`) ?? (await open(host, wanted));
    const { port, logins } = listener;
    listeners.set(`${host} ${port}`, listener);
    logins.set(state, onCallback);
    onAbort(signal, () => {
      logins.delete(state);
      if (logins.size > 0) return;
      listeners.delete(`${host} ${port}`);
      listener.close();
    });
    url.port = String(port);
    return wanted ? redirectUri : url.href;
  }).catch((cause: unknown) => {
    const advice = 'Free the port, or set "listen: false" if your own server has it and calls finishLogin().';
    throw authError(`The login cannot listen on ${redirectUri}: ${messageOf(cause)}`, { advice, cause });
  });
}

async function open(host: string, port: number) {
  const logins: Logins = new Map();
  // Browsers open spare connections. One that outlived the listener would keep the process alive, and take the redirect
  // from whoever has the port next. The others end with their answer.
  const spares = new Set<Socket>();
  const server = createServer((request, response) => {
    spares.delete(request.socket);
    answer(logins, request, response);
  }).on('connection', (socket) => spares.add(socket.on('close', () => spares.delete(socket))));
  await once(server.listen({ host, port, exclusive: true }), 'listening');
  const close = () => {
    server.close();
    spares.forEach((socket) => socket.destroy());
  };
  return { port: (server.address() as AddressInfo).port, logins, close };
}

/** The texts are fixed: nothing from the request or the authorization server gets into the page. */
function answer(logins: Logins, { method, url }: IncomingMessage, response: ServerResponse): unknown {
  const headers = { 'content-type': 'text/plain; charset=utf-8', 'cache-control': 'no-store', connection: 'close' };
  const reply = (status: number, text: string) => response.writeHead(status, headers).end(text);
  const params = parseUrl(url, 'http://localhost')?.searchParams;
  const onCallback = method === 'GET' && logins.get(params?.get('state') ?? '');
  if (!params || !onCallback) return reply(400, 'No login is waiting for this request.');
  return onCallback(params).then(
    () => reply(200, 'You are logged in. You can close this tab.'),
    () => reply(400, 'The login failed. The application can tell you why.'),
  );
}
