import type { LoggingLevel, McpNotification } from '../protocol/types/index.js';
import { Broadcast } from '../support/broadcast.js';
import { ProgressTokens } from './progress-tokens.js';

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
  logLevel: LoggingLevel | undefined;
  private lastId = 0;

  nextId(): number {
    return ++this.lastId;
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
