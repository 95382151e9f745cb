import { McpError } from '../protocol/errors.js';
import { onAbort } from '../support/abort.js';
import { excerpt, fieldsOf, messageOf, parseObject, type JsonObject } from '../support/objects.js';
import { readText } from '../transport/http/body.js';
import type { FetchInit, FetchResponse } from '../transport/http/fetch.js';
import type { Renewal } from './renewal.js';
import { label } from './urls.js';
import { abandoned, unlessAborted } from './waiting.js';

const MAX_BYTES = 2 ** 20;
const TIMEOUT = 30_000;

export interface Answer extends Pick<FetchResponse, 'status' | 'headers'> {
  /** The body's fields, from JSON or a form. None where it is neither. */
  fields: JsonObject;
}

/** One request to an authorization server, bounded in time and size. It follows no redirect unless told to. */
export async function exchange(
  renewal: Renewal,
  url: string,
  init: FetchInit,
  { fetch = renewal.fetch, ignoresBody = false } = {},
): Promise<Answer> {
  if (renewal.signal.aborted) throw abandoned();
  const controller = new AbortController();
  const { signal } = controller;
  const abort = () => controller.abort();
  const timer = setTimeout(abort, TIMEOUT);
  const stopListening = onAbort(renewal.signal, abort);
  try {
    const headers = { accept: 'application/json', ...init.headers };

    const response = await unlessAborted(fetch(url, { redirect: 'manual', ...init, headers, signal }), signal);
    const { text, truncated } = await unlessAborted(readText(response, MAX_BYTES, ignoresBody ? 0 : undefined), signal);
    return { status: response.status, headers: response.headers, fields: truncated ? {} : parseFields(text) };
  } catch (cause) {
    if (renewal.signal.aborted) throw abandoned();
    // The client's policy has refused it.
    if (cause instanceof McpError && cause.kind === 'config') throw cause;
    // The cause is left out: some HTTP clients attach the whole request to their errors.
    const reason = signal.aborted ? `no answer in ${TIMEOUT / 1000} s` : excerpt(renewal.redact(reasonOf(cause, url)));
    throw new McpError('auth', `Authorization failed, because ${label(url)} could not be reached: ${reason}`, {
      transient: true,
    });
  } finally {
    clearTimeout(timer);
    stopListening();
  }
}

function reasonOf(thrown: unknown, url: string): string {
  return messageOf(fieldsOf(thrown).cause || thrown).replaceAll(url, label(url));
}

/** Goes by the text, since the content type is often wrong. */
function parseFields(text: string): JsonObject {
  return parseObject(text) ?? (/^\w+=/.test(text) ? Object.fromEntries(new URLSearchParams(text.trim())) : {});
}

export function textOf(value: unknown): string | undefined {
  return typeof value === 'string' && value !== '' ? value : undefined;
}

export function listOf(value: unknown): string[] | undefined {
  return Array.isArray(value) ? value.filter((item) => textOf(item) !== undefined) : undefined;
}

export function isPassing(status: number): boolean {
  return status >= 500 || status === 429 || status === 408;
}

export function succeeded({ status, fields }: Answer): boolean {
  return status >= 200 && status < 300 && !fields.error;
}

/** The error for an OAuth error response. Its `status` stays unset: that field tells of the MCP server. */
export function refusal(renewal: Renewal, what: string, answer: Partial<Answer> & Pick<Answer, 'fields'>): McpError {
  const { status, headers, fields } = answer;
  const [error, description] = [fields.error, fields.error_description ?? fields.message].map((field) =>
    excerpt(renewal.redact(textOf(field) ?? '')),
  );
  const reason = [status && `HTTP ${status}`, error, description].filter(Boolean).join(', ');
  const seconds = Number(headers?.get('retry-after'));
  return new McpError('auth', `${what} failed for ${label(renewal.server)}: ${reason}`, {
    data: { error: error || undefined, status },
    transient:
      isPassing(status ?? 0) || (status !== undefined && /^(temporarily_unavailable|server_error)$/.test(error!)),
    retryAfter: seconds > 0 ? seconds * 1000 : undefined,
  });
}

function detailsOf(error: unknown): JsonObject {
  return error instanceof McpError && !error.transient ? fieldsOf(error.data) : {};
}

/** Whether an error from `refusal` is the authorization server's own no, and not an outage or a proxy's page. */
export function isDenial(error: unknown): boolean {
  const { error: code, status } = detailsOf(error);
  return code !== undefined || status === 400 || status === 401 || status === 422;
}

export function errorCodeOf(error: unknown): unknown {
  return detailsOf(error).error;
}

export function isUnknownClient(error: unknown): boolean {
  const code = errorCodeOf(error);
  return code === 'invalid_client' || code === 'unauthorized_client';
}
