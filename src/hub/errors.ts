import { refusal, unsent, type McpError } from '../protocol/errors.js';
import { excerpt } from '../support/objects.js';

export function closedHub(): McpError {
  return unsent('closed', 'The hub is closed.');
}

export function unknown(kind: 'tools' | 'prompts', name: string): McpError {
  const what = kind === 'tools' ? 'tool' : 'prompt';
  return refusal(`unknown-${what}`, `The hub has no ${what} "${excerpt(name, 80)}": it is unknown, gone or excluded.`);
}
