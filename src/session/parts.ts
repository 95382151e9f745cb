import type { AsyncContext } from '../platform/async-context.js';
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
}

export type Change = keyof SessionState['changes'];
