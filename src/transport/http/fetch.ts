// The part of `fetch` that the transports use, and how to read a response of any `fetch`.
import { count, firstValueFrom, NEVER, Observable, takeUntil, takeWhile, tap } from 'rxjs';
import { timer } from '../../platform/timers.js';
import { noop } from '../../support/objects.js';
import { Pile } from '../../support/collections.js';

/** The built-in one, undici's and node-fetch all fit. */
export type FetchLike = (url: string, init: FetchInit) => Promise<FetchResponse>;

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
  /** @internal Stands for the token in `authorization`, and stays the same when that is refreshed. */
  login?: string;
  /** @internal For headers that hold for one URL only: gives them anew after each redirect. */
  headersFor?(url: string): Promise<Record<string, string>>;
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
  destroy(): void;
  errored?: Error | null;
}

/** The bytes of a response, from a web stream or a Node stream. Unsubscribing early gives up the body. */
export function bodyChunks(response: FetchResponse): Observable<Uint8Array> {
  return new Observable((subscriber) => {
    const fail = (error: unknown) => subscriber.error(error);
    const body = response.body as Partial<NodeStream & ReadableStream<Uint8Array>> | null | undefined;
    if (body?.on) {
      const stream = body as NodeStream;
      // It may have broken off while its headers were dealt with, and will not say so again.
      if (stream.errored) return fail(stream.errored);
      stream
        .on('data', (chunk) => subscriber.next(chunk))
        .on('end', () => subscriber.complete())
        .on('error', fail);
      return () => stream.destroy();
    }
    if (body?.getReader) {
      const reader = (body as ReadableStream<Uint8Array>).getReader();
      const pump = async () => {
        for (let read = await reader.read(); !read.done; read = await reader.read()) subscriber.next(read.value);
        subscriber.complete();
      };
      pump().catch(fail);
      return () => void reader.cancel().catch(noop);
    }
    response.text().then((text) => {
      subscriber.next(new TextEncoder().encode(text));
      subscriber.complete();
    }, fail);
    return noop;
  });
}

const decoder = new TextDecoder();

export function bytePile(): Pile<Uint8Array> {
  return new Pile(concatenate);
}

/** Empties the pile. */
export function takeText(bytes: Pile<Uint8Array>): string {
  return decoder.decode(concatenate(bytes.take()));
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
export function readText(response: FetchResponse, maxBytes: number, patience?: number): Promise<string> {
  const bytes = bytePile();
  const chunks$ = bodyChunks(response).pipe(
    tap((chunk) => bytes.add(chunk)),
    takeWhile(() => bytes.size <= maxBytes),
    takeUntil(patience === undefined ? NEVER : timer(patience)),
    count(),
  );
  return firstValueFrom(chunks$).then(() => takeText(bytes));
}

/** As much of a body as comes soon, and nothing if it breaks off. Reading it frees its socket. */
export function readBriefly(response: FetchResponse): Promise<string> {
  return readText(response, 2 ** 20, 1000).catch(() => '');
}

export function succeeded({ status }: Pick<FetchResponse, 'status'>): boolean {
  return status >= 200 && status < 300;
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
