// The authorization code flow with PKCE.
import { concatMap, filter, from, ignoreElements, merge, repeat, ReplaySubject, type Observable } from 'rxjs';
import { timer } from '../../platform/timers.js';
import { configError } from '../../protocol/errors.js';
import { noop } from '../../support/objects.js';
import { isLoopback } from '../../transport/http/address.js';
import { limitsUrls } from '../../transport/policy.js';
import { covers } from '../challenge.js';
import type { Plan } from '../discovery.js';
import { randomToken } from '../encoding.js';
import type { Held } from '../held-tokens.js';
import type { Settings } from '../options.js';
import type { Renewal } from '../renewal.js';
import { holderOf, StoredLogins, type PendingLogin } from '../store/records.js';
import { Entry } from '../store/store.js';
import { requestTokens } from '../token/token-endpoint.js';
import { label } from '../urls.js';
import { abandoned, authError, callOption, failAfter, unlessAborted } from '../waiting.js';
import { chooseClient, dropIfUnknown, noteKnown, type ListenAt } from './clients.js';
import { checkedEndpoint, codeGrant, codeOf, pageUrl, withOfflineAccess } from './page.js';
import { canListen, defaultRedirectUri, listen, openBrowser } from './platform.js';

const LOGIN_TIMEOUT = 300_000;
/** How often a waiting login looks whether another process or tab has made it needless. */
const POLL_INTERVAL = 1000;
/** For one user. The oldest give way. */
const MOST_PENDING = 100;

/** Takes the query of a redirect, and gives the URL of the server once the login is over. */
export type Finish = (params: URLSearchParams) => Promise<string>;

/** Takes the person to the login page, and waits for the outcome. Meanwhile `waiting` has the login, by its state. */
export async function logIn(plan: Plan, waiting: Map<string, Finish>): Promise<void> {
  const { renewal } = plan;
  const { options, tokens } = renewal;
  const before = tokens.held;
  const draft = draftLogin(plan);
  const { state, redirectUri } = draft;
  const url = new URL(redirectUri);
  const listens = (options.listen ?? canListen) && url.protocol === 'http:' && isLoopback(url);
  // `finishLogin` may run where there is no client, and so none of its policy.
  if (!listens && renewal.client.hasPolicy && !limitsUrls(options.policy))
    throw configError("The client's policy would not cover finishLogin(). Give oauth() the same policy.");

  const over = new AbortController();
  const answer$ = new ReplaySubject<URLSearchParams>(1);
  const finish: Finish = (params) => {
    answer$.next(params);
    return outcome;
  };
  const open = (uri: string) => listen(uri, state, finish, over.signal);
  const listenAt: ListenAt = (preferred) => (preferred ? open(preferred).catch(() => listenAt()) : open(redirectUri));

  async function attend() {
    const login = await (listens ? chooseClient(plan, draft, listenAt) : storeLogin(plan, draft));
    const page = await pageUrl(plan, login);
    const params = await renewal.awaitLogin(awaitPerson(plan, page, answer$, before, over.signal));
    if (params && !listens) await takeLogin(renewal.settings, state);
    return params ? redeem(renewal, login, params) : login.serverUrl;
  }

  const outcome = attend();
  waiting.set(state, finish);
  await outcome.finally(() => {
    waiting.delete(state);
    over.abort();
  });
}

/** Returns the URL of the login page, for the application to send the person to. Nothing here waits for the outcome. */
export async function beginLogin(plan: Plan): Promise<string> {
  return pageUrl(plan, await storeLogin(plan, draftLogin(plan)));
}

/** A login that has yet to be given its client. */
function draftLogin(plan: Plan): PendingLogin {
  const { server, options } = plan.renewal;
  const { redirectUri = defaultRedirectUri(), loginTimeout = LOGIN_TIMEOUT } = options;
  checkedEndpoint(plan);
  return {
    state: randomToken(),
    verifier: randomToken(),
    serverUrl: server.href,
    target: plan.target,
    scopes: withOfflineAccess(plan),
    redirectUri,
    expiresAt: Date.now() + loginTimeout,
  };
}

/** Gives the query of the redirect, or nothing if another process or tab has stored tokens that will do. */
async function awaitPerson(
  { renewal, target, scopes }: Plan,
  page: string,
  answer$: Observable<URLSearchParams>,
  before: Held | undefined,
  signal: AbortSignal,
) {
  if (renewal.signal.aborted) throw abandoned();
  const { tokens, server } = renewal;
  const { openUrl, loginTimeout = LOGIN_TIMEOUT } = renewal.options;
  const subject = `the login to ${renewal.label} at ${label(target.authServer.issuer)}`;
  renewal.report(`Waiting for ${subject}.`);
  const expiry$ = failAfter(loginTimeout, () =>
    authError(`Nobody completed ${subject} within ${loginTimeout} ms`, {
      reason: 'login-required',
      advice: 'To wait longer, raise "loginTimeout"',
    }),
  );
  const elsewhere$ = timer(POLL_INTERVAL).pipe(
    concatMap(() => tokens.exclusively(() => tokens.reload(), renewal.signal).catch(noop)),
    repeat(),
    filter(() => tokens.hasOtherThan(before) && covers(tokens.held?.tokens?.scopes, scopes)),
  );
  // Opening is not awaited: it may last until the redirect has been answered.
  const opening = openUrl
    ? callOption('openUrl', () => openUrl(page, { serverUrl: server.href, signal }))
    : openBrowser(page);
  return unlessAborted(merge(answer$, elsewhere$, expiry$, from(opening).pipe(ignoreElements())), renewal.signal);
}

/** Trades the code of a redirect for tokens, and stores them. Returns the URL of their server. */
export async function redeem(renewal: Renewal, login: PendingLogin, params: URLSearchParams): Promise<string> {
  const { target, client, scopes } = login;
  const { issuer } = target.authServer;
  const { tokens } = renewal;
  // Whatever the answer says, a provider that redirects knows the client.
  await noteKnown(renewal, issuer, client, true);
  try {
    const grant = codeGrant(login, codeOf(renewal, login, params));
    const granted = await renewal.seeThrough(requestTokens(renewal, { target, client, scopes, grant }));
    await tokens.exclusively(() => tokens.save(granted, 'grant'));
  } catch (error) {
    await dropIfUnknown(renewal, issuer, client, error);
    throw error;
  }
  renewal.report(`Logged in to ${renewal.label}.`);
  return login.serverUrl;
}

/** For a login whose redirect goes to the application, which may by then be another page or process. */
async function storeLogin(plan: Plan, draft: PendingLogin): Promise<PendingLogin> {
  const login = await chooseClient(plan, draft, async () => draft.redirectUri);
  await changeLogins(plan.renewal.settings, (logins) => [...logins, login].slice(-MOST_PENDING));
  return login;
}

export async function takeLogin(settings: Settings, state: string): Promise<PendingLogin | undefined> {
  const before = await changeLogins(settings, (logins) => logins.filter((login) => login.state !== state));
  return before.find((login) => login.state === state);
}

/** Drops the expired logins on the way, and returns those that were left before the change. */
function changeLogins({ store, options }: Settings, change: (logins: PendingLogin[]) => PendingLogin[]) {
  const entry = new Entry(store, `logins ${holderOf(options)}`, StoredLogins);
  return entry.exclusively(async () => {
    const before = (await entry.read())?.logins.filter(({ expiresAt }) => expiresAt > Date.now()) ?? [];
    const logins = change(before);
    await entry.write(logins.length > 0 ? { logins } : undefined);
    return before;
  });
}
