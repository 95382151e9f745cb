import { decode } from '../protocol/decode.js';
import { noop } from '../support/objects.js';
import { Secrets } from '../support/secrets.js';
import type { TransportContext } from './transport.js';

export const DEFAULT_MAX_MESSAGE_BYTES = 128 * 2 ** 20;

/** The context of a transport that is used without a client. */
export function standaloneContext(): TransportContext {
  const secrets = new Secrets();
  return {
    maxMessageBytes: DEFAULT_MAX_MESSAGE_BYTES,
    background: false,
    report: noop,
    stderr: noop,
    conceal: (secret) => secrets.add(secret),
    redact: (text) => secrets.redact(text),
    awaitLogin: (login) => login,
  };
}

/** The messages in a text, for a transport of the application's. What cannot be read is reported and skipped. */
export function decodeMessages(text: string, context = standaloneContext()) {
  return decode(text, context);
}
