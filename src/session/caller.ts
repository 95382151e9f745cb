import { HAS_ASYNC_CONTEXT, type AsyncContext } from '../platform/async-context.js';
import type { Clock } from './clock.js';
import type { HandlerContext, QuestionHandlers } from './options.js';

/** On whose behalf something is sent. It travels with a request from subscription to settlement. */
export interface Caller {
  /** The functions that give credentials, and the handlers, run in it and get what it was given. */
  readonly context: AsyncContext;
  readonly clock: Clock;
  /** What was asked for, which the server's questions are about. */
  readonly request?: HandlerContext['request'];
  /** Those that were given for this call alone. */
  readonly handlers?: QuestionHandlers;
}

/** Whether work in this context can be told from the client's own. */
export function namesCaller({ given }: AsyncContext): boolean {
  return HAS_ASYNC_CONTEXT || given !== undefined;
}
