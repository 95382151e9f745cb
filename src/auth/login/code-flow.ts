import { McpError } from '../../protocol/errors.js';
import { noop } from '../../support/objects.js';
import { randomToken } from '../encoding.js';
import { isUnknownClient } from '../exchange.js';
import type { InteractiveFlow, LoginRequest } from '../flow.js';
import type { OAuthOptions } from '../options.js';
import { Entry } from '../store/entry.js';
import { PendingLogins, type IssuedClient, type PendingLogin } from '../store/records.js';
import type { AuthStore } from '../store/store.js';
import { requestTokens } from '../token/token-endpoint.js';
import { isLoopback, label } from '../urls.js';
import { abandoned, callOption, unlessAborted } from '../waiting.js';
import { authorizationEndpoint, authorizationUrl, codeOf, withOfflineAccess } from './authorization.js';
import { Clients } from './clients.js';
import type { Listener } from './listener.js';
import { listen } from './loopback.js';
import { canListen, defaultRedirectUri, openBrowser } from './platform.js';

const LOGIN_TIMEOUT = 300_000;
/** How often a waiting login looks whether another process or tab has made it needless. */
const POLL_INTERVAL = 1000;

export type Redeemer = Pick<LoginRequest, 'renewal' | 'keep'>;

/** The authorization code flow with PKCE. */
export class CodeFlow implements InteractiveFlow {
  private readonly clients: Clients;
  private readonly timeout: number;
  /** Logins whose redirect goes to the application, which may by then be another page or process. */
  private readonly pending: Entry<{ logins: PendingLogin[] }>;
  /** The logins that this provider waits for, by state. Each yields the URL of its server. */
  private readonly waiting = new Map<string, (params: URLSearchParams) => Promise<string>>();
  /** UI frameworks may run the code that finishes a login twice. */
  private lastFinished: { state: string; outcome: Promise<string> } | undefined;

  constructor(
    private readonly options: OAuthOptions,
    store: AuthStore,
  ) {
    this.clients = new Clients(options, store);
    this.timeout = options.loginTimeout ?? LOGIN_TIMEOUT;
    this.pending = new Entry(store, `logins ${encodeURIComponent(options.clientId ?? '-')}`, PendingLogins);
  }

  async login(given: LoginRequest): Promise<void> {
    const request = { ...given, scopes: withOfflineAccess(given) };
    const { renewal, target, scopes } = request;
    const endpoint = authorizationEndpoint(request);
    const state = randomToken();
    let listener: Listener | undefined;
    const prepare = async (preferred?: string) => {
      const uri = this.options.redirectUri ?? defaultRedirectUri();
      if (!this.listensAt(new URL(uri))) return uri;
      const open = (at: string) => listen(at, state, async (params) => this.waiting.get(state)!(params));
      listener = await (preferred ? open(preferred).catch(() => open(uri)) : open(uri));
      return listener.redirectUri;
    };

    try {
      const login: PendingLogin = {
        ...(await this.clients.choose(request, prepare)),
        state,
        serverUrl: renewal.server.href,
        target,
        scopes,
        verifier: randomToken(),
        expiresAt: Date.now() + this.timeout,
      };
      if (!listener) await this.changePending((logins) => [...logins, login]);
      const url = await authorizationUrl(endpoint, login, this.options);

      let outcome: Promise<string> | undefined;
      const answered = new Promise<void>((resolve) => {
        const redeem = async (params: URLSearchParams) => {
          resolve();
          if (!listener) await this.takePending(state);
          return this.redeem(login, params, request);
        };
        this.waiting.set(state, (params) => (outcome ??= redeem(params)));
      });
      await renewal.awaitLogin(this.awaitPerson(url, answered, request));
      await outcome;
    } finally {
      this.waiting.delete(state);
      listener?.close();
    }
  }

