import { nearest } from '../support/nearest.js';
import { configError, type McpError } from './errors.js';

/** The names that other clients, or other places of this one, have for the same thing. */
const SYNONYMS = new Map([
  ['authProvider', 'auth'],
  ['requestInit', 'headers'],
  ['timeout', 'requestTimeout'],
  ['requestTimeout', 'timeout'],
]);

/** Where the options that are often misplaced belong. It serves the message alone. */
const PLACES = Object.entries({
  "beside the server's url": /^(headers|allowedOrigins)$/,
  "beside the server's command": /^(args|env|inheritEnv|cwd)$/,
  'in the options of a client or hub':
    /^(policy|(request|initialization)Timeout|protocolVersion|retry|reconnect|roots|sampling|elicitation|interceptors)$/,
  "in a client's options, or in a hub's entry": /^auth$/,
  'in the options of a hub':
    /^(approve|pinnedTools|lazy|idleTimeout|maxConcurrency|\w+Filter|(in|ex)clude(Tools|Servers))$/,
  'in the options of a request': /^(timeout|maxTotalTimeout|signal|context|meta)$/,
});

/** `known` has the names that this place takes, and `path` leads to it. */
export function unknownOption(name: string, known: string[], path = ''): McpError {
  return configError(`"${path}${name}" is not an option here. ${adviceOn(name, known, path)}`.trim());
}

function adviceOn(name: string, known: string[], path: string): string {
  const synonym = SYNONYMS.get(name);
  const meant = nearest(name, known) ?? known.find((each) => each === synonym);
  if (meant) return `Did you mean "${path}${meant}"?`;
  for (const [place, names] of PLACES) {
    if (names.test(name)) return `It belongs ${place}.`;
    if (synonym && names.test(synonym)) return `Give "${synonym}" ${place}.`;
  }
  return '';
}
