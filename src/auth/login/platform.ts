import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { McpError } from '../../protocol/errors.js';
import { messageOf } from '../../support/objects.js';
import { memoryStore, type AuthStore } from '../store/store.js';
import { parseUrl } from '../urls.js';

export const canListen: boolean = true;

/** Without a port, any free one is taken. */
export function defaultRedirectUri(): string {
  return 'http://127.0.0.1/callback';
}

export function defaultStore(): AuthStore {
  return memoryStore();
}

/** The URL is one argument of a program: no shell sees it. Some openers stay until the browser is closed. */
export function openBrowser(url: string): Promise<void> {
  const [command, ...args] = opener();
  return new Promise((resolve, reject) => {
    const fail = (reason: string) => {
      const advice = 'Set the BROWSER variable, or give oauth() an "openUrl" function that shows the URL to the user.';
      reject(new McpError('auth', `The login page could not be opened with ${command} (${reason})`, { advice }));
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

/** Logins to several servers may run at once on one registered port, so they share it and are told apart by state. */
const ports = new Map<string, CallbackPort>();

/** Takes the redirect that carries `state`. Where `redirectUri` has no port, a free one is used. */
export async function listen(redirectUri: string, state: string, onCallback: OnCallback) {
  const url = new URL(redirectUri);
  const host = /^[\d[]/.test(url.hostname) ? url.hostname.replace(/[[\]]/g, '') : '127.0.0.1';
  const wanted = Number(url.port);
  const shared = ports.get(`${host} ${wanted}`) ?? new CallbackPort(host, wanted);
  shared.logins.set(state, onCallback);
  try {
    url.port = String(await shared.listening);
  } catch (cause) {
    shared.leave(state);
    const advice = 'Free the port, or set "listen: false" if your own server has it and calls finishLogin().';
    throw new McpError('auth', `The login cannot listen on ${redirectUri}: ${messageOf(cause)}`, { advice, cause });
  }
  return { redirectUri: wanted ? redirectUri : url.href, close: () => shared.leave(state) };
}

class CallbackPort {
  readonly logins = new Map<string, OnCallback>();
  readonly listening: Promise<number>;
  private readonly server = createServer((request, response) => void this.answer(request, response));
  private key = '';
  private answering = 0;

  constructor(host: string, port: number) {
    const share = (taken: number) => {
      this.key = `${host} ${taken}`;
      ports.set(this.key, this);
    };
    if (port) share(port);
    this.listening = once(this.server.listen({ host, port, exclusive: true }), 'listening').then(() => {
      const taken = (this.server.address() as AddressInfo).port;
      share(taken);
      return taken;
    });
  }

  leave(state: string): void {
    if (!this.logins.delete(state) || this.logins.size > 0) return;
    ports.delete(this.key);
    this.server.close();
    this.hangUp();
  }

  /** Browsers open spare connections, which would keep the process alive. */
  private hangUp(): void {
    if (this.logins.size === 0 && this.answering === 0) this.server.closeAllConnections();
  }

  private async answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    this.answering++;
    response.on('close', () => {
      this.answering--;
      this.hangUp();
    });
    const params = parseUrl(request.url, 'http://localhost')?.searchParams;
    const onCallback = request.method === 'GET' && this.logins.get(params?.get('state') ?? '');
    // The texts are fixed: nothing from the request or the authorization server gets into the page.
    if (!params || !onCallback) return reply(response, 400, 'No login is waiting for this request.');
    await onCallback(params).then(
      () => reply(response, 200, 'You are logged in. You can close this tab.'),
      () => reply(response, 400, 'The login failed. The application can tell you why.'),
    );
  }
}

function reply(response: ServerResponse, status: number, text: string): void {
  const headers = { 'content-type': 'text/plain; charset=utf-8', 'cache-control': 'no-store', connection: 'close' };
  response.writeHead(status, headers).end(text);
}
