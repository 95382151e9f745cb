// What the answers to the opening requests say about a server. Pure: no I/O and no memory.
import { ErrorCode, McpError, shows } from '../../protocol/errors.js';
import { HANDSHAKE_VERSIONS, PROTOCOL_VERSIONS, STATELESS_VERSION } from '../../protocol/versions.js';
import { asText, fieldsOf, isObject, type JsonObject } from '../../support/objects.js';

export type Outcome = { result: unknown; error?: undefined } | { error: McpError };

/**
 * - `unread`: it was turned away unread, for being `wary`
 * - `doubtful`: no evidence either way, but some old servers and gateways react so to a method that they do not know
 * - `barred`: the same, where asking again would change nothing: it may be the credentials that are refused, or the method
 * - `failure`: no use going on: the server cannot be reached, no credentials can be had, or no revision is shared
 */
export type Verdict =
  | { is: 'modern'; result: JsonObject }
  | { is: 'legacy'; version?: string }
  | { is: 'unread' | 'doubtful' | 'barred' | 'failure'; error: McpError };

/** Only positive evidence means modern. */
export function classifyProbe(outcome: Outcome, isWary: boolean): Verdict {
  const { error } = outcome;
  if (!error) {
    const { result } = outcome;
    if (!isObject(result) || !Array.isArray(result.supportedVersions)) return { is: 'legacy' };
    return result.supportedVersions.includes(STATELESS_VERSION)
      ? { is: 'modern', result }
      : olderOf(result.supportedVersions);
  }
  if (isWary && shows(error, 'wrong-media-type')) return { is: 'unread', error };
  const supported = supportedIn(error);
  if (error.code === ErrorCode.unsupportedVersion && supported) {
    return supported.includes(STATELESS_VERSION) ? { is: 'doubtful', error } : olderOf(supported);
  }
  if (error.code === ErrorCode.headerMismatch || error.code === ErrorCode.missingClientCapability)
    return { is: 'doubtful', error };
  if (error.kind === 'remote' || error.kind === 'protocol') return { is: 'legacy' };
  if (error.delivery === 'not-sent' || shows(error, 'redirect-loop')) return { is: 'failure', error };
  const wasAnswered = error.status !== undefined || shows(error, 'needs-login') || shows(error, 'login-withheld');
  if (error.kind !== 'transport') return { is: wasAnswered ? 'barred' : 'failure', error };
  return error.transient ? { is: 'doubtful', error } : { is: 'legacy' };
}

/** Whether the answer to `initialize` may come from a server that has no handshake. */
export function mayBeOfOtherEra(outcome: Outcome): boolean {
  if (!outcome.error) return fieldsOf(outcome.result).protocolVersion === STATELESS_VERSION;
  const { kind, delivery, transient } = outcome.error;
  return kind === 'remote' || (kind === 'transport' && delivery === 'rejected' && !transient);
}

/** Whether the answer to a `ping` of the modern revision may come from a server that has that revision. */
export function mayBeModern(outcome: Outcome): boolean {
  if (outcome.error) return outcome.error.code === ErrorCode.methodNotFound;
  return 'resultType' in fieldsOf(outcome.result);
}

/** The revision to offer after `initialize` with `offered` was refused, if the refusal was about that. */
export function versionToOfferNext(error: McpError, offered: string): string | undefined {
  if (!refusesVersion(error)) return undefined;
  const supported = supportedIn(error);
  return HANDSHAKE_VERSIONS.find((version) => version < offered && (supported?.includes(version) ?? true));
}

/** Whether the server has read an opening request and turned it down, in JSON-RPC or in plain text. */
export function isRefused({ kind, status }: McpError): boolean {
  return kind === 'remote' || (kind === 'transport' && (status === 400 || status === 500));
}

export function refusesVersion(error: McpError): boolean {
  return isRefused(error) && (error.code === ErrorCode.unsupportedVersion || shows(error, 'wrong-version'));
}

export function nothingShared(theirs: readonly unknown[] | undefined, pinned?: string): McpError {
  const ours = pinned
    ? `this client is pinned to ${pinned} by protocolVersion`
    : `this client speaks ${PROTOCOL_VERSIONS.join(', ')}`;
  const offer = theirs ? `speaks ${theirs.map(asText).join(', ') || 'none'}` : 'refused each one';
  return new McpError('unsupported', `no protocol version is shared: the server ${offer}, and ${ours}`, {
    data: { supported: theirs },
  });
}

export function supportedIn({ data }: McpError): unknown[] | undefined {
  return isObject(data) && Array.isArray(data.supported) ? data.supported : undefined;
}

function olderOf(supported: unknown[]): Verdict {
  const version = HANDSHAKE_VERSIONS.find((each) => supported.includes(each));
  return version ? { is: 'legacy', version } : { is: 'failure', error: nothingShared(supported) };
}
