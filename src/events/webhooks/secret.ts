// The secret that a subscription's deliveries are signed with, as in Standard Webhooks.
import { rule } from '../../protocol/check-options.js';
import { bytesOf } from '../../support/bytes.js';

const PREFIX = 'whsec_';
const BASE64 = /^[A-Za-z0-9+/]+={0,2}$/;
const VERSION = 'v1,';
const HMAC = { name: 'HMAC', hash: 'SHA-256' };
/** A rotation needs two. Each costs a hash of the body, and anyone can send them. */
const MOST_SIGNATURES = 8;

export const SECRET = rule(`'${PREFIX}' and the base64 of 24 to 64 bytes, as createWebhookSecret() makes`, (value) => {
  if (typeof value !== 'string' || !value.startsWith(PREFIX)) return false;
  const { length } = fromBase64(hiddenPartOf(value));
  return length >= 24 && length <= 64;
});

/** A random secret for signing deliveries. Store it where both the subscriber and the handler find it. */
export function createWebhookSecret(): string {
  return PREFIX + btoa(String.fromCharCode(...crypto.getRandomValues(new Uint8Array(32))));
}

/** The server knows the secret, and may quote it without its prefix. */
export function hiddenPartOf(secret: string): string {
  return secret.slice(PREFIX.length);
}

/** The first of `secrets` that made a signature in `header`. WebCrypto compares in constant time. */
export async function findSigner(content: ArrayBuffer, header: string, secrets: string[]): Promise<string | undefined> {
  const signatures = header
    .split(' ')
    .filter((each) => each.startsWith(VERSION))
    .slice(0, MOST_SIGNATURES)
    .map((each) => fromBase64(each.slice(VERSION.length)))
    .filter(({ length }) => length > 0);
  for (const secret of secrets) {
    const key = await crypto.subtle.importKey('raw', fromBase64(hiddenPartOf(secret)), HMAC, false, ['verify']);
    for (const signature of signatures) if (await crypto.subtle.verify(HMAC, key, signature, content)) return secret;
  }
}

/** No bytes, if the text is not padded base64. */
function fromBase64(text: string): Uint8Array<ArrayBuffer> {
  return bytesOf(text.length % 4 === 0 && BASE64.test(text) ? atob(text) : '');
}
