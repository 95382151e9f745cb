import { finallyOrCutOff } from '../platform/invocations.js';
import { shows, withSigns, type McpError } from '../protocol/errors.js';
import { excerpt, messageOf } from '../support/objects.js';
import type { AuthClient } from '../transport/http/auth-provider.js';
import { covers, type Challenge } from './challenge.js';
import { discover, type Plan } from './discovery.js';
import { denialIn } from './exchange.js';
import { hasPassed, HeldTokens, type Held } from './held-tokens.js';
import { dropIfUnknown } from './login/clients.js';
import type { Settings } from './options.js';
import { Renewal } from './renewal.js';
import type { Tokens } from './store/records.js';
import { requestTokens } from './token/token-endpoint.js';
import { label, requireSecure } from './urls.js';
import { authError, unlessAborted } from './waiting.js';

/** Gets and saves tokens where there are none to refresh: by a login, or by a grant that takes no person. */
export type Grant = (plan: Plan) => Promise<unknown>;

export interface Need {
  /** What turned out to be not good enough. */
  held: Held;
  challenge?: Challenge;
  /** A refresh gives way to a login if it fails. A step-up is a login for more scopes. For a machine, both are grants. */
  remedy: 'refresh' | 'login' | 'step-up';
  /** Whether a person may be asked. */
  mayLogIn?: boolean;
  /** Set where the application itself has asked for the login: the scopes that it wants besides the usual ones. */
  demanded?: string[];
}

const underWay = new Set<Promise<void>>();

/** For a thread that is about to end: a renewal may outlast its client, to store what it has been given. */
export function renewalsEnded(): Promise<unknown> {
  return Promise.allSettled(underWay);
}

/** Renews the tokens of one server, once for all who need that. */
export class TokenKeeper {
  readonly tokens: HeldTokens;
  readonly needsPerson: boolean;
  /** Whether a request may put a login page in front of a person. */
  readonly opensLogins: boolean;
  /** The last that the server has given for DPoP proofs. */
  nonce?: string;
  /** The tokens, or the lack of them, over which a request last failed for want of a person. */
  wanting?: Held;
  /** What that request was told. It counts for one login, since the provider may refuse its scopes. */
  unmetChallenge?: Challenge;
  /** The last tokens that a challenge in a tool's result has led to. */
  gotForTool?: Held;
  private running?: { renewal: Renewal; done: Promise<void> };
  private deadRefreshToken?: string;

  constructor(
    readonly server: URL,
    private readonly settings: Settings,
    private readonly grant: Grant,
  ) {
    this.tokens = new HeldTokens(server, settings);
    this.needsPerson = settings.flow === 'oauth';
    this.opensLogins = this.needsPerson && settings.options.interactive !== false;
  }

  canRenewAlone({ tokens }: Held): boolean {
    return !this.needsPerson || this.canRefresh(tokens);
  }

  /** Whether to renew before the next request, without waiting for a refusal. */
  isDue(held: Held): boolean {
    return hasPassed(held.tokens?.[this.running ? 'expiresAt' : 'renewAt']) && this.canRenewAlone(held);
  }

  /** Whether these scopes have been asked for already, so that asking again would only go round in circles. */
  hasAskedFor({ tokens }: Held, scopes: string[]): boolean {
    // An application that begins its logins itself may make a provider for each request, which remembers nothing.
    return (
      covers(tokens?.scopes, scopes) &&
      (this.settings.options.interactive === false || covers(this.tokens.asked, scopes))
    );
  }

  /** Returns `need.held` where nothing better can be had. `signal` ends this caller's wait, not the renewal. */
  async renew(need: Need, client: AuthClient, signal: AbortSignal): Promise<Held> {
    for (let led = false; this.tokens.held === need.held && !led;) {
      led = !this.running || this.running.renewal.signal.aborted;
      const { renewal, done } = led ? this.start(need, client) : this.running!;
      renewal.join(client);
      await unlessAborted(done, signal).catch((error: McpError) => {
        // Another's renewal may have failed for want of the very login that this one is to begin.
        if (!(need.demanded && shows(error, 'needs-login'))) throw error;
      });
    }
    return this.tokens.held!;
  }

