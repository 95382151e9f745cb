import type { Tool } from '../protocol/types/index.js';
import { redactData } from '../support/secrets.js';
import type { McpTransport } from '../transport/transport.js';
import type { Connections } from './connection/connections.js';
import type { Handlers } from './handlers.js';
import type { SessionOptions } from './options.js';
import type { Reporter } from './reporter.js';
import { openState, sealState, type ClientState, type Findings, type Owner } from './saved-state.js';

/** The saved state of one session: that which it was given, and that which it gives. */
export class StateSaver {
  readonly given: { findings?: Findings; fault?: string } = {};
  readonly #transport: McpTransport;
  readonly #auth: SessionOptions['auth'];

  constructor(
    transport: McpTransport,
    { state, auth, protocolVersion: pinned }: SessionOptions,
    private readonly handlers: Handlers,
    private readonly reporter: Reporter,
  ) {
    this.#transport = transport;
    this.#auth = auth;
    if (state == null) return;
    const opened = openState(state, this.#owner());
    const isOtherRevision = pinned && opened.findings && opened.findings.protocolVersion !== pinned;
    this.given = isOtherRevision ? { fault: `is not of the revision ${pinned}, so it is not used` } : opened;
  }

  save({ latest, wasOpenedForCaller }: Connections, tools: Tool[] | undefined): ClientState {
    if (!latest) return sealState(this.#owner(), this.given.findings);
    latest.isShared = true;
    const { redact } = this.reporter;
    const { kind, session } = latest.channel.transport;
    const { protocolVersion, capabilities, serverInfo, instructions } = latest.dialect.server;
    // A server may echo a credential. A definition with a blot in it would mislead, so it is listed again instead.
    const json = JSON.stringify(tools ?? []);
    return sealState(this.#owner(), {
      transport: kind,
      protocolVersion,
      sessionId: session?.id(),
      needsCaller: wasOpenedForCaller || undefined,
      ...redactData({ capabilities, serverInfo, instructions }, redact),
      tools: redact(json) === json ? tools : undefined,
    });
  }

  #owner(): Owner {
    const { address = this.#transport.label, credentials } = this.#transport.identity?.() ?? {};
    return {
      server: address,
      credentials: [credentials, this.#auth?.identity?.()],
      offer: [this.handlers.capabilities, this.handlers.roots.list()],
    };
  }
}
