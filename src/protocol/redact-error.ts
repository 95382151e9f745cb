import { fieldsOf, isObject, itemsOf, messageOf, type JsonObject } from '../support/objects.js';
import { redactData } from '../support/secrets.js';
import { amend, ErrorCode, McpError } from './errors.js';

type Redact = (text: string) => string;

/** A copy that shares no data with `error`, and holds no known secret. */
export function redactError(error: McpError, redact: Redact): McpError {
  const data = redactData(error.data, redact);
  const links = elicitationsIn(error);
  // A person is to open these, so they stay as the server wrote them.
  elicitationsIn({ code: error.code, data }).forEach((each, at) => Object.assign(each, { url: links[at]?.url }));
  return amend(error, { message: redact(error.message), data, cause: redactCause(error.cause, redact) });
}

/** The URL elicitations that a server demands before it runs a request. */
export function elicitationsIn({ code, data }: Pick<McpError, 'code' | 'data'>): JsonObject[] {
  return code === ErrorCode.urlElicitationRequired ? itemsOf(fieldsOf(data).elicitations).filter(isObject) : [];
}

/** A cause is kept as the very object that was thrown, unless that would show a secret. */
function redactCause(cause: unknown, redact: Redact): unknown {
  if (cause instanceof McpError) {
    const redacted = redactError(cause, redact);
    const isClean = redacted.message === cause.message && cause.data === undefined && redacted.cause === cause.cause;
    return isClean ? cause : redacted;
  }
  const words = messageOf(cause);
  return redact(words) === words ? cause : new Error(redact(words));
}
