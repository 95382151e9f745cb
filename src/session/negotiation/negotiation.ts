import { Subscription } from 'rxjs';
import { ErrorCode, McpError } from '../../protocol/errors.js';
import { STATELESS_VERSION } from '../../protocol/versions.js';
import { isOpaque } from '../../transport/http/failures.js';
import type { McpTransport, TransportContext } from '../../transport/transport.js';
import { Deadline } from '../clock.js';
import type { Link } from '../link.js';
import { asMcpError, type Scope } from '../scope.js';
import {
  classifyProbe,
  nothingShared,
  refusesVersion,
  suggestsOtherTransport,
  supportedIn,
  type Outcome,
  type Verdict,
} from './classify.js';
import { Connecting } from './connecting.js';
import { adoptBare, adoptHandshake, adoptStateless, discover, initialize, refusal } from './opening.js';

/** How long a server may ignore the probe before `initialize` is sent too. Over HTTP, silence is more often a cold start. */
const SILENCE = { pipe: 2000, http: 5000 };

/** What earlier connections found out. It is tried first, and dropped when it stops working. */
export interface Findings {
  transports: McpTransport[];
  handshake: boolean;
}

/** One try to get from a server's address to a connection whose transport and revision are settled. */
export class Negotiation {
  /** Ends with the negotiation, taking along whatever it was waiting for. */
  private readonly underWay = new Subscription();
  private link: Link | undefined;
  private fail: (error: McpError) => void = () => undefined;

  /** `track` is told of every link, so that the session can wait for all to close. */
  constructor(
    private readonly scope: Scope,
    private readonly context: TransportContext,
    private readonly findings: Findings,
    private readonly track: (link: Link) => void,
  ) {}

  run(): Promise<Link> {
    const { initializationTimeout } = this.scope.settings;
    return new Promise<Link>((resolve, reject) => {
      this.fail = (error) => {
        if (this.underWay.closed) return;
        this.underWay.unsubscribe();
        this.link?.abort(error);
        reject(error);
      };
      const message = `the server was not ready within ${initializationTimeout} ms. To wait longer, raise initializationTimeout`;
      void this.pause(initializationTimeout).then(() =>
        this.fail(new McpError('timeout', message, { transient: true })),
      );
      this.tryTransports().then(
        (link) => (this.underWay.unsubscribe(), link.endOpening(), resolve(link)),
        (error) => this.fail(asMcpError(error)),
      );
    });
  }

  cancel(reason: McpError): void {
    this.fail(reason);
  }

  private async tryTransports(): Promise<Link> {
    const { transports } = this.findings;
    let first: McpError | undefined;
    for (const transport of transports) {
      try {
        const link = await this.agree(transport);
        if (!link.usable) throw link.lostBy as McpError;
        this.findings.transports = [transport, ...transports.filter((other) => other !== transport)];
        return link;
      } catch (thrown) {
        const error = asMcpError(thrown);
        // Servers seldom put CORS headers on the 404 or 405 that would point to the other transport.
        if (!suggestsOtherTransport(error) && !isOpaque(error)) throw error;
        this.link?.abort(error);
        if (!first || isOpaque(error)) first = error;
      }
    }
    throw first as McpError;
  }

  private async agree(transport: McpTransport): Promise<Link> {
    const { protocolVersion: pinned } = this.scope.settings;
    const link = await this.open(transport);
    if (pinned === STATELESS_VERSION) return this.insistOnStateless(link);
    if (pinned) return this.shakeHands(link, await initialize(link, pinned));
    if (this.findings.handshake || link.connection.kind === 'sse') {
      const outcome = await initialize(link);
      if (outcome.error?.delivery !== 'not-sent') this.findings.handshake = false;
      if (outcome.error?.kind !== 'remote') return this.shakeHands(link, outcome);
    }
    return this.detect(link, transport);
  }

