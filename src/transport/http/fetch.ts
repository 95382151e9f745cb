// The part of `fetch` that the transports use, and how to read a response of any `fetch`.
import { noop } from '../../support/objects.js';
import { Pile } from '../../support/collections.js';

/** The built-in one, undici's and node-fetch all fit. */
export type FetchLike = (url: string, init: FetchInit) => Promise<FetchResponse>;

/** A `fetch` that does what a browser would. The headers for a token may hold for one URL only, so they are asked for anew. */
export type UserAgent = (
  url: string,
  init: FetchInit,
  token?: { login?: string; headersFor(url: string): Promise<Record<string, string>> },
) => Promise<FetchResponse>;

export interface Network {
  fetch: FetchLike;
  /** A cheaper kind, whose signals only this `fetch` understands. */
  AbortController?: new () => AbortController;
}

export interface FetchInit {
  method: string;
  /** Names are in lower case. */
  headers: Record<string, string>;
  body?: string;
  signal?: AbortSignal;
  redirect?: 'manual' | 'follow';
}

export interface FetchResponse {
  readonly status: number;
  readonly url?: string;
  readonly headers: { get(name: string): string | null };
  /** A web stream or a Node stream. Where there is none, `text()` is read. */
  readonly body?: unknown;
  text(): Promise<string>;
}

interface NodeStream {
  on(event: string, listener: (value: never) => void): NodeStream;
  off(event: string, listener: (value: never) => void): NodeStream;
  destroy(): void;
  errored?: Error | null;
}

/**
 * Gives `take`, which must not throw, the bytes of a web stream or a Node stream as they come. `ended` rejects if the
 * body breaks off. `stop` gives up the rest, and resolves it.
 */
export function readBody(response: FetchResponse, take: (chunk: Uint8Array) => void) {
  const body = response.body as Partial<NodeStream & ReadableStream<Uint8Array>> | null | undefined;
  let stop = noop;
  const ended = new Promise<void>((resolve, reject) => {
    if (body?.on) {
      const stream = body as NodeStream;
      // It may have broken off while its headers were dealt with, and will not say so again.
      if (stream.errored) return reject(stream.errored);
      stream.on('data', take).on('end', resolve).on('error', reject);
      stop = () => resolve(stream.off('data', take).destroy());
      return;
    }
    const reader = (body as ReadableStream<Uint8Array> | undefined)?.getReader?.();
    const pump = async () => {
      if (!reader) return take(new TextEncoder().encode(await response.text()));
      for (let read = await reader.read(); !read.done; read = await reader.read()) take(read.value);
    };
    pump().then(resolve, reject);
    stop = () => resolve(void reader?.cancel().catch(noop));
  });
  return { ended, stop };
}

const decoder = new TextDecoder();

export function bytePile(): Pile<Uint8Array> {
  return new Pile(concatenate);
}

export function textOf(chunks: Uint8Array[]): string {
  return decoder.decode(concatenate(chunks));
}

function concatenate(chunks: Uint8Array[]): Uint8Array {
  if (chunks.length === 1) return chunks[0] as Uint8Array;
  const bytes = new Uint8Array(chunks.reduce((size, { length }) => size + length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    bytes.set(chunk, offset);
    offset += chunk.length;
  }
  return bytes;
}

/** Reads a body until it ends, passes `maxBytes`, or has taken `patience` ms. */
export async function readText(response: FetchResponse, maxBytes: number, patience?: number): Promise<string> {
  const bytes = bytePile();
  const { ended, stop } = readBody(response, (chunk) => {
    bytes.add(chunk);
    if (bytes.size > maxBytes) stop();
  });
  const timer = patience === undefined ? undefined : setTimeout(stop, patience);
  await ended.finally(() => clearTimeout(timer));
  return textOf(bytes.pieces);
}

/** As much of a body as comes soon, and nothing if it breaks off. Reading it frees its socket. */
export function readBriefly(response: FetchResponse): Promise<string> {
  return readText(response, 2 ** 20, 1000).catch(() => '');
}

export function succeeded({ status }: Pick<FetchResponse, 'status'>): boolean {
  return status >= 200 && status < 300;
}

export function typeOf({ headers }: FetchResponse): string {
  return headers.get('content-type') ?? '';
}

/** In ms. */
export function retryAfterIn(headers: FetchResponse['headers']): number | undefined {
  const header = headers.get('retry-after') ?? '';
  const wait = /^\d+(\.\d+)?$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return Number.isNaN(wait) ? undefined : Math.max(0, wait);
}

/** Some servers leave the scheme out, and access proxies have their own. */
export const FOR_OAUTH = /(^|[\s,])(bearer|dpop)([\s,]|$)|^\s*\w+=|resource_metadata=/i;
const NAMES_TOKEN = /invalid_token|insufficient_scope/;

/**
 * The challenge of a response that turns a request away for its token, and `undefined` for any other. Gateways send one
 * with a 403, or with a redirect to their login page. A 401 counts without one.
 */
export function challengeOf({ status, headers }: Pick<FetchResponse, 'status' | 'headers'>): string | undefined {
  if (status < 300 || status >= 500) return undefined;
  // Amazon API Gateway renames the header.
  const header = headers.get('www-authenticate') ?? headers.get('x-amzn-remapped-www-authenticate') ?? '';
  const counts = status === 401 || (status === 403 || status < 400 ? FOR_OAUTH : NAMES_TOKEN).test(header);
  return counts ? header : undefined;
}
