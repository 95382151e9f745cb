// What an HTTP failure says about the fate of a request. When in doubt, it is `unknown`.
import {
  ErrorCode,
  McpError,
  passingFault,
  redactError,
  signsInWords,
  withSigns,
  type McpErrorDetails,
  type McpErrorKind,
  type Sign,
} from '../../protocol/errors.js';
import { codeOf, remoteError, sameId, type RequestId } from '../../protocol/json-rpc.js';
import { parseJson } from '../../support/json.js';
import { excerpt, isObject, messageOf, parseObject } from '../../support/objects.js';
import { challengeOf, retryAfterIn, type FetchResponse } from './fetch.js';
import { NO_SESSION_ADVICE, OPAQUE_FAILURE_ADVICE } from './user-agent.js';

const BEFORE_CONNECTING = /\b(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT|(?<=connect )E[A-Z]+)\b/;

/** An alert comes from the server, so the certificate that it speaks of is the client's. Before TLS 1.3 it is vaguer. */
const WANTS_CERTIFICATE = /alert[ _]((\w+[ _])?(certificate|unknown[ _]ca)|handshake[ _]failure)/i;
const UNTRUSTED = /CERT|UNABLE_TO_(GET|VERIFY)|WRONG_VERSION_NUMBER|wrong version number/;

const OF_OTHER_TRANSPORT = [400, 404, 405, 406, 415, 501];

/** A request that got no HTTP answer. The original error is not kept, because its message has the whole URL. */
export function networkFailure(thrown: unknown): McpError {
  if (thrown instanceof McpError) return thrown;
  const cause = causeOf(thrown);
  const { code, message: reason } = cause;
  if (WANTS_CERTIFICATE.test(reason) || UNTRUSTED.test(reason)) {
    const advice = WANTS_CERTIFICATE.test(reason)
      ? 'If the server demands a client certificate (mutual TLS), give the option fetch a function that presents one'
      : 'For a private certificate authority, set NODE_EXTRA_CA_CERTS';
    return new McpError('transport', `TLS failed: ${reason}`, { advice, cause, delivery: 'not-sent' });
  }
  if (BEFORE_CONNECTING.test(reason) || reason.includes('before secure TLS'))
    return unreachable(`the server cannot be reached: ${reason}`, 'Check that it is running, and the URL', cause);
  const advice = code ? undefined : OPAQUE_FAILURE_ADVICE;
  const isOpaque = advice !== undefined;
  const details = { advice, cause, delivery: 'unknown', transient: true } as const;
  return withSigns(new McpError('transport', `the connection failed: ${reason}`, details), [
    code === 'ECONNRESET' && 'stale-socket',
    isOpaque && 'opaque',
    // Servers seldom put CORS headers on the 404 or 405 that would point to the other transport.
    isOpaque && 'wrong-transport',
    // Without a code it may be a custom `fetch` that found no user.
    !code && 'wrong-credentials',
  ]);
}

export function unreachable(message: string, advice: string, cause?: unknown): McpError {
  return new McpError('transport', message, {
    reason: 'unreachable',
    advice,
    cause,
    delivery: 'not-sent',
    transient: true,
  });
}

/** The server had the request by now, whatever the reason says. */
export function brokenBody(thrown: unknown): McpError {
  const cause = causeOf(thrown);
  return passingFault(`the connection failed: ${cause.message}`, 'unknown', cause);
}

/** Why no connection was made, if none was. */
export function codeBeforeConnecting(thrown: unknown): string | undefined {
  return BEFORE_CONNECTING.exec(causeOf(thrown).message)?.[0];
}

function causeOf(thrown: unknown): Error & { code?: string } {
  const origin = isObject(thrown) && isObject(thrown.cause) ? thrown.cause : thrown;
  const code = isObject(origin) && typeof origin.code === 'string' ? origin.code : undefined;
  const text = messageOf(origin)
    .replace(/^request to \S+ failed, reason:/, '')
    .replace(/(https?:\/\/[^\s?]*)\?\S*/g, '$1');
  return Object.assign(new Error(excerpt(code && !text.includes(code) ? `${text} (${code})` : text)), { code });
}

