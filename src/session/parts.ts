import type { AsyncContext } from '../platform/async-context.js';
import type { Clock } from './clock.js';
import type { Handlers } from './handlers.js';
import type { Reporter } from './reporter.js';
import type { Settings } from './settings.js';
import type { SessionState } from './state.js';

/** What outlives a connection, and is shared by all that a session makes. */
export interface SessionParts {
  settings: Settings;
  state: SessionState;
  handlers: Handlers;
  reporter: Reporter;
  /** Stands still during any login. */
  loginClock: Clock;
  /** Where the client was made. What belongs to no caller runs in it. */
  clientContext: AsyncContext;
}
