import { concatMap, first, tap, type Observable } from 'rxjs';
import { after } from '../platform/timers.js';
import type { McpError } from '../protocol/errors.js';
import type { JsonRpcMessage } from '../protocol/json-rpc.js';

/**
 * Narrow it by `state`. `error` means that the client has given up: the next request tries again, and so may a stream
 * that is subscribed to.
 */
export type McpStatus =
  | Status<'disconnected'>
  | Status<'connecting', 'attempt' | 'delay'>
  | Status<'connected', 'protocolVersion'>
  | Status<'error', 'cause'>;

type Status<State, Sure extends keyof StatusFields = never> = { state: State } & Partial<StatusFields> &
  Pick<StatusFields, Sure>;

interface StatusFields {
  /** While connecting: which try this is, from 1. */
  attempt: number;
  /** While connecting: the pause before this try, in ms. */
  delay: number;
  /** Why the connection was lost, or the last try failed. */
  cause: McpError;
  /** Once connected: `stdio`, `sse`, `http`, or what another transport calls itself. */
  transport: string;
  /** Once connected: the revision in use. */
  protocolVersion: string;
  /** A person is being asked to log in. The timeouts of the requests that wait for that stand still. */
  awaitingLogin: boolean;
}

/** One message on the wire, with known credentials blotted out. */
export interface Traffic {
  direction: 'sent' | 'received';
  message: JsonRpcMessage;
}

/** Emits after `delay`, once the client is not reconnecting. If it has given up, this fails with its cause, or else `fault`. */
export function afterOutage(status$: Observable<McpStatus>, delay: number, fault: McpError): Observable<unknown> {
  return after(delay).pipe(
    // A waiting request would hurry the client through its attempts to reconnect.
    concatMap(() => status$),
    first(({ state }) => state !== 'connecting'),
    tap(({ state, cause }) => {
      if (state === 'error') throw cause ?? fault;
    }),
  );
}
