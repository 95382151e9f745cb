import { concatMap, filter, from, ignoreElements, map, merge, repeat } from 'rxjs';
import { timer } from '../../platform/timers.js';
import { configError } from '../../protocol/errors.js';
import { excerpt, noop, raise } from '../../support/objects.js';
import { isLoopback } from '../../transport/http/address.js';
import { limitsUrls } from '../../transport/policy.js';
import { unite } from '../challenge.js';
import { encodeForm, randomToken, sha256 } from '../encoding.js';
import type { OAuthOptions } from '../options.js';
import { authError, isUnknownClient, oauthError, type Renewal } from '../renewal.js';
import { holderOf, StoredLogins, type IssuedClient, type PendingLogin } from '../store/records.js';
import { Entry, type AuthStore } from '../store/store.js';
import type { InteractiveFlow, LoginRequest } from '../token-keeper.js';
import { requestTokens, withAdvice, type GrantRequest } from '../token/token-endpoint.js';
import { label } from '../urls.js';
import { abandoned, callOption, firstUnlessAborted } from '../waiting.js';
import { Clients, type Choice } from './clients.js';
import { canListen, defaultRedirectUri, listen, openBrowser } from './platform.js';

const LOGIN_TIMEOUT = 300_000;
/** How often a waiting login looks whether another process or tab has made it needless. */
const POLL_INTERVAL = 1000;

type Redeemer = Pick<LoginRequest, 'renewal' | 'keep'>;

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
    let listener: Awaited<ReturnType<typeof listen>> | undefined;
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
      throw authError(`No login is waiting for this redirect. ${causes}`);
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
    const scopes = this.options.scopes ? request.scopes : withOfflineAccess(request);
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
      pageFor: async (stored) => (await pageFor(stored, randomToken())).url,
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
    const subject = `the login to ${renewal.label} at ${label(target.authServer.issuer)}`;
    renewal.report(`Waiting for ${subject}.`);
    const expired = { reason: 'login-required', advice: 'To wait longer, raise "loginTimeout"' } as const;
    const expiry$ = timer(this.timeout).pipe(
      map(() => raise(authError(`Nobody completed ${subject} within ${this.timeout} ms`, expired))),
    );
    const elsewhere$ = timer(POLL_INTERVAL).pipe(
      concatMap(() => doneElsewhere().catch(noop)),
      repeat(),
      filter(Boolean),
    );
    // Opening is not awaited: it may last until the redirect has been answered.
    const opening = openUrl ? callOption('openUrl', () => openUrl(url, context)) : openBrowser(url);
    const outcome$ = merge(answered, elsewhere$, expiry$, from(opening).pipe(ignoreElements()));
    await firstUnlessAborted(outcome$, renewal.signal).finally(() => over.abort());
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
      await keep({ ...(await renewal.seeThrough(requestTokens(renewal, request, scopes))), client });
    } catch (error) {
      if (isUnknownClient(error)) await this.dropClient(target.authServer.issuer, client);
      throw error;
    }
    renewal.report(`Logged in to ${renewal.label}.`);
    return login.serverUrl;
  }
}

const OFFLINE = 'offline_access';

/** Throws unless it is safe to send a person to this authorization server. */
function authorizationEndpoint({ renewal, target }: GrantRequest): URL {
  const { issuer, authorizationEndpoint: endpoint, supportsPkce } = target.authServer;
  const subject = `${renewal.label} uses ${label(issuer)}`;
  if (!endpoint) throw authError(`${subject}, which has no login page. It may take clientCredentials().`);
  // A token endpoint that will be refused should not cost the person a login first.
  renewal.checked(target.authServer.tokenEndpoint, 'token endpoint');
  if (supportsPkce) return renewal.checked(endpoint, 'authorization endpoint');
  throw authError(
    `${subject}, whose metadata does not list "S256" in code_challenge_methods_supported. ` +
      `If you know that it supports PKCE, ${renewal.hint('assumePkce', true)}.`,
  );
}

/** Asks for a refresh token too. Alone, that scope would displace the authorization server's default ones. */
function withOfflineAccess({ target, scopes }: GrantRequest): string[] {
  return scopes.length > 0 && target.authServer.scopes?.includes(OFFLINE) ? unite(scopes, [OFFLINE]) : scopes;
}

async function authorizationUrl(endpoint: URL, login: PendingLogin, options: OAuthOptions): Promise<string> {
  const params = encodeForm({
    // OpenID Connect wants it for offline access. For a configured client an administrator may have consented for all.
    prompt: login.client && login.scopes.includes(OFFLINE) ? 'consent' : undefined,
    ...options.authorizationParams,
    response_type: 'code',
    client_id: (login.client ?? options).clientId,
    redirect_uri: login.redirectUri,
    state: login.state,
    code_challenge: await sha256(login.verifier),
    code_challenge_method: 'S256',
    resource: login.target.omitsResource ? undefined : login.target.resource,
    scope: login.scopes.join(' '),
  });
  const url = new URL(endpoint);
  for (const [name, value] of params) url.searchParams.set(name, value);
  return url.href;
}

/** The code of an authorization response. The issuer is checked first, and as a plain string (RFC 9207). */
function codeOf(params: URLSearchParams, login: PendingLogin, renewal: Renewal): string {
  const { issuer, sendsIss } = login.target.authServer;
  const named = params.getAll('iss');
  const code = params.get('code');
  renewal.conceal(code);
  if (named.length > 0 ? named.some((iss) => iss !== issuer) : sendsIss) {
    const sender = named.length > 0 ? `comes from "${excerpt(named.join(' '))}"` : 'lacks the "iss" that was promised';
    throw authError(
      `The login for ${renewal.label} was sent to "${excerpt(issuer)}", but the answer ${sender}. It was not used.`,
    );
  }
  if (params.has('error')) {
    const fields = Object.fromEntries(params);
    throw withAdvice(oauthError(renewal, 'The login', { fields }), fields, renewal, !login.target.omitsResource);
  }
  if (!code) throw authError(`The login for ${renewal.label} came back without a code.`);
  return code;
}

/** For one user. The oldest give way. */
const MOST_PENDING = 100;

/** Logins whose redirect goes to the application, which may by then be another page or process. */
class PendingLogins {
  private readonly entry: Entry<{ logins: PendingLogin[] }>;

  constructor(store: AuthStore, holder: string) {
    this.entry = new Entry(store, `logins ${holder}`, StoredLogins);
  }

  async add(login: PendingLogin): Promise<void> {
    await this.change((logins) => [...logins, login].slice(-MOST_PENDING));
  }

  async take(state: string): Promise<PendingLogin | undefined> {
    const before = await this.change((logins) => logins.filter((login) => login.state !== state));
    return before.find((login) => login.state === state);
  }

  /** Drops the expired logins on the way, and returns those that were left before the change. */
  private change(change: (logins: PendingLogin[]) => PendingLogin[]): Promise<PendingLogin[]> {
    const { entry } = this;
    return entry.exclusively(async () => {
      const before = (await entry.read())?.logins.filter(({ expiresAt }) => expiresAt > Date.now()) ?? [];
      const logins = change(before);
      await (logins.length > 0 ? entry.write({ logins }) : entry.remove());
      return before;
    });
  }
}
