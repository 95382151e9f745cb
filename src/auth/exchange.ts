// One request to an authorization server, and what its answer amounts to.
import { merge } from 'rxjs';
import { McpError } from '../protocol/errors.js';
import { runHandler } from '../support/awaitable.js';
import { excerpt, fieldsOf, messageOf, parseObject, type JsonObject } from '../support/objects.js';
import { DEFAULT_HEADERS } from '../transport/http/default-fetch.js';
import { isBusy } from '../transport/http/failures.js';
import { readText, retryAfterIn, succeeded, type FetchInit, type FetchResponse } from '../transport/http/fetch.js';
import { textOf } from './encoding.js';
import type { Renewal } from './renewal.js';
import { label } from './urls.js';
import { abandoned, authError, failAfter, unlessAborted } from './waiting.js';

const MAX_BYTES = 2 ** 20;
const TIMEOUT = 30_000;

export interface Answer extends Pick<FetchResponse, 'status' | 'headers'> {
  /** The body's fields, from JSON or a form. None where it is neither. */
  fields: JsonObject;
}

/** It is bounded in time and size, and follows no redirect unless told to. */
export async function exchange(
  renewal: Renewal,
  url: string,
  init?: Partial<FetchInit>,
  { fetch = renewal.client.fetch, ignoresBody = false } = {},
): Promise<Answer> {
  if (renewal.signal.aborted) throw abandoned();
  const answer$ = runHandler(async (signal) => {
    const headers = { ...DEFAULT_HEADERS, accept: 'application/json', ...init?.headers };
    const response = await fetch(url, { method: 'GET', redirect: 'manual', ...init, headers, signal });
    const text = await readText(response, MAX_BYTES, ignoresBody ? 0 : undefined);
    // It goes by the text, since the content type is often wrong.
    const fields = /^\w+=/.test(text) ? Object.fromEntries(new URLSearchParams(text.trim())) : parseObject(text);
    return { status: response.status, headers: response.headers, fields: fields ?? {} };
  });
  const silence$ = failAfter(TIMEOUT, () => new Error(`no answer in ${TIMEOUT / 1000} s`));
  try {
    return (await unlessAborted(merge(answer$, silence$), renewal.signal))!;
  } catch (cause) {
    if (renewal.signal.aborted) throw abandoned();
    // The client's policy has refused it.
    if (cause instanceof McpError && cause.kind === 'config') throw cause;
    // The cause is left out: some HTTP clients attach the whole request to their errors.
    const words = messageOf(fieldsOf(cause).cause || cause).replaceAll(url, label(url));
    const reason = excerpt(renewal.secrets.redact(words));
    throw authError(`Authorization failed, because ${label(url)} could not be reached: ${reason}`, { transient: true });
  }
}

export function isPassing(status: number): boolean {
  return status >= 500 || isBusy(status);
}

export function isGranted(answer: Answer): boolean {
  return succeeded(answer) && !answer.fields.error;
}

/** The error for an OAuth error response. Its `status` stays unset: that field tells of the MCP server. */
export function oauthError(
  renewal: Renewal,
  what: string,
  { status, headers, fields = {} }: Partial<Answer>,
): McpError {
  const shown = (field: unknown) => excerpt(renewal.secrets.redact(textOf(field) ?? ''));
  const error = shown(fields.error);
  const reason = [status && `HTTP ${status}`, error, shown(fields.error_description ?? fields.message)];
  return authError(`${what} failed for ${renewal.label}: ${reason.filter(Boolean).join(', ')}`, {
    data: { error: error || undefined, status },
    transient: status !== undefined && (isPassing(status) || /^(temporarily_unavailable|server_error)$/.test(error)),
    retryAfter: headers && retryAfterIn(headers),
  });
}

/** The code, or else the status, of the authorization server's own no. An outage or a proxy's page gives nothing. */
export function denialIn(error: unknown): unknown {
  if (!(error instanceof McpError) || error.transient) return undefined;
  const { error: code, status } = fieldsOf(error.data);
  return code ?? [400, 401, 422].find((each) => each === status);
}
