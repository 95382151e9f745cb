import { amend, asMcpError, type McpError } from '../protocol/errors.js';
import { fieldsOf } from '../support/objects.js';
import { withoutCredentials } from '../support/secrets.js';

/** How one call has ended. It holds no arguments and no result. */
export interface CallRecord {
  /** The server's name in a hub; otherwise its command or URL. A hub's lists, and a name that fits no server, have none. */
  server?: string;
  method: string;
  /** That of the tool or prompt as it was called, or a resource's URI without its query. */
  name?: string;
  context?: unknown;
  /** `cancelled`: the caller unsubscribed, or its signal aborted. */
  outcome: 'ok' | 'tool-error' | 'failed' | 'cancelled';
  /** Without `data` and `cause`, which may hold a result. */
  error?: McpError;
  /** 1, and one more for each retry. 0 if the call came to no request of its own. */
  attempts: number;
  /** In ms, with all waits. */
  duration: number;
}

type Ending = { result: unknown } | { error: unknown };

/** Gathers the record of one call. There is one only while somebody listens. */
export class Tally {
  attempts = 0;
  #hasEnded = false;
  readonly #startedAt = performance.now();

  constructor(
    readonly subject: Pick<CallRecord, 'server' | 'method' | 'name' | 'context'>,
    private readonly emit: (record: CallRecord) => void,
  ) {}

  /** Without an `ending`, the caller has left. Only the first end counts. */
  end(ending?: Ending): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    const duration = performance.now() - this.#startedAt;
    this.emit({ ...this.subject, ...outcomeOf(ending), attempts: this.attempts, duration });
  }
}

export function nameIn(params: unknown): string | undefined {
  const { name, uri } = fieldsOf(params);
  if (typeof uri === 'string') return withoutCredentials(uri);
  return typeof name === 'string' ? name : undefined;
}

function outcomeOf(ending: Ending | undefined): Pick<CallRecord, 'outcome' | 'error'> {
  if (!ending) return { outcome: 'cancelled' };
  if ('result' in ending) return { outcome: fieldsOf(ending.result).isError === true ? 'tool-error' : 'ok' };
  const error = amend(asMcpError(ending.error), { data: undefined, cause: undefined });
  return { outcome: error.reason === 'aborted' ? 'cancelled' : 'failed', error };
}
