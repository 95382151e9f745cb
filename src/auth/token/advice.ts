import { amend, type McpError } from '../../protocol/errors.js';
import type { Answer } from '../exchange.js';
import { overrideHint } from '../urls.js';
import { aspectsNamedIn } from './forms.js';

/** Adds the way out to a provider's refusal, where that is the application's to choose. */
export function withAdvice(error: McpError, fields: Answer['fields'], server: URL, namedResource: boolean): McpError {
  const named = error.transient ? [] : aspectsNamedIn(fields);
  const advice = [
    named.includes('resource') &&
      namedResource &&
      `If the provider cannot take the "resource" parameter, ${overrideHint(server, 'resource', false)}. ` +
        'Its tokens are then not bound to this server, unless their scopes bind them.',
    named.includes('scope') && 'The option "scopes" says which scopes to ask for.',
  ].filter(Boolean);
  return advice.length > 0
    ? amend(error, { message: `${error.message.replace(/\.$/, '')}. ${advice.join(' ')}` })
    : error;
}
