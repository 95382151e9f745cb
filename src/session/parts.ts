import type { AsyncContext } from '../platform/async-context.js';
import type { McpError } from '../protocol/errors.js';
import { isHousekeeping } from '../protocol/methods.js';
import type { LoggingLevel, McpNotification } from '../protocol/types.js';
import { Broadcast } from '../support/broadcast.js';
import type { Handlers } from './handlers.js';
import type { Owner } from './owner.js';
import { ProgressTokens } from './progress-tokens.js';
import type { Reporter } from './reporter.js';
import type { Settings } from './settings.js';

/** What all the partitions of a session share. */
export interface SessionParts {
  settings: Settings;
  handlers: Handlers;
  reporter: Reporter;
  owner: Owner;
  state: SessionState;
}

/** The same, for all that belongs to one partition. */
export interface PartitionParts extends SessionParts {
  /** In whose name a request goes that belongs to no call: the user's latest caller, or nobody. */
  user: User;
  isNobody: boolean;
  /** Hands a notification to those who listen. */
  announce(notification: McpNotification): void;
}

export interface User {
  context: AsyncContext;
  headers?: Record<string, string>;
}

/** One call, with all its tries, does not make a server a failing one. */
const FAILURES_IN_A_ROW = 5;

/** What outlives the connections. */
export class SessionState {
  readonly notifications = new Broadcast<McpNotification>();
  readonly progress = new ProgressTokens();
  /** How often any connection has brought each notification that outdates a list or a result. */
  readonly changes = {
    'notifications/tools/list_changed': 0,
    'notifications/prompts/list_changed': 0,
    'notifications/resources/list_changed': 0,
    'notifications/resources/updated': 0,
  };
  /** How many subscribers want these. The server is asked for them while there are any. */
  readonly watchers = { logs: 0, progress: 0 };
  logLevel: LoggingLevel | undefined;
  lastId = 0;
  /** The fault of a server that is connected and fails one request after another, until it answers one. */
  readonly failing = new Broadcast<McpError | null>(null);
  #failures = 0;
  #lastFailed: string | undefined;

  /** A try has ended. What is the client's fault or one user's says nothing of the server. */
  noteTry(method: string, error?: McpError): void {
    if (error && isServersFault(error)) {
      this.#lastFailed = method;
      if (++this.#failures === FAILURES_IN_A_ROW) this.failing.next(error);
    } else if (this.#failures > 0 && (!error || error.kind === 'remote')) {
      // A server whose tools all fail may well go on listing them.
      if (isHousekeeping(method) && method !== this.#lastFailed) return;
      if (this.#failures >= FAILURES_IN_A_ROW) this.failing.next(null);
      this.#failures = 0;
    }
  }
}

function isServersFault({ kind, status }: McpError): boolean {
  return status === undefined ? kind === 'transport' || kind === 'timeout' : status >= 500 && kind !== 'auth';
}

export type Change = keyof SessionState['changes'];
