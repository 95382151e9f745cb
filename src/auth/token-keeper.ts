import { finallyOrCutOff } from '../platform/invocations.js';
import { configError, shows, withSigns, type McpError } from '../protocol/errors.js';
import { excerpt, messageOf } from '../support/objects.js';
import type { AuthClient, LateChallenge } from '../transport/http/auth-provider.js';
import type { FetchLike } from '../transport/http/fetch.js';
import { covers, isRecent, remedyFor, unite, type Challenge, type Refusal, type Remedy } from './challenge.js';
import { discover, type Target } from './discovery.js';
import { hasPassed, HeldTokens, type Held } from './held-tokens.js';
import type { FlowOptions, ServerOverride } from './options.js';
import { authError, isDenial, isUnknownClient, Renewal } from './renewal.js';
import type { IssuedClient, Tokens } from './store/records.js';
import type { Entry } from './store/store.js';
import { Prover } from './token/proofs.js';
import { refreshTokens, revokeTokens, type GrantRequest } from './token/token-endpoint.js';
import { label, requireSecure, sameIssuer } from './urls.js';
import { unlessAborted } from './waiting.js';

export interface LoginRequest extends GrantRequest {
  /** Whether the client that needs the login has a policy for URLs. */
  hasPolicy?: boolean;
  /** Stores the tokens that the login yields. */
  keep(tokens: Tokens): Promise<void>;
  /** Whether another process or tab has stored tokens that will do. */
  doneElsewhere(): Promise<boolean>;
}

interface UnattendedFlow {
  grant(request: GrantRequest): Promise<Tokens>;
}

export interface InteractiveFlow {
  /** Whether a request that needs a login may begin one. */
  readonly beginsByItself: boolean;
  login(request: LoginRequest): Promise<void>;
  /** The authorization server no longer knows this client. */
  dropClient(issuer: string, client: IssuedClient | undefined): Promise<void>;
}

/** The way in which a provider gets tokens when it has none to refresh. */
export type Flow = UnattendedFlow | InteractiveFlow;

export interface Need extends Remedy {
  /** What turned out to be not good enough. */
  held: Held;
  challenge?: Challenge;
  /** Whether a person may be asked. */
  mayLogIn?: boolean;
  /** The application itself has asked for the login. */
  isDemanded?: boolean;
  /** And for these, besides the usual ones. */
  moreScopes?: string[];
}

const underWay = new Set<Promise<void>>();

/** For a thread that is about to end: a renewal may outlast its client, to store what it has been given. */
export function renewalsEnded(): Promise<unknown> {
  return Promise.allSettled(underWay);
}

/** Renews the tokens of one server, once for all who need that. */
export class TokenKeeper {
  readonly prover = new Prover();
  readonly tokens: HeldTokens;
  /** The tokens, or the lack of them, over which a request last failed for want of a person. */
  wanting: Held | undefined;
  private unmetChallenge: Challenge | undefined;
  /** The last tokens that a challenge in a tool's result has led to. */
  private gotForTool: Held | undefined;
  private running: { renewal: Renewal; done: Promise<void> } | undefined;
  private deadRefreshToken: string | undefined;
  /** The scopes of the last grant in this process. */
  private asked: string[] = [];

  constructor(
    readonly server: URL,
    entry: Entry<Tokens>,
    private readonly flow: Flow,
    private readonly options: FlowOptions,
    private readonly override: ServerOverride,
  ) {
    this.tokens = new HeldTokens(entry);
  }

  /** Whether a request may put a login page in front of a person. */
  get opensLogins(): boolean {
    return 'login' in this.flow && this.flow.beginsByItself;
  }

  /** Whether to renew before the next request, without waiting for a refusal. */
  isDue({ tokens }: Held): boolean {
    return hasPassed(this.running ? tokens?.expiresAt : tokens?.renewAt) && this.canRenewAlone(tokens);
  }

  /** Whether these scopes have been asked for already, so that asking again would only go round in circles. */
  hasAskedFor({ tokens }: Held, scopes: string[]): boolean {
    // An application that begins its logins itself may make a provider for each request, which remembers nothing.
    const trustsStore = 'login' in this.flow && !this.opensLogins;
    return covers(tokens?.scopes, scopes) && (trustsStore || covers(this.asked, scopes));
  }

  /** It counts for one login, since the provider may refuse its scopes. */
  takeUnmetChallenge(): Challenge | undefined {
    const { unmetChallenge } = this;
    this.unmetChallenge = undefined;
    return unmetChallenge;
  }

  /** `undefined` if other tokens would be refused as well. */
  needAfter(refusal: Refusal): Need | undefined {
    const { held, challenge } = refusal;
    const canRenewAlone = this.canRenewAlone(held.tokens);
    const remedy = remedyFor(refusal, { canRenewAlone, wasAskedFor: this.hasAskedFor(held, challenge.scopes) });
    return remedy && { ...remedy, held, challenge };
  }

