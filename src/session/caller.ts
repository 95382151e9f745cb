import type { AsyncContext } from '../support/async-context.js';
import type { Clock } from './clock.js';

/** On whose behalf something is sent. It travels with a request from subscription to settlement. */
export interface Caller {
  /** The functions that give credentials, and the handlers, run in it. */
  readonly context: AsyncContext;
  readonly clock: Clock;
}