  private async detect(link: Link, transport: McpTransport): Promise<Link> {
    const probing = this.probe(link);
    const silence = link.connection.streamPerRequest ? SILENCE.http : SILENCE.pipe;
    let verdict = await Promise.race([probing, this.pause(silence)]);
    let outcome: Outcome | undefined;
    if (!verdict) {
      // On a pipe `initialize` locks a server of both eras into the old one, so its answer decides.
      const initializing = initialize(link);
      if (link.connection.streamPerRequest) verdict = await Promise.race([probing, initializing.then(() => undefined)]);
      if (verdict?.is !== 'stateless') outcome = await initializing;
      // Over HTTP the probe is sure to be answered, and a server that refuses the handshake's revision is just slow.
      if (outcome?.error && link.connection.streamPerRequest && refusesVersion(outcome.error)) verdict = await probing;
      else if (outcome?.error) verdict = await Promise.race([probing, this.pause(silence)]);
      else if (outcome)
        this.scope.report('negotiation', `server/discover went unanswered for ${silence} ms, so the handshake is used`);
    }
    if (verdict?.is === 'stateless') return (adoptStateless(link, verdict.result), link);
    if (link.lostBy?.transient && !link.connection.streamPerRequest) {
      this.scope.report(
        'negotiation',
        'the server went away on server/discover, so it is started again for the handshake',
      );
      const second = await this.open(transport);
      return this.settleOn(second, await initialize(second), true);
    }
    if (verdict?.is === 'failure' && (!outcome || outcome.error)) throw verdict.error;
    outcome ??= await initialize(link, verdict?.is === 'handshake' ? verdict.version : undefined);
    if (verdict?.is === 'doubtful' && outcome.error?.code === ErrorCode.unsupportedVersion) throw verdict.error;
    await this.settleOn(link, outcome);
    this.findings.handshake &&= verdict?.is === 'handshake' || verdict === undefined;
    return link;
  }

  /** A server that refuses the handshake may be a stateless one that missed the probe, so it is asked again. */
  private async settleOn(link: Link, outcome: Outcome, respawned = false): Promise<Link> {
    const { error } = outcome;
    const namesStateless = error && supportedIn(error)?.includes(STATELESS_VERSION);
    if (namesStateless || (respawned && error?.kind === 'remote')) {
      const probing = this.probe(link);
      const verdict = await (namesStateless ? probing : Promise.race([probing, this.pause(SILENCE.pipe)]));
      if (verdict?.is === 'stateless') return (adoptStateless(link, verdict.result), link);
      if (namesStateless && verdict && verdict.is !== 'handshake') throw verdict.error;
    }
    return this.shakeHands(link, outcome);
  }

  /** A doubtful answer may be a passing fault, so it has to come twice. */
  private async probe(link: Link): Promise<Verdict> {
    const verdict = classifyProbe(await discover(link));
    return verdict.is === 'doubtful' && link.usable ? classifyProbe(await discover(link)) : verdict;
  }

  private async insistOnStateless(link: Link): Promise<Link> {
    const verdict = await this.probe(link);
    if (verdict.is === 'handshake') throw nothingShared([verdict.version ?? 'only older revisions'], STATELESS_VERSION);
    if (verdict.is !== 'stateless') throw verdict.error;
    adoptStateless(link, verdict.result);
    return link;
  }

  private async shakeHands(link: Link, outcome: Outcome): Promise<Link> {
    if (!outcome.error) {
      await adoptHandshake(link, outcome.result);
      this.findings.handshake = true;
    } else if (outcome.error.code === ErrorCode.methodNotFound && outcome.error.kind === 'remote') adoptBare(link);
    else throw refusal(link, outcome.error);
    return link;
  }

  private open(transport: McpTransport): Promise<Link> {
    return new Promise((resolve, reject) => {
      if (this.underWay.closed) return;
      const resources = new Subscription();
      const connecting = new Connecting(this.scope, resources, {
        opened: (link) => (this.track((this.link = link)), resolve(link)),
        failed: reject,
      });
      this.underWay.add(() => connecting.link ?? resources.unsubscribe());
      resources.add(transport.connect(this.context).subscribe(connecting));
    });
  }

  /** Never resolves if the negotiation ends first. */
  private pause(duration: number): Promise<undefined> {
    return new Promise((resolve) => {
      const deadline = new Deadline(this.scope.clock, duration, () => resolve(undefined)).start();
      this.underWay.add(() => deadline.stop());
    });
  }
}
