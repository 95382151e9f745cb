// What an HTTP failure says about the fate of a request. When in doubt, it is `unknown`.
import { isHandlerCode, McpError, namesLostSession } from '../../protocol/errors.js';
import { codeOf, remoteError, sameId, type RequestId } from '../../protocol/json-rpc.js';
import { excerpt, isObject, messageOf, parseObject } from '../../support/objects.js';
import { NO_SESSION_ADVICE, OPAQUE_FAILURE_ADVICE } from './default-fetch.js';
import type { FetchResponse } from './fetch.js';

const BEFORE_CONNECTING =
  /\b(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT|connect E[A-Z]+)\b|before secure TLS/;
const UNTRUSTED = /CERT|UNABLE_TO_(GET|VERIFY)|WRONG_VERSION_NUMBER|wrong version number/;

/** A request that got no HTTP answer. The original error is not kept, because its message has the whole URL. */
export function networkFailure(thrown: unknown, advice = OPAQUE_FAILURE_ADVICE): McpError {
  if (thrown instanceof McpError) return thrown;
  const origin = isObject(thrown) && isObject(thrown.cause) ? thrown.cause : thrown;
  const code = isObject(origin) && typeof origin.code === 'string' ? origin.code : undefined;
  const text = messageOf(origin)
    .replace(/^request to \S+ failed, reason:/, '')
    .replace(/(https?:\/\/[^\s?]*)\?\S*/g, '$1');
  const reason = excerpt(code && !text.includes(code) ? `${text} (${code})` : text);
  const cause = Object.assign(new Error(reason), { code });
  if (UNTRUSTED.test(reason)) {
    const message = `TLS failed: ${reason}. For a private certificate authority, set NODE_EXTRA_CA_CERTS`;
    return new McpError('transport', message, { cause, delivery: 'not-sent' });
  }
  if (BEFORE_CONNECTING.test(reason)) {
    const message = `the server cannot be reached: ${reason}. Check that it is running, and the URL`;
    return new McpError('transport', message, { cause, delivery: 'not-sent', transient: true });
  }
  const message = `the connection failed: ${reason}${code ? '' : advice}`;
  return new McpError('transport', message, { cause, delivery: 'unknown', transient: true });
}

/** Whether a browser withheld what went wrong. The server may be away, or have answered without CORS headers. */
export function isOpaque({ message }: McpError): boolean {
  return OPAQUE_FAILURE_ADVICE !== '' && message.includes(OPAQUE_FAILURE_ADVICE);
}

interface Refusal {
  error: McpError;
  /** The server no longer knows the session, and has run nothing. */
  sessionGone: boolean;
}

/** An answer with a status that is no success. `body` is redacted already. */
export function httpFailure(
  response: FetchResponse,
  body: string,
  sent: { id?: RequestId; inSession: boolean },
): Refusal {
  const { status } = response;
  const reply = parseObject(body);
  const rpcError = isObject(reply?.error) && reply.error.code != null ? reply.error : undefined;
  // An error with the request's own id comes from its handler, which may have run, whatever the status says.
  const answered = rpcError !== undefined && sent.id !== undefined && sameId(reply?.id, sent.id);
  const namesSession = namesLostSession(body);
  const advice = namesSession && !sent.inSession ? NO_SESSION_ADVICE : '';
  const summary = `HTTP ${status}${body.trim() && `: ${excerpt(body)}`}${advice}`;
  const details = {
    status,
    code: codeOf(rpcError?.code),
    data: rpcError?.data ?? undefined,
    retryAfter: retryAfter(response),
  };

  const fromHandler = answered && (!namesSession || isHandlerCode(details.code));
  const sessionGone =
    sent.inSession &&
    !fromHandler &&
    (status === 404 || status === 410 || (namesSession && [400, 401, 422].includes(status)));
  const refusal = (error: McpError) => ({ error, sessionGone });
  if (sessionGone) {
    return refusal(
      new McpError('transport', `the session has expired (${summary})`, {
        ...details,
        delivery: 'rejected',
        transient: true,
      }),
    );
  }
  if (status === 401 || status === 403) {
    const message = `the server refused access (${summary}). Check the credentials in headers, or set the auth option`;
    return refusal(new McpError('auth', message, { ...details, delivery: 'rejected' }));
  }
  const busy = status === 429 || status === 408 || status === 425;
  const unavailable = status >= 502 && status <= 504;
  if (answered && !busy && !unavailable) return refusal(remoteError(rpcError, { status }));
  const refused = status >= 400 && status < 500;
  const kind = rpcError && refused && !busy ? 'remote' : 'transport';
  const transient = busy || (status >= 500 && status !== 501);
  return refusal(new McpError(kind, summary, { ...details, delivery: refused ? 'rejected' : 'unknown', transient }));
}

function retryAfter(response: FetchResponse): number | undefined {
  const header = response.headers.get('retry-after');
  if (!header) return undefined;
  const wait = /^\d+(\.\d+)?$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return Number.isNaN(wait) ? undefined : Math.max(0, wait);
}
