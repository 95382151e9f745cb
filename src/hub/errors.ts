import { unsent, type McpError } from '../protocol/errors.js';

export function closedHub(): McpError {
  return unsent('closed', 'The hub is closed.');
}
