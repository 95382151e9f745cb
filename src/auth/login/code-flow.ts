import { configError, McpError } from '../../protocol/errors.js';
import { noop } from '../../support/objects.js';
import { isLoopback } from '../../transport/http/address.js';
import { limitsUrls } from '../../transport/policy.js';
import { randomToken } from '../encoding.js';
import { isUnknownClient } from '../exchange.js';
import type { GrantRequest, InteractiveFlow, LoginRequest } from '../flow.js';
import type { OAuthOptions } from '../options.js';
import { holderOf, type IssuedClient, type PendingLogin } from '../store/records.js';
import type { AuthStore } from '../store/store.js';
import { requestTokens } from '../token/token-endpoint.js';
import { label } from '../urls.js';
import { abandoned, callOption, unlessAborted } from '../waiting.js';
import { authorizationEndpoint, authorizationUrl, codeOf, withOfflineAccess } from './authorization.js';
import { Clients, type Choice } from './clients.js';
import { isKnown } from './is-known.js';
import type { Listener } from './listener.js';
import { listen } from './loopback.js';
import { PendingLogins } from './pending-logins.js';
import { canListen, defaultRedirectUri, openBrowser } from './platform.js';

const LOGIN_TIMEOUT = 300_000;
/** How often a waiting login looks whether another process or tab has made it needless. */
const POLL_INTERVAL = 1000;

export type Redeemer = Pick<LoginRequest, 'renewal' | 'keep'>;

/** The authorization code flow with PKCE. */
export class CodeFlow implements InteractiveFlow {
  readonly beginsByItself: boolean;
  private readonly clients: Clients;
  private readonly timeout: number;
  private readonly pending: PendingLogins;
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
    this.pending = new PendingLogins(store, holderOf(options));
    this.beginsByItself = options.interactive !== false;
  }

  /** Takes the person to the login page, and waits for the outcome. */
  async login(request: LoginRequest): Promise<void> {
    const state = randomToken();
    let listener: Listener | undefined;
    const prepare = async (preferred?: string) => {
      const uri = this.options.redirectUri ?? defaultRedirectUri();
      if (!this.listensAt(new URL(uri))) return this.checkedForApplication(uri, request);
      const open = (at: string) => listen(at, state, async (params) => this.waiting.get(state)!(params));
      listener = await (preferred ? open(preferred).catch(() => open(uri)) : open(uri));
      return listener.redirectUri;
    };

    try {
      const { login, url } = await this.plan(request, state, prepare);
      if (!listener) await this.pending.add(login);
      let outcome: Promise<string> | undefined;
      const answered = new Promise<void>((resolve) => {
        const redeem = async (params: URLSearchParams) => {
          resolve();
          if (!listener) await this.pending.take(state);
          return this.redeem(login, params, request);
        };
        this.waiting.set(state, (params) => (outcome ??= redeem(params)));
      });
      await request.renewal.awaitLogin(this.awaitPerson(url, answered, request));
      await outcome;
    } finally {
      this.waiting.delete(state);
      listener?.close();
    }
  }

  /** Returns the URL of the login page, for the application to send the person to. Nothing here waits for the outcome. */
  async begin(request: GrantRequest): Promise<string> {
    const redirectUri = this.options.redirectUri ?? defaultRedirectUri();
    const { login, url } = await this.plan(request, randomToken(), async () => redirectUri);
    await this.pending.add(login);
    return url;
  }

  /** Takes a redirect that the application has received. `redeemerFor` serves where nobody here waits for it. */
  finish(params: URLSearchParams, redeemerFor: (serverUrl: string) => Redeemer): Promise<string> {
    const state = params.get('state') ?? '';
    const fromStore = async () => {
      const login = await this.pending.take(state);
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

  private async plan(request: GrantRequest, state: string, prepare: (preferred?: string) => Promise<string>) {
    const { renewal, target } = request;
    const endpoint = authorizationEndpoint(request);
    const scopes = withOfflineAccess(request);
    const expiresAt = Date.now() + this.timeout;
    const common = { serverUrl: renewal.server.href, target, scopes, expiresAt };
    const pageFor = async ({ client, redirectUri }: Choice, state: string) => {
      const login: PendingLogin = { ...common, client, redirectUri, state, verifier: randomToken() };
      return { login, url: await authorizationUrl(endpoint, login, this.options) };
    };
    const choice = await this.clients.choose({
      ...request,
      scopes,
      expiresAt,
      prepare,
      isKnown: async (stored) => isKnown(request, stored, (await pageFor(stored, randomToken())).url),
    });
    return pageFor(choice, state);
  }

  /** `finishLogin` may run where there is no client, and so none of its policy. */
  private checkedForApplication(redirectUri: string, { hasPolicy }: LoginRequest): string {
    if (!hasPolicy || limitsUrls(this.options.policy)) return redirectUri;
    throw configError("The client's policy would not cover finishLogin(). Give oauth() the same policy.");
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
        reject(
          new McpError('auth', `Nobody completed ${subject} within ${this.timeout} ms`, {
            reason: 'login-required',
            advice: 'To wait longer, raise "loginTimeout"',
          }),
        );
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
    // Whatever the answer says, a provider that redirects knows the client.
    await this.clients.note(target.authServer.issuer, client, true);
    try {
      const grant = {
        grant_type: 'authorization_code',
        code: codeOf(params, login, renewal),
        code_verifier: login.verifier,
        redirect_uri: login.redirectUri,
      };
      const request = {
        target,
        client: client ?? this.options,
        grant,
        scopes: scopes.length > 0 ? { asked: scopes } : {},
      };
      await keep({ ...(await renewal.seeThrough(() => requestTokens(renewal, request, scopes))), client });
    } catch (error) {
      if (isUnknownClient(error)) await this.dropClient(target.authServer.issuer, client);
      throw error;
    }
    renewal.report(`Logged in to ${label(renewal.server)}.`);
    return login.serverUrl;
  }
}
