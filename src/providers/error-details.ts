// What a model, or a person at a terminal, needs of an error beside its message. The client has redacted all of it.
import { elicitationsIn, McpError } from '../protocol/errors.js';
import type { CallToolResult } from '../protocol/types.js';
import { asText, excerpt } from '../support/objects.js';

const LONGEST_DETAILS = 2000;

export const MISFIT_NOTE = 'The tool has run, but its result does not fit its output schema.';

/** Lines with the pages that a server wants visited first, or else with its error's `data`. */
export function detailsOf(error: unknown): string[] {
  if (!(error instanceof McpError) || error.kind !== 'remote' || error.data === undefined) return [];
  const visits = elicitationsIn(error)
    .filter(({ url }) => /^https?:\S{1,8000}$/.test(asText(url ?? '')))
    .slice(0, 5)
    .map(({ url, message }) => `The user has to open this page first: ${url} ${excerpt(asText(message ?? ''))}`);
  return visits.length > 0 ? visits : [`Details: ${excerpt(asText(error.data), LONGEST_DETAILS)}`];
}

/** The result that an error holds if only the output schema stood in its way. Told of a failure, a model would run the tool again. */
export function misfitIn(error: unknown): CallToolResult | undefined {
  return error instanceof McpError && error.reason === 'bad-output' ? (error.data as CallToolResult) : undefined;
}
