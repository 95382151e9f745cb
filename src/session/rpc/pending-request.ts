import type { Subscription } from 'rxjs';
import type { McpError } from '../../protocol/errors.js';
import type { McpNotification } from '../../protocol/types/index.js';
import type { JsonObject } from '../../support/objects.js';
import type { HeaderCredentials as Credentials } from '../../transport/http/headers.js';
import type { SendOptions } from '../../transport/transport.js';
import type { Caller } from '../caller.js';
import type { Transit } from './transit.js';

/** A request as it goes on the wire. */
export interface Frame {
  method: string;
  params?: JsonObject;
  options: SendOptions;
  /** The notification that tells the server when the answer is no longer wanted, if one does. */
  cancelledBy?: string;
}

/** Whoever waits for the answer to a request. Exactly one of `resolve` and `reject` is called, unless it cancels. */
export interface ReplyHandler {
  /** The request stays open by design, so it is no sign of a busy server. */
  readonly longLived?: boolean;
  /** It opens the connection, so an error without an id can only be its own. */
  readonly opening?: boolean;
  resolve(result: unknown): void;
  reject(error: McpError): void;
  /** Gets the notifications that belong to the request. `false` keeps one from everyone else. */
  notify?(notification: McpNotification): boolean | void;
  onCredentials?(credentials: Credentials): void;
}

/** One try of a request, from when the channel takes it until it is settled. */
export interface PendingRequest {
  readonly id: number;
  readonly frame: Frame;
  readonly caller: Caller;
  readonly handler: ReplyHandler;
  readonly transit: Transit;
  /** The subscription to the transport's `send`. */
  sending: Subscription | undefined;
  /** The transport has no more to say of it: an answer can only come on the shared channel. */
  sendCompleted: boolean;
  isSettled: boolean;
}
