import type { Post } from './post.js';
import { fromBase64, keyOf } from './secret.js';

const VERSION = 'v1,';
const HMAC = { name: 'HMAC', hash: 'SHA-256' };
/** A rotation needs two. Each costs a hash of the body, and anyone can send them. */
const MOST_SIGNATURES = 8;

/** The first of `secrets` with which the post is signed. WebCrypto compares in constant time. */
export async function findSigner(post: Post, secrets: readonly string[]): Promise<string | undefined> {
  const content = await new Blob([`${post.id}.${post.timestamp}.`, post.body]).arrayBuffer();
  const signatures = post.signatures
    .split(' ')
    .filter((each) => each.startsWith(VERSION))
    .slice(0, MOST_SIGNATURES)
    .map((each) => fromBase64(each.slice(VERSION.length)))
    .filter(({ length }) => length > 0);
  for (const secret of secrets) {
    const key = await crypto.subtle.importKey('raw', keyOf(secret), HMAC, false, ['verify']);
    for (const signature of signatures) if (await crypto.subtle.verify(HMAC, key, signature, content)) return secret;
  }
  return undefined;
}
