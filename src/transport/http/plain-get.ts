import { get as getOverHttp, type RequestOptions } from 'node:http';
import { get as getOverHttps } from 'node:https';
import { text } from 'node:stream/consumers';
import type { FetchInit, FetchResponse } from './fetch.js';

/** A GET through `agent`, for a stream that must not keep the process alive. A native `fetch` hides its socket. */
export function plainGet(
  url: string,
  { headers, signal, agent }: FetchInit & { agent: unknown },
): Promise<FetchResponse> {
  return new Promise((resolve, reject) => {
    const get = url.startsWith('https:') ? getOverHttps : getOverHttp;
    get(url, { headers, signal, agent } as RequestOptions, (body) =>
      resolve({
        status: body.statusCode as number,
        url,
        headers: { get: (name) => body.headersDistinct[name.toLowerCase()]?.join(', ') ?? null },
        body,
        text: () => text(body),
      }),
    ).on('error', reject);
  });
}