  /** Takes a redirect that the application has received. `redeemerFor` serves where nobody here waits for it. */
  finish(params: URLSearchParams, redeemerFor: (serverUrl: string) => Redeemer): Promise<string> {
    const state = params.get('state') ?? '';
    const fromStore = async () => {
      const login = await this.takePending(state);
      if (login) return this.redeem(login, params, redeemerFor(login.serverUrl));
      const causes = 'It has timed out, is already finished, or was begun with another store.';
      throw new McpError('auth', `No login is waiting for this redirect. ${causes}`);
    };
    if (this.lastFinished?.state !== state) {
      this.lastFinished = { state, outcome: this.waiting.get(state)?.(params) ?? fromStore() };
    }
    return this.lastFinished.outcome;
  }

  dropClient(issuer: string, client: IssuedClient | undefined): Promise<void> {
    return this.clients.note(issuer, client, false);
  }

  private listensAt(url: URL): boolean {
    return (this.options.listen ?? canListen) && url.protocol === 'http:' && isLoopback(url);
  }

  private async awaitPerson(url: string, answered: Promise<void>, request: LoginRequest): Promise<void> {
    const { renewal, target, doneElsewhere } = request;
    if (renewal.signal.aborted) throw abandoned();
    const { openUrl } = this.options;
    const over = new AbortController();
    const context = { serverUrl: renewal.server.href, signal: over.signal };
    const subject = `the login to ${label(renewal.server)} at ${label(target.authServer.issuer)}`;
    renewal.report(`Waiting for ${subject}.`);
    let deadline: ReturnType<typeof setTimeout> | undefined;
    let poll: ReturnType<typeof setInterval> | undefined;
    const waiting = new Promise<void>((resolve, reject) => {
      const expire = () =>
        reject(new McpError('auth', `Nobody completed ${subject} within ${this.timeout} ms (see "loginTimeout").`));
      deadline = setTimeout(expire, this.timeout);
      poll = setInterval(() => void doneElsewhere().then((done) => done && resolve(), noop), POLL_INTERVAL);
      void answered.then(resolve);
      // Opening is not awaited: it may last until the redirect has been answered.
      (openUrl ? callOption('openUrl', () => openUrl(url, context)) : openBrowser(url)).catch(reject);
    });
    try {
      await unlessAborted(waiting, renewal.signal);
    } finally {
      clearTimeout(deadline);
      clearInterval(poll);
      over.abort();
    }
  }

  private async redeem(login: PendingLogin, params: URLSearchParams, { renewal, keep }: Redeemer): Promise<string> {
    const { target, client, scopes } = login;
    try {
      const grant = {
        grant_type: 'authorization_code',
        code: codeOf(params, login, renewal),
        code_verifier: login.verifier,
        redirect_uri: login.redirectUri,
      };
      const request = { target, client: client ?? this.options, grant };
      await keep({ ...(await renewal.seeThrough(() => requestTokens(renewal, request, scopes))), client });
    } catch (error) {
      if (isUnknownClient(error)) await this.dropClient(target.authServer.issuer, client);
      throw error;
    }
    await this.clients.note(target.authServer.issuer, client, true);
    renewal.report(`Logged in to ${label(renewal.server)}.`);
    return login.serverUrl;
  }

  private async takePending(state: string): Promise<PendingLogin | undefined> {
    const before = await this.changePending((logins) => logins.filter((login) => login.state !== state));
    return before.find((login) => login.state === state);
  }

  /** Drops the expired logins on the way, and returns those that were left before the change. */
  private changePending(change: (logins: PendingLogin[]) => PendingLogin[]): Promise<PendingLogin[]> {
    const { pending } = this;
    return pending.exclusively(async () => {
      const before = (await pending.read())?.logins.filter(({ expiresAt }) => expiresAt > Date.now()) ?? [];
      const logins = change(before);
      await (logins.length > 0 ? pending.write({ logins }) : pending.remove());
      return before;
    });
  }
}