  /** Returns `need.held` where nothing better can be had. `signal` ends this caller's wait, not the renewal. */
  async renew(need: Need, client: AuthClient, signal: AbortSignal): Promise<Held> {
    for (let led = false; this.tokens.held === need.held && !led;) {
      led = !this.running || this.running.renewal.signal.aborted;
      const { renewal, done } = led ? this.start(need, client) : this.running!;
      renewal.join(client);
      await unlessAborted(done, signal).catch((error: McpError) => {
        // Another's renewal may have failed for want of the very login that this one is to begin.
        if (!(need.isDemanded && shows(error, 'needs-login'))) throw error;
      });
    }
    return this.tokens.held!;
  }

  async renewForTool(challenge: Challenge, late: LateChallenge, client: AuthClient): Promise<void> {
    const { calledAt, isRepeated, signal } = late;
    const held = await this.tokens.current(signal);
    // Another call may have met the same challenge meanwhile.
    if (held.since > calledAt && held.source !== 'store' && covers(held.tokens?.scopes, challenge.scopes)) return;
    const wasJustGot = isRepeated && held === this.gotForTool && isRecent(held.since);
    const need = this.needAfter({ challenge, held, isUnauthorized: false, wasJustGot, isStillborn: wasJustGot });
    if (need) this.gotForTool = await this.renew({ ...need, mayLogIn: true }, client, signal);
  }

  createRenewal(fetch: FetchLike): Renewal {
    const { server, options, override } = this;
    const issuers = [options.issuer, override.issuer].filter((issuer) => issuer !== undefined);
    return new Renewal(server, fetch, unite(issuers, override.trustedOrigins));
  }

  /** Discovery is done afresh each time, so that a move to another authorization server is noticed. */
  async prepareGrant(
    { challenge, moreScopes }: Pick<Need, 'challenge' | 'moreScopes'>,
    renewal: Renewal,
  ): Promise<GrantRequest> {
    const { options, override } = this;
    const tokens = this.tokens.held?.tokens;
    const target = await discover(renewal, {
      metadataUrl: challenge?.resourceMetadata ?? tokens?.metadataUrl,
      override,
      configured: options.issuer,
      familiar: tokens?.issuer,
    });
    target.dpop ||= options.dpop || challenge?.demandsDpop || tokens?.tokenType === 'DPoP';
    this.checkIssuer(target.authServer.issuer, renewal);
    // Adds to the scopes held: a challenge names only what one request lacks.
    const held = tokens && belongTo(tokens, target) ? tokens.scopes : undefined;
    const known = unite(held, options.scopes, challenge?.scopes);
    return { renewal, target, scopes: unite(known.length > 0 || options.scopes ? known : target.scopes, moreScopes) };
  }

  /** A server names its own authorization server, and so could have the configured credentials sent to anybody. */
  private checkIssuer(named: string, renewal: Renewal): void {
    const { flow, options, override } = this;
    const configured = options.issuer ?? override.issuer;
    if (!configured && ('grant' in flow || options.clientSecret || options.privateKey)) {
      throw configError(
        `The credentials need an "issuer", so they were not sent. ${renewal.label} names "${excerpt(named)}". ` +
          'If they belong there, give that as the option "issuer".',
      );
    }
    // A client ID alone is no secret, but means nothing to another issuer than that of its tokens.
    const expected = configured ?? (options.clientId && this.tokens.held?.tokens?.issuer);
    if (!expected || sameIssuer(expected, named)) return;
    throw authError(
      `The credentials belong to "${excerpt(expected)}", but ${renewal.label} uses "${excerpt(named)}", so they were ` +
        `not sent. If they are valid there, give this server a provider with that "issuer". If the server names ` +
        `the wrong one, ${renewal.hint('issuer', expected)}.`,
    );
  }

  /** Takes over the tokens of a login. */
  keep(tokens: Tokens): Promise<void> {
    return this.tokens.exclusively(() => this.saveGrant(tokens));
  }

  /** With `wantsLatest`, it gives what the store held, which another process may have renewed. */
  forget(wantsLatest?: boolean): Promise<Tokens | undefined> {
    const { tokens } = this;
    this.unmetChallenge = undefined;
    return tokens.exclusively(async () => {
      if (wantsLatest) await tokens.reload();
      const last = tokens.held?.tokens;
      await tokens.remove();
      return last;
    });
  }

  async revoke(tokens: Tokens, renewal: Renewal): Promise<void> {
    this.checkIssuer(tokens.issuer, renewal);
    await revokeTokens(renewal, tokens, tokens.client ?? this.options, this.override.assertionAudience);
  }

