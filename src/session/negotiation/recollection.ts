import { STATELESS_VERSION } from '../../protocol/versions.js';
import { Recent } from '../../support/recent.js';
import type { McpTransport } from '../../transport/transport.js';
import type { Findings } from '../saved-state.js';
import type { Settings } from '../settings.js';

/** A server of both eras never refuses the handshake, so it has to be asked anew now and then. */
const MET_FOR = 10 * 60_000;

/** The servers of the handshake era that any client of this process has met, by address. */
const met = new Recent<string, { transport: string | undefined; until: number }>(10_000);

/**
 * What is believed of a server before it is asked: from this client's last connection, a saved state, or another client
 * of this process. It is tried first, and dropped when it stops working.
 */
export class Recollection {
  /** The likeliest first. */
  transports: McpTransport[];
  readonly #address: string | undefined;
  #knowsHandshake: boolean | undefined;
  #saved: Findings | undefined;

  constructor(
    transports: McpTransport[],
    saved: Findings | undefined,
    private readonly settings: Pick<Settings, 'negotiation'>,
  ) {
    const identity = transports[0]?.identity?.();
    this.transports = transports;
    this.#address = identity && JSON.stringify(identity.address);
    this.#saved = saved;
    if (!saved) return;
    this.#knowsHandshake = saved.protocolVersion !== STATELESS_VERSION;
    this.#preferKind(saved.transport);
  }

  get startsWithHandshake(): boolean {
    return this.#knowsHandshake === true || this.settings.negotiation === 'handshake-first';
  }

  /** Before a first connection, takes over what the other clients know by now. */
  consult(): void {
    const known = this.#address === undefined ? undefined : met.get(this.#address);
    if (this.#knowsHandshake !== undefined || !known || performance.now() > known.until) return;
    this.#knowsHandshake = true;
    this.#preferKind(known.transport);
  }

  /** Gives the saved state once, if it is enough to go on from without asking the server. */
  takeResumable(): Findings | undefined {
    const saved = this.#saved;
    this.#saved = undefined;
    const needsNoHandshake = saved?.protocolVersion === STATELESS_VERSION || saved?.sessionId !== undefined;
    return saved?.capabilities && saved.transport === 'http' && needsNoHandshake ? saved : undefined;
  }

  prefer(transport: McpTransport): void {
    this.transports = [transport, ...this.transports.filter((other) => other !== transport)];
  }

  /** For a server that has shown that it has nothing but the handshake. */
  learnHandshake(transport: McpTransport): void {
    this.#knowsHandshake = true;
    if (this.#address === undefined) return;
    met.set(this.#address, { transport: transport.kind, until: performance.now() + MET_FOR });
  }

  forgetHandshake(): void {
    this.#knowsHandshake = false;
    if (this.#address !== undefined) met.delete(this.#address);
  }

  #preferKind(kind: string | undefined): void {
    const transport = this.transports.find((each) => each.kind === kind);
    if (transport) this.prefer(transport);
  }
}
