import type { InitializeResult } from '../../protocol/types.js';
import { STATELESS_VERSION } from '../../protocol/versions.js';
import { Recent } from '../../support/collections.js';
import type { McpTransport } from '../../transport/transport.js';
import type { Findings } from '../saved-state.js';

/** A server of both eras never refuses the handshake, so it has to be asked anew now and then. */
const MET_FOR = 10 * 60_000;

/** The legacy servers that any client of this process has met, by address. */
const met = new Recent<string, { transport: string | undefined; until: number }>(10_000);

/**
 * What is believed of a server before it is asked: from this client's other connections, a saved state, or another
 * client of this process. It is tried first, and dropped when it stops working.
 */
export class KnownServer {
  /** What the latest connection has found out, whoever's it was. */
  learned: Findings | undefined;
  server: InitializeResult | undefined;
  readonly #address: string | undefined;
  #isLegacy: boolean | undefined;

  /** The likeliest of `transports` comes first. */
  constructor(
    public transports: McpTransport[],
    readonly saved: Findings | undefined,
  ) {
    const identity = transports[0]?.identity?.();
    this.#address = identity && JSON.stringify(identity.address);
    if (!saved) return;
    this.#isLegacy = saved.protocolVersion !== STATELESS_VERSION;
    this.#preferKind(saved.transport);
  }

  get isLegacy(): boolean {
    return this.#isLegacy === true;
  }

  /** Before a first connection, takes over what the other clients know by now. */
  consult(): void {
    const known = this.#address === undefined ? undefined : met.get(this.#address);
    if (this.#isLegacy !== undefined || !known || performance.now() > known.until) return;
    this.#isLegacy = true;
    this.#preferKind(known.transport);
  }

  /** What a first connection can go on from without a word with the server. A saved session is nobody's alone. */
  resumable(isNobody: boolean): Findings | undefined {
    const findings = isNobody ? this.saved : (this.learned ?? this.saved);
    if (!findings?.capabilities || findings.transport !== 'http') return undefined;
    const { protocolVersion, sessionId, needsCaller } = findings;
    const needsNoSession = protocolVersion === STATELESS_VERSION || sessionId === null;
    return needsNoSession || (sessionId && isNobody && !needsCaller) ? findings : undefined;
  }

  prefer(transport: McpTransport): void {
    this.transports = [transport, ...this.transports.filter((other) => other !== transport)];
  }

  /** `isLegacy` is for a server that has shown that it has nothing but the handshake. */
  noteEra(isLegacy: boolean, { kind }: McpTransport): void {
    this.#isLegacy = isLegacy;
    if (this.#address === undefined) return;
    if (isLegacy) met.set(this.#address, { transport: kind, until: performance.now() + MET_FOR });
    else met.delete(this.#address);
  }

  #preferKind(kind: string | undefined): void {
    const transport = this.transports.find((each) => each.kind === kind);
    if (transport) this.prefer(transport);
  }
}
