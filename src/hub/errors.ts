import { McpError, type McpErrorKind } from '../protocol/errors.js';

/** For a request that the hub has not passed on to any server. */
export function unsent(kind: McpErrorKind, message: string, cause?: unknown): McpError {
  return new McpError(kind, message, { delivery: 'not-sent', cause });
}

export function refusal(message: string, cause?: unknown): McpError {
  return unsent('config', message, cause);
}

export function closedHub(): McpError {
  return unsent('closed', 'The hub is closed.');
}
