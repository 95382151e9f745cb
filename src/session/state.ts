import type { LoggingLevel, McpNotification } from '../protocol/types/index.js';
import { Broadcast } from '../support/broadcast.js';
import { Tally } from '../support/tally.js';
import { ProgressTokens, SHARED_IDS } from './progress-tokens.js';

/** Holds what a server has said, and must learn before any subscriber that it may no longer be true. */
export interface Memory {
  notice(notificationMethod: string): void;
  forget(): void;
}

/** What outlives the connections of a session. */
export class SessionState {
  readonly notifications = new Broadcast<McpNotification>();
  readonly progress = new ProgressTokens();
  readonly #memories: Memory[] = [];
  /** What needs the server although no call is under way, such as a watched resource. */
  readonly uses = new Tally();
  /** The cancellations, answers and lists that are on their way. No call waits for them, but a drain does. */
  readonly errands = new Tally();
  logLevel: LoggingLevel | undefined;
  #firstId = 0;
  #idsTaken = 0;

  nextId(): number {
    return this.#firstId + ++this.#idsTaken;
  }

  /** Other processes may be using a resumed session too, so each starts its ids at a random place. */
  chooseIds(isSessionShared: boolean): void {
    this.#firstId = isSessionShared ? SHARED_IDS.first + randomBelow(SHARED_IDS.count) : 0;
  }

  remember(memory: Memory): void {
    this.#memories.push(memory);
  }

  announce(notification: McpNotification): void {
    for (const memory of this.#memories) memory.notice(notification.method);
    this.notifications.next(notification);
  }

  forgetServer(): void {
    for (const memory of this.#memories) memory.forget();
  }
}

/** Not `Math.random`, which gives the same numbers in processes that were started from one snapshot. */
function randomBelow(limit: number): number {
  const [random = 0n] = crypto.getRandomValues(new BigUint64Array(1));
  return Number(random % BigInt(limit));
}
