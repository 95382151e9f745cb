import { parseObject } from '../support/objects.js';
import { readErrorBody } from '../transport/http/body.js';
import type { FetchResponse } from '../transport/http/fetch.js';

/**
 * Reads the body of a response with a challenge, which frees its socket, and gives a response that can be read again.
 * With a result in it, the server has run the request whatever the status says, so it must not be sent again.
 */
export async function readRefusal(sent: FetchResponse): Promise<{ response: FetchResponse; hasResult: boolean }> {
  const text = await readErrorBody(sent);
  const response = { status: sent.status, url: sent.url, headers: sent.headers, text: async () => text };
  const reply = parseObject(text);
  return { response, hasResult: reply?.id != null && reply.result != null };
}
