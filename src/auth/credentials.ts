import { finallyOrCutOff } from '../support/invocations.js';
import { messageOf, noop } from '../support/objects.js';
import type { AuthContext } from '../transport/http/auth-provider.js';
import type { FetchLike } from '../transport/http/fetch.js';
import { covers, unite, type Challenge } from './challenge.js';
import { discover, type Target } from './discovery/target.js';
import { isDenial, isUnknownClient } from './exchange.js';
import type { Flow } from './flow.js';
import { Renewal } from './renewal.js';
import type { FlowOptions, ServerOverride } from './options.js';
import type { Entry } from './store/entry.js';
import type { Tokens } from './store/records.js';
import { Prover } from './token/dpop.js';
import { requestTokens } from './token/token-endpoint.js';
import { label, requireSecure, sameIssuer } from './urls.js';
import { unlessAborted } from './waiting.js';

/** The tokens in use. Each change makes a new object, so that a request can tell whether it was sent with the latest. */
export interface Held {
  readonly tokens?: Tokens;
  readonly source: 'store' | 'refresh' | 'grant';
  /** What the MCP server has made of them so far. */
  verdict?: 'accepted' | 'refused';
}

export interface Need {
  /** What turned out to be not good enough. */
  held: Held;
  challenge?: Challenge;
  mayRefresh: boolean;
  mayLogIn: boolean;
}

interface Setup {
  server: URL;
  entry: Entry<Tokens>;
  flow: Flow;
  options: FlowOptions;
  override: ServerOverride;
  /** Throws if the configured credentials must not go to `issuer`. `previous` issued the stored tokens. */
  checkIssuer(issuer: string, previous: string | undefined): void;
}

const underWay = new Set<Promise<void>>();

/** For a thread that is about to end: a renewal may outlast its client, to store what it has been given. */
export function renewalsEnded(): Promise<unknown> {
  return Promise.allSettled(underWay);
}

export const hasPassed = (time: number | undefined) => time !== undefined && time <= Date.now();

/**
 * The tokens of one server, and their renewal. Stored tokens are only ever replaced by newer ones, never dropped
 * on an error: the error may pass, or come from losing a race whose winner is about to store good ones.
 */
export class Credentials {
  readonly prover = new Prover();
  private held: Held | undefined;
  private readonly watchers = new Set<(held: Held) => void>();
  private loading: Promise<unknown> | undefined;
  private running: { renewal: Renewal; done: Promise<void> } | undefined;
  /** The tokens last seen in the store. It lags behind `held` after a failed write. */
  private stored: Tokens | undefined;
  private deadRefreshToken: string | undefined;
  /** The scopes of the last grant in this process. */
  private asked: string[] = [];

  constructor(private readonly setup: Setup) {}

  async current(signal: AbortSignal | undefined): Promise<Held> {
    if (this.held) return this.held;
    this.loading ??= this.reload().finally(() => (this.loading = undefined));
    await unlessAborted(this.loading, signal);
    return this.held!;
  }

  /** Whether to renew before the next request, without waiting for a refusal. */
  isDue({ tokens }: Held): boolean {
    if (!hasPassed(this.running ? tokens?.expiresAt : tokens?.renewAt)) return false;
    return 'grant' in this.setup.flow || this.canRefresh(tokens);
  }

  /** Whether these scopes have been asked for already, so that asking again would only go round in circles. */
  hasAskedFor({ tokens }: Held, scopes: string[]): boolean {
    return covers(this.asked, scopes) && covers(tokens?.scopes, scopes);
  }

  /** Returns `need.held` where nothing better can be had. `signal` ends this caller's wait, not the renewal. */
  async renew(need: Need, context: AuthContext, signal: AbortSignal | undefined): Promise<Held> {
    for (let led = false; this.held === need.held && !led;) {
      led = !this.running || this.running.renewal.signal.aborted;
      const { renewal, done } = led ? this.start(need, context) : this.running!;
      renewal.join(context);
      await unlessAborted(done, signal);
    }
    return this.held!;
  }

  /** Waits until someone else has brought about other tokens. */
  async successorOf(held: Held, signal: AbortSignal | undefined): Promise<Held> {
    if (this.held !== held) return this.held!;
    let watcher: (held: Held) => void = noop;
    const change = new Promise<Held>((resolve) => (watcher = resolve));
    this.watchers.add(watcher);
    return unlessAborted(change, signal).finally(() => this.watchers.delete(watcher));
  }

  createRenewal(fetch: FetchLike): Renewal {
    const { server, options, override } = this.setup;
    const issuers = [options.issuer, override.issuer].filter((issuer) => issuer !== undefined);
    return new Renewal(server, fetch, unite(issuers, override.trustedOrigins));
  }

  /** Takes over the tokens of a login. */
  keep(tokens: Tokens): Promise<void> {
    return this.setup.entry.exclusively(() => this.save(tokens, 'grant'));
  }

  forget(): Promise<void> {
    return this.setup.entry.exclusively(async () => {
      await this.setup.entry.remove();
      this.stored = undefined;
      this.hold({ source: 'store' });
    });
  }

  private start(need: Need, context: AuthContext) {
    const renewal = this.createRenewal(context.fetch);
    const done = finallyOrCutOff(this.obtain(need, renewal), () => {
      renewal.end();
      underWay.delete(done);
      if (this.running?.renewal === renewal) this.running = undefined;
    });
    underWay.add(done);
    this.running = { renewal, done };
    return this.running;
  }

