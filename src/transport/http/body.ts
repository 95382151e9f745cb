import { Observable } from 'rxjs';
import { noop } from '../../support/objects.js';
import { Pile } from '../../support/pile.js';
import type { FetchResponse } from './fetch.js';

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

export interface BodyText {
  text: string;
  /** The body went on past the limit. */
  truncated: boolean;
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
export function readText(response: FetchResponse, maxBytes: number, patience?: number): Promise<BodyText> {
  return new Promise((resolve, reject) => {
    const bytes = bytePile();
    const finish = (truncated: boolean) => resolve({ text: takeText(bytes), truncated });
    const cutShort = () => {
      reading.unsubscribe();
      finish(true);
    };
    const reading = bodyChunks(response).subscribe({
      next(chunk) {
        bytes.add(chunk);
        if (bytes.size > maxBytes) cutShort();
      },
      complete: () => finish(false),
      error: reject,
    });
    if (patience === undefined) return;
    const timer = setTimeout(cutShort, patience);
    reading.add(() => clearTimeout(timer));
  });
}

/** As much of a refusal's body as comes soon, and nothing if it breaks off. */
export function readErrorBody(response: FetchResponse): Promise<string> {
  return readText(response, 2 ** 20, 1000).then(
    ({ text }) => text,
    () => '',
  );
}

/** Reads away a body that is not needed, so that its connection can be used again. */
export function discardBody(response: FetchResponse): void {
  readText(response, 65_536, 1000).catch(noop);
}
