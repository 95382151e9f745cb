// Takes a delivery off the wire. Nothing in it is trusted yet.
import { badOption } from '../../protocol/check-options.js';
import { noop } from '../../support/objects.js';

const MAX_BODY_BYTES = 256 * 1024;
const TOLERANCE = 5 * 60_000;

export interface Post {
  id: string;
  timestamp: string;
  signatures: string;
  /** The one part that no signature covers. */
  subscriptionId: string;
  body: ArrayBuffer;
}

/** A `Response` is a refusal. */
export async function readPost(request: Request): Promise<Post | Response> {
  const { method, headers } = request;
  if (method !== 'POST') return new Response('Only POST is accepted', { status: 405, headers: { allow: 'POST' } });
  if (Number(headers.get('content-length')) > MAX_BODY_BYTES) return tooLarge();

  const id = headers.get('webhook-id');
  const timestamp = headers.get('webhook-timestamp');
  const signatures = headers.get('webhook-signature');
  const subscriptionId = headers.get('x-mcp-subscription-id');
  if (!id || !timestamp || !signatures || !subscriptionId) return refusal(400, 'A webhook header is missing');
  if (!isFresh(timestamp)) return refusal(401, 'The timestamp is not within five minutes of now');

  if (request.bodyUsed) throw badOption("the request's body", 'unread, since the signature covers its exact bytes');
  const body = await readBody(request).catch(() => refusal(400, 'The body broke off'));
  return body instanceof Response ? body : { id, timestamp, signatures, subscriptionId, body };
}

export function refusal(status: number, reason: string): Response {
  return new Response(reason, { status });
}

function tooLarge(): Response {
  return refusal(413, 'The body is over 256 KiB');
}

function isFresh(timestamp: string): boolean {
  return /^\d+$/.test(timestamp) && Math.abs(Date.now() - Number(timestamp) * 1000) <= TOLERANCE;
}

async function readBody({ body }: Request): Promise<Post['body'] | Response> {
  if (!body) return new ArrayBuffer(0);
  const reader = body.getReader();
  const chunks: BlobPart[] = [];
  let size = 0;
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    size += read.value.length;
    if (size > MAX_BODY_BYTES) {
      // Not awaited: the body of a cloned request settles this only once its twin is cancelled too.
      reader.cancel().catch(noop);
      return tooLarge();
    }
    chunks.push(read.value);
  }
  return new Blob(chunks).arrayBuffer();
}
