import { McpError } from '../index.js';
import { ErrorCode } from '../protocol/errors.js';
import { fieldsOf } from '../support/objects.js';
import type { Frame } from './position.js';

const NOT_FOUND = -32023;
const EXHAUSTED = -32025;
const UNSUPPORTED = -32026;
const CALLBACK_FAILED = -32027;

/**
 * - `refused`: the server does not deliver in this way
 * - `changed`: the event type is no longer as it was listed
 * - `passing`: trying again may help
 */
export type Fault = 'refused' | 'changed' | 'passing' | 'final';

export function faultOf({ code, data, transient }: McpError): Fault {
  const { feature, reason } = fieldsOf(data);
  if (code === ErrorCode.methodNotFound || (code === UNSUPPORTED && feature === 'deliveryMode')) return 'refused';
  if (code === ErrorCode.headerMismatch || (code === UNSUPPORTED && reason === 'schema_changed')) return 'changed';
  // A server may count a cut stream against its quota until it notices the cut.
  return transient || code === ErrorCode.internal || code === EXHAUSTED ? 'passing' : 'final';
}

export function refusesCursor({ code }: McpError): boolean {
  return code === UNSUPPORTED;
}

export function remoteError(what: string, frame: Frame): McpError {
  const { code, message = 'no reason given', data } = fieldsOf(frame.error);
  return new McpError('remote', `${what}: ${String(message)}`, { code: Number(code) || undefined, data });
}

export function lacksSubscription({ code, data }: McpError): boolean {
  return code === NOT_FOUND && fieldsOf(data).kind === 'subscription';
}

export function failedToReachWebhook({ code }: McpError): boolean {
  return code === CALLBACK_FAILED;
}