  private async obtain(need: Need, renewal: Renewal): Promise<void> {
    const { server, entry, flow } = this.setup;
    requireSecure(server);
    const target = await entry.exclusively(() => this.obtainUnattended(need, renewal), renewal.signal);
    if (!target || !('login' in flow)) return;
    // A person takes minutes, so the lock is not held meanwhile.
    const scopes = this.scopesFor(need, target);
    const before = this.held;
    await flow.login({
      renewal,
      target,
      scopes,
      keep: (tokens) => this.keep(tokens),
      doneElsewhere: async () => {
        await entry.exclusively(() => this.reload(), renewal.signal);
        return this.hasOtherThan(before) && covers(this.held?.tokens?.scopes, scopes);
      },
    });
  }

  /** Returns a target if it takes a login to go on. */
  private async obtainUnattended(need: Need, renewal: Renewal): Promise<Target | undefined> {
    const { flow, server } = this.setup;
    await this.reload();
    if (this.hasOtherThan(need.held)) return undefined;
    const tokens = this.held?.tokens;
    const mayRefresh = need.mayRefresh && this.canRefresh(tokens);
    if (!mayRefresh && !need.mayLogIn && 'login' in flow) return undefined;

    const target = await this.findTarget(need, renewal);
    if (mayRefresh && tokens && belongTo(tokens, target) && (await this.refresh(tokens, target, renewal)))
      return undefined;
    if ('login' in flow) return need.mayLogIn ? target : undefined;
    await this.save(await flow.grant({ renewal, target, scopes: this.scopesFor(need, target) }), 'grant');
    renewal.report(`Got a token for ${label(server)} from ${label(target.authServer.issuer)}.`);
    return undefined;
  }

  /** Discovery is done afresh each time, so that a move to another authorization server is noticed. */
  private async findTarget({ challenge }: Need, renewal: Renewal): Promise<Target> {
    const { options, override, checkIssuer } = this.setup;
    const tokens = this.held?.tokens;
    const target = await discover(renewal, {
      metadataUrl: challenge?.resourceMetadata ?? tokens?.metadataUrl,
      override,
      configured: options.issuer,
      familiar: tokens?.issuer,
      dpop: options.dpop || challenge?.demandsDpop || tokens?.tokenType === 'DPoP',
    });
    checkIssuer(target.authServer.issuer, tokens?.issuer);
    return target;
  }

  private async refresh(tokens: Tokens, target: Target, renewal: Renewal): Promise<boolean> {
    const { flow, options } = this.setup;
    const { client, dpopKey, refreshToken, scopes } = tokens;
    const grant = { grant_type: 'refresh_token', refresh_token: refreshToken };
    const request = { target, client: client ?? options, grant, dpopKey };
    let renewed: Tokens;
    try {
      renewed = await renewal.seeThrough(() => requestTokens(renewal, request, scopes));
    } catch (error) {
      if (!isDenial(error)) throw error;
      if (isUnknownClient(error) && 'login' in flow) await flow.dropClient(tokens.issuer, client);
      this.deadRefreshToken = refreshToken;
      renewal.report(`The refresh token was refused. ${messageOf(error)}`);
      // With a store that has no lock, another process may have used it first.
      const before = this.held;
      await this.reload();
      return this.hasOtherThan(before);
    }
    await this.save({ ...renewed, client }, 'refresh');
    renewal.report(`Refreshed the token for ${label(renewal.server)}.`);
    return true;
  }

  /** Adds to the scopes held: a challenge names only what one request lacks. */
  private scopesFor({ challenge }: Need, target: Target): string[] {
    const tokens = this.held?.tokens;
    const held = tokens && belongTo(tokens, target) ? tokens.scopes : undefined;
    const configured = this.setup.options.scopes;
    const scopes = unite(held, configured, challenge?.scopes);
    return scopes.length > 0 || configured ? scopes : (target.scopes ?? []);
  }

  private canRefresh(tokens: Tokens | undefined): boolean {
    return tokens?.refreshToken !== undefined && tokens.refreshToken !== this.deadRefreshToken;
  }

  private hasOtherThan(held: Held | undefined): boolean {
    return this.held !== held && this.held?.tokens !== undefined && !hasPassed(this.held.tokens.expiresAt);
  }

  /** Takes over what another process has stored. */
  private async reload(): Promise<void> {
    const before = this.held;
    const tokens = await this.setup.entry.read();
    const unchanged = (['accessToken', 'refreshToken', 'expiresAt'] as const).every(
      (field) => tokens?.[field] === this.stored?.[field],
    );
    if (this.held && (unchanged || this.held !== before)) return;
    this.stored = tokens;
    this.hold({ tokens, source: 'store' });
  }

  private hold(held: Held): void {
    this.held = held;
    for (const watcher of this.watchers) watcher(held);
  }

  private async save(tokens: Tokens, source: Held['source']): Promise<void> {
    if (source === 'grant') this.asked = tokens.scopes;
    this.hold({ tokens, source });
    await this.setup.entry.write(tokens);
    this.stored = tokens;
  }
}

function belongTo(tokens: Tokens, target: Target): boolean {
  return sameIssuer(tokens.issuer, target.authServer.issuer) && tokens.resource === target.resource;
}
