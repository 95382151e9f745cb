import type { Diagnostic, Report } from '../protocol/diagnostic.js';
import { amend, McpError } from '../protocol/errors.js';
import type { LoggingLevel, McpNotification } from '../protocol/types/index.js';
import { Broadcast } from '../support/broadcast.js';
import { messageOf } from '../support/objects.js';
import { Secrets } from '../support/secrets.js';
import { KeepAlive } from '../support/timers.js';
import { Clock } from './clock.js';
import { Inputs } from './inputs.js';
import type { Settings } from './options.js';
import type { Traffic } from './status.js';

/** Holds what a server has said, and must learn before any subscriber that it may no longer be true. */
export interface Memory {
  notice(notificationMethod: string): void;
  forget(): void;
}

/** What the parts of one session share, and what outlives its connections. */
export class Scope {
  readonly clock = new Clock();
  readonly secrets = new Secrets();
  readonly keepAlive = new KeepAlive();
  readonly notifications = new Broadcast<McpNotification>();
  readonly diagnostics = new Broadcast<Diagnostic>();
  readonly traffic = new Broadcast<Traffic>();
  readonly stderr = new Broadcast<string>();
  /** Emits once, when the session is closed. */
  readonly closing = new Broadcast<McpError>();
  readonly inputs: Inputs;
  memories: Memory[] = [];
  logLevel: LoggingLevel | undefined;
  /** While there are any, every request asks for progress. */
  progressWatchers = 0;
  private lastId = 0;

  readonly report: Report = (kind, message) => {
    if (this.diagnostics.observed) this.diagnostics.next({ kind, message: this.secrets.redact(message) });
  };

  constructor(
    readonly label: string,
    readonly settings: Settings,
  ) {
    this.inputs = new Inputs(settings, this.report);
  }

  nextId(): number {
    return ++this.lastId;
  }

  announce(notification: McpNotification): void {
    const { method } = notification;
    // Logs come in floods, and change nothing.
    if (method !== 'notifications/message') for (const memory of this.memories) memory.notice(method);
    this.notifications.next(notification);
  }

  forgetServer(): void {
    for (const memory of this.memories) memory.forget();
  }

  /** The error as a caller gets it: it says what failed and on which server, and holds no known secret. */
  explain(thrown: unknown, what: string): McpError {
    const error = asMcpError(thrown);
    if (error.server !== undefined) return error;
    return this.redacted(error, `${what} failed on ${this.label}: ${error.message}`, this.secrets.redact(this.label));
  }

  private redacted(error: McpError, message = error.message, server = error.server): McpError {
    const { cause } = error;
    return amend(error, {
      message: this.secrets.redact(message),
      server,
      data: this.secrets.redactData(error.data),
      cause:
        cause instanceof McpError && cause.server === undefined && cause.kind === 'remote'
          ? this.redacted(cause)
          : cause,
    });
  }

  finish(): void {
    for (const stream of [this.closing, this.notifications, this.diagnostics, this.traffic, this.stderr])
      stream.complete();
    this.keepAlive.dispose();
    this.forgetServer();
  }
}

/** A user's transport may fail with anything. */
export function asMcpError(thrown: unknown): McpError {
  if (thrown instanceof McpError) return thrown;
  return new McpError('transport', messageOf(thrown), { cause: thrown, delivery: 'unknown', transient: true });
}

export function closedError(delivery: 'not-sent' | 'unknown'): McpError {
  return new McpError('closed', 'the client is closed', { delivery });
}

export function timeoutError(
  duration: number,
  delivery: 'not-sent' | 'unknown' = 'unknown',
  cause?: McpError,
): McpError {
  const what = cause
    ? `the server was not back within ${duration} ms (${cause.message})`
    : `no answer within ${duration} ms`;
  const message = `${what}. To wait longer, raise the client's requestTimeout, or pass { timeout } with the request`;
  return new McpError('timeout', message, { cause, delivery, transient: true });
}
