import type { McpError } from '../../index.js';
import { rule } from '../../protocol/check-options.js';
import { redactError } from '../../protocol/redact-error.js';
import { bytesOf } from '../../support/bytes.js';
import { BLOT } from '../../support/secrets.js';

const PREFIX = 'whsec_';
const KEY_BYTES = { least: 24, usual: 32, most: 64 };
const BASE64 = /^[A-Za-z0-9+/]+={0,2}$/;

export const SECRET = rule(
  `'${PREFIX}' and the base64 of ${KEY_BYTES.least} to ${KEY_BYTES.most} bytes, as createWebhookSecret() makes`,
  (value) => {
    if (typeof value !== 'string' || !value.startsWith(PREFIX)) return false;
    const { length } = keyOf(value);
    return length >= KEY_BYTES.least && length <= KEY_BYTES.most;
  },
);

/** A random secret for signing deliveries. Store it where both the subscriber and the handler find it. */
export function createWebhookSecret(): string {
  return PREFIX + btoa(String.fromCharCode(...crypto.getRandomValues(new Uint8Array(KEY_BYTES.usual))));
}

export function keyOf(secret: string): Uint8Array<ArrayBuffer> {
  return fromBase64(hiddenPartOf(secret));
}

/** No bytes, if the text is not padded base64. */
export function fromBase64(text: string): Uint8Array<ArrayBuffer> {
  const isValid = text.length % 4 === 0 && BASE64.test(text);
  return bytesOf(isValid ? atob(text) : '');
}

/** The server knows the secret, and may quote it without its prefix. */
export function hiddenPartOf(secret: string): string {
  return secret.slice(PREFIX.length);
}

export function withoutSecret(error: McpError, secret: string): McpError {
  return redactError(error, (text) => text.replaceAll(hiddenPartOf(secret), BLOT));
}