export function isBusy(status: number): boolean {
  return status === 429 || status === 408 || status === 425;
}

/** A successful status over something that is no MCP of this transport. */
export function wrongEndpoint(kind: McpErrorKind, message: string, details: McpErrorDetails): McpError {
  const error = new McpError(kind, message, { reason: 'wrong-endpoint', delivery: 'unknown', ...details });
  return withSigns(error, ['wrong-transport']);
}

/** Some servers answer 401 to a session that they do not know, however good the token is. */
export function blamesSession(status: number, body: string): boolean {
  return status === 401 && signsInWords(body).includes('doubtful-session');
}

interface Sent {
  id?: RequestId;
  inSession: boolean;
  redact(text: string): string;
}

/** An answer with a status that is no success. `turnedAway`: the session is lost, and no handler has seen the request. */
export function httpFailure(
  response: FetchResponse,
  body: string,
  sent: Sent,
): { error: McpError; turnedAway: boolean } {
  const { status } = response;
  const reply = parseObject(body, parseJson);
  const rpcError = isObject(reply?.error) && reply.error.code != null ? reply.error : undefined;
  // An error with the request's own id may come from its handler, which may have run, whatever the status says.
  const answered = rpcError !== undefined && sent.id !== undefined && sameId(reply?.id, sent.id);
  const words = signsInWords(body);
  const summary = `HTTP ${status}${body.trim() && `: ${excerpt(sent.redact(body))}`}`;
  const details = {
    status,
    code: codeOf(rpcError?.code),
    data: rpcError?.data ?? undefined,
    retryAfter: retryAfterIn(response.headers),
    advice: words.includes('doubtful-session') && !sent.inSession ? NO_SESSION_ADVICE : undefined,
  };
  const isSessionLost = sent.inSession && (status === 404 || status === 410 || blamesSession(status, body));
  const turnedAway = isSessionLost && (!answered || status === 401);
  const unavailable = isBusy(status) || (status >= 502 && status <= 504);
  const refused = status >= 400 && status < 500;

  let error: McpError;
  if (turnedAway) {
    const message = `the session has expired (${summary})`;
    const advice = response.headers.get('set-cookie')
      ? 'The server sets a cookie, which the session may need'
      : undefined;
    error = new McpError('transport', message, { ...details, advice, delivery: 'rejected', transient: true });
  } else if (status === 403 || challengeOf(response) !== undefined) {
    const advice = 'Check that headers or the auth option give this request valid credentials';
    error = new McpError('auth', `the server refused access (${summary})`, {
      ...details,
      advice,
      delivery: 'rejected',
    });
  } else if (answered && !unavailable) {
    error = remoteError(rpcError, { status });
  } else {
    const kind = rpcError && refused && !unavailable ? 'remote' : 'transport';
    const transient = unavailable || (status >= 500 && status !== 501);
    const reason = kind === 'transport' && (status === 404 || status === 405) ? 'wrong-endpoint' : undefined;
    error = new McpError(kind, summary, { ...details, reason, delivery: refused ? 'rejected' : 'unknown', transient });
  }
  const signs: (Sign | false)[] = [
    ...words,
    isSessionLost && 'lost-session',
    sent.inSession && status === 400 && !answered && 'bare-refusal',
    OF_OTHER_TRANSPORT.includes(status) && details.code !== ErrorCode.unsupportedVersion && 'wrong-transport',
    status === 415 && 'wrong-media-type',
    status === 400 && 'wrong-credentials',
    (unavailable || status > 504) && 'unavailable',
  ];
  return { error: redactError(withSigns(error, signs), sent.redact), turnedAway };
}