  /** For work that no request waits for. */
  alone<T>(client: AuthClient, work: (renewal: Renewal) => Promise<T>): Promise<T> {
    const renewal = new Renewal(this.server, this.settings, this.tokens, client);
    return work(renewal).finally(() => renewal.listening.unsubscribe());
  }

  private start(need: Need, client: AuthClient) {
    const renewal = new Renewal(this.server, this.settings, this.tokens, client);
    const done = finallyOrCutOff(this.obtain(need, renewal), () => {
      renewal.listening.unsubscribe();
      underWay.delete(done);
      if (this.running?.done === done) this.running = undefined;
    });
    underWay.add(done);
    this.running = { renewal, done };
    return this.running;
  }

  private async obtain(need: Need, renewal: Renewal): Promise<void> {
    requireSecure(this.server);
    const login = await this.tokens.exclusively(() => this.obtainUnattended(need, renewal), renewal.signal);
    // A person takes minutes, so the lock is not held meanwhile.
    if (login) await this.grant(login);
  }

  /** Returns what to ask for if it takes a login to go on. */
  private async obtainUnattended(need: Need, renewal: Renewal): Promise<Plan | void> {
    const { tokens, needsPerson } = this;
    const { challenge, demanded } = need;
    await tokens.reload();
    // Another process may have stored tokens, and those may have expired since.
    const isOfOthers = tokens.held !== need.held && !demanded;
    if (isOfOthers && tokens.hasOtherThan(need.held)) return;

    let plan: Plan | undefined;
    if ((need.remedy === 'refresh' || isOfOthers) && this.canRefresh(tokens.held?.tokens)) {
      plan = await discover(renewal, challenge);
      if (await this.refresh(plan)) return;
    }
    if (needsPerson && !need.mayLogIn) return;
    if (needsPerson && !this.opensLogins && !demanded) throw this.loginRequired(challenge);
    plan ??= await discover(renewal, challenge, demanded);
    if (needsPerson) return plan;
    await this.grant(plan);
  }

  /** Returns whether there are other tokens now. */
  private async refresh({ renewal, target, kept }: Plan): Promise<boolean> {
    const { tokens } = this;
    if (!kept?.refreshToken) return false;
    const grant = { grant_type: 'refresh_token', refresh_token: kept.refreshToken };
    try {
      await tokens.save(await renewal.seeThrough(requestTokens(renewal, { ...kept, target, grant })), 'refresh');
      renewal.report(`Refreshed the token for ${renewal.label}.`);
      return true;
    } catch (error) {
      if (!denialIn(error)) throw error;
      await dropIfUnknown(renewal, kept.issuer, kept.client, error);
      this.deadRefreshToken = kept.refreshToken;
      renewal.report(`The refresh token was refused. ${messageOf(error)}`);
      // With a store that has no lock, another process may have used it first.
      const before = tokens.held;
      await tokens.reload();
      return tokens.hasOtherThan(before);
    }
  }

  private canRefresh(tokens?: Tokens): boolean {
    return tokens?.refreshToken !== undefined && tokens.refreshToken !== this.deadRefreshToken;
  }

  /** Notes the challenge for the login that the application is to begin. */
  private loginRequired(challenge?: Challenge): McpError {
    this.wanting = this.tokens.held;
    this.unmetChallenge = challenge;
    const scopes = challenge?.scopes ?? [];
    const wanted = scopes.length > 0 ? `, with the scope "${excerpt(scopes.join(' '))}"` : '';
    const error = authError(`A login to ${label(this.server)} is needed${wanted}`, {
      reason: 'login-required',
      advice: 'Call login() or beginLogin(), since "interactive" is false',
      data: { error: 'login_required', scopes },
    });
    return withSigns(error, ['needs-login']);
  }
}
