import { AsyncContext } from '../support/async-context.js';
import { Clock } from './clock.js';
import { Handlers } from './handlers.js';
import { Reporter } from './reporter.js';
import type { Settings } from './settings.js';
import { SessionState } from './state.js';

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
