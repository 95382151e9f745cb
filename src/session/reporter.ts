import { amend, asMcpError, redactError, type Diagnostic, type McpError, type Report } from '../protocol/errors.js';
import { isRequest, type JsonRpcMessage } from '../protocol/json-rpc.js';
import { Broadcast } from '../support/broadcast.js';
import { withoutBigInts } from '../support/json.js';
import { redactData, Secrets } from '../support/secrets.js';
import type { Traffic } from './status.js';

/** All that the session tells people, without the secrets that it knows. */
export class Reporter {
  readonly traffic = new Broadcast<Traffic>();
  readonly stderr = new Broadcast<string>();
  readonly secrets = new Secrets();
  readonly diagnostics = new Broadcast<Diagnostic>();

  /** `label` is the server's command or URL, and `name` what a hub calls it. */
  constructor(
    readonly label: string,
    readonly name = label,
  ) {}

  readonly redact = (text: string): string => this.secrets.redact(text);

  readonly report: Report = (kind, message) => {
    if (this.diagnostics.observed) this.diagnostics.next({ kind, message: this.redact(message) });
  };

  record(direction: Traffic['direction'], message: JsonRpcMessage): void {
    if (!this.traffic.observed) return;
    const written = direction === 'sent' || isRequest(message) ? withoutBigInts(message) : message;
    this.traffic.next({ direction, message: redactData(written, this.redact) });
  }

  /** The error as a caller gets it: it says what failed and on which server. */
  explain(thrown: unknown, what: string | Described = 'The request'): McpError {
    const error = asMcpError(thrown);
    if (error.server !== undefined) return error;
    const message = `${typeof what === 'string' ? what : describeRequest(what)} failed on ${this.label}: ${error.message}`;
    return redactError(amend(error, { message, server: this.redact(this.label) }), this.redact);
  }

  close(): void {
    for (const stream of [this.diagnostics, this.traffic, this.stderr]) stream.complete();
  }
}

type Described = { method: string; params?: { name?: unknown } };

/** How errors name a request. */
export function describeRequest({ method, params }: Described): string {
  return typeof params?.name === 'string' ? `${method} "${params.name}"` : method;
}