  private start(need: Need, client: AuthClient) {
    const renewal = this.createRenewal(client.fetch);
    const done = finallyOrCutOff(this.obtain(need, renewal, client), () => {
      renewal.end();
      underWay.delete(done);
      if (this.running?.renewal === renewal) this.running = undefined;
    });
    underWay.add(done);
    this.running = { renewal, done };
    return this.running;
  }

  private async obtain(need: Need, renewal: Renewal, { hasPolicy }: AuthClient): Promise<void> {
    const { tokens, server, flow } = this;
    requireSecure(server);
    const request = await tokens.exclusively(() => this.obtainUnattended(need, renewal), renewal.signal);
    if (!request || !('login' in flow)) return;
    // A person takes minutes, so the lock is not held meanwhile.
    const before = tokens.held;
    await flow.login({
      ...request,
      hasPolicy,
      keep: (granted) => this.keep(granted),
      async doneElsewhere() {
        await tokens.exclusively(() => tokens.reload(), renewal.signal);
        return tokens.hasOtherThan(before) && covers(tokens.held?.tokens?.scopes, request.scopes);
      },
    });
  }

  /** Returns what to ask for if it takes a login to go on. */
  private async obtainUnattended(need: Need, renewal: Renewal): Promise<GrantRequest | undefined> {
    const { flow } = this;
    await this.tokens.reload();
    if (this.tokens.hasOtherThan(need.held) && !need.isDemanded) return undefined;
    const tokens = this.tokens.held?.tokens;
    // Another process may have stored tokens, which have expired since.
    const isOfOthers = this.tokens.held !== need.held && !need.isDemanded;
    const mayRefresh = (need.mayRefresh || isOfOthers) && this.canRefresh(tokens);
    if (!mayRefresh && 'login' in flow && !this.isLoginOpen(need, flow)) return undefined;

    const request = await this.prepareGrant(need, renewal);
    const { target } = request;
    if (mayRefresh && tokens && belongTo(tokens, target) && (await this.refresh(tokens, target, renewal)))
      return undefined;
    if ('login' in flow) return this.isLoginOpen(need, flow) ? request : undefined;
    const granted = await flow.grant(request);
    // A machine is the same whichever token it has.
    await this.saveGrant({ ...granted, login: tokens?.login ?? granted.login });
    renewal.report(`Got a token for ${renewal.label} from ${label(target.authServer.issuer)}.`);
    return undefined;
  }

  /** Throws where a login is what it takes, and only the application may begin one. */
  private isLoginOpen(need: Need, flow: InteractiveFlow): boolean {
    if (!need.mayLogIn) return false;
    if (need.isDemanded || flow.beginsByItself) return true;
    this.wanting = this.tokens.held;
    this.unmetChallenge = need.challenge;
    throw loginRequired(this.server, need.challenge?.scopes ?? []);
  }

  private async refresh(tokens: Tokens, target: Target, renewal: Renewal): Promise<boolean> {
    const { flow, options } = this;
    const { client } = tokens;
    let renewed: Tokens;
    try {
      renewed = await renewal.seeThrough(refreshTokens(renewal, target, client ?? options, tokens));
    } catch (error) {
      if (!isDenial(error)) throw error;
      if (isUnknownClient(error) && 'login' in flow) await flow.dropClient(tokens.issuer, client);
      this.deadRefreshToken = tokens.refreshToken;
      renewal.report(`The refresh token was refused. ${messageOf(error)}`);
      // With a store that has no lock, another process may have used it first.
      const before = this.tokens.held;
      await this.tokens.reload();
      return this.tokens.hasOtherThan(before);
    }
    await this.tokens.save({ ...renewed, client }, 'refresh');
    renewal.report(`Refreshed the token for ${renewal.label}.`);
    return true;
  }

  private canRefresh(tokens: Tokens | undefined): boolean {
    return tokens?.refreshToken !== undefined && tokens.refreshToken !== this.deadRefreshToken;
  }

  private canRenewAlone(tokens: Tokens | undefined): boolean {
    return 'grant' in this.flow || this.canRefresh(tokens);
  }

  private saveGrant(tokens: Tokens): Promise<void> {
    this.asked = tokens.scopes;
    return this.tokens.save(tokens, 'grant');
  }
}

function belongTo(tokens: Tokens, target: Target): boolean {
  return sameIssuer(tokens.issuer, target.authServer.issuer) && tokens.resource === target.resource;
}

function loginRequired(server: URL, scopes: string[]): McpError {
  const wanted = scopes.length > 0 ? `, with the scope "${excerpt(scopes.join(' '))}"` : '';
  const advice = 'Call login() or beginLogin(), since "interactive" is false';
  const details = { reason: 'login-required', advice, data: { error: 'login_required', scopes } } as const;
  return withSigns(authError(`A login to ${label(server)} is needed${wanted}`, details), ['needs-login']);
}
