import { McpError, type McpErrorReason } from '../index.js';
import { withoutAdvice } from '../protocol/errors.js';
import { detailsOf } from '../providers/error-details.js';
import { nearest } from '../support/matching.js';
import { fieldsOf, itemsOf, messageOf } from '../support/objects.js';

export const Status = {
  ok: 0,
  /** The tool failed, or the server answered with an error. */
  failed: 1,
  /** The command line or a config file is wrong. */
  usage: 2,
  /** A server could not be started or reached, refused access, or did not answer in time. */
  unavailable: 3,
};

/** Ends the command with a message that is complete as it stands. */
export class Failure extends Error {
  constructor(
    message: string,
    readonly status = Status.usage,
  ) {
    super(message);
  }
}

export function statusOf(error: unknown): number {
  if (!(error instanceof McpError)) return error instanceof Failure ? error.status : Status.failed;
  if (error.kind === 'config') return Status.usage;
  return ['remote', 'protocol', 'unsupported'].includes(error.kind) ? Status.failed : Status.unavailable;
}

/** An `McpError`, or the `lastError` of a hub's server. */
export type Fault = Pick<McpError, 'reason' | 'message' | 'advice' | 'data'>;

const LOG_IN = 'Log in with "rx-mcp login" and its URL or name';
const CHOOSE_SERVER = 'Say which server to ask, with --server.';

/** It takes the place of the library's own advice, which names options that a shell does not have. */
const ADVICE: Partial<Record<McpErrorReason, string>> = {
  'command-not-found': 'Check the spelling, and PATH. A desktop host often has a shorter one than a shell.',
  'command-not-executable': 'Make it executable, or name its interpreter as the command.',
  'process-exited':
    'Run its command by hand. It inherits few variables here: give it those that it needs, in "env" or with --env.',
  'unknown-resource': CHOOSE_SERVER,
  'ambiguous-resource': CHOOSE_SERVER,
  'missing-variable': 'Set the variable in this shell.',
  'missing-input': 'Only the editor can ask for an input. Write ${env:NAME} in its place, and set that variable.',
  'not-ready': 'Check that it speaks MCP and waits for no input. If it is only slow, raise --timeout.',
  unreachable: 'Start the server, or mend its host and port. HTTPS_PROXY and NO_PROXY are followed.',
  'wrong-endpoint': 'Check the path of the URL, which often ends in /mcp or /sse.',
  'login-required': `${LOG_IN}.`,
  'bad-credentials': `${LOG_IN}, or give it a valid token.`,
  timeout: 'To wait longer, raise --timeout; 0 waits without end.',
};

export function adviceFor({ reason, data }: Fault): string | undefined {
  const scopes = itemsOf(ADVICE[reason]?.startsWith(LOG_IN) && fieldsOf(data).scopes);
  return scopes.length > 0 ? `${LOG_IN}, adding --scope for each of: ${scopes.join(', ')}.` : ADVICE[reason];
}

/** The message, without the advice that `adviceFor` replaces. */
export function causeOf(fault: Fault): string {
  return fault.reason in ADVICE ? withoutAdvice(fault) : fault.message;
}

export function describeFailure(fault: Fault): string {
  return [causeOf(fault), adviceFor(fault)].filter(Boolean).join('\n');
}

export function explain(error: unknown): string {
  return error instanceof McpError ? [describeFailure(error), ...detailsOf(error)].join('\n') : messageOf(error);
}

const MOST_LISTED = 12;

/** The nearest name, or else those that there are. */
export function didYouMean(word: string, names: string[], guess = nearest(word, names)): string {
  if (guess) return `Did you mean ${guess}?`;
  const rest = names.length > MOST_LISTED ? ` and ${names.length - MOST_LISTED} more` : '';
  return `There are: ${names.slice(0, MOST_LISTED).join(', ') || 'none'}${rest}.`;
}
