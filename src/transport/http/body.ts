import { Observable } from 'rxjs';
import { noop } from '../../support/objects.js';
import type { FetchResponse } from './fetch.js';

interface NodeStream {
  on(event: string, listener: (value: never) => void): NodeStream;
  destroy(): void;
}

/** The bytes of a response, from a web stream or a Node stream. Unsubscribing early gives up the body. */
export function bodyChunks(response: FetchResponse): Observable<Uint8Array> {
  return new Observable((subscriber) => {
    const fail = (error: unknown) => subscriber.error(error);
    const body = response.body as Partial<NodeStream & ReadableStream<Uint8Array>> | null | undefined;
    if (body?.on) {
      const stream = body as NodeStream;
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

export function decodeChunks(chunks: Uint8Array[], size: number): string {
  if (chunks.length === 1) return decoder.decode(chunks[0]);
  const bytes = new Uint8Array(size);
  let offset = 0;
  for (const chunk of chunks) {
    bytes.set(chunk, offset);
    offset += chunk.length;
  }
  return decoder.decode(bytes);
}

/** Reads a body until it ends, passes `maxBytes`, or has taken `patience` ms. */
export function readText(response: FetchResponse, maxBytes: number, patience?: number): Promise<BodyText> {
  return new Promise((resolve, reject) => {
    const chunks: Uint8Array[] = [];
    let size = 0;
    const finish = (truncated: boolean) => resolve({ text: decodeChunks(chunks.splice(0), size), truncated });
    const cutShort = () => {
      reading.unsubscribe();
      finish(true);
    };
    const reading = bodyChunks(response).subscribe({
      next(chunk) {
        chunks.push(chunk);
        if ((size += chunk.length) > maxBytes) cutShort();
      },
      complete: () => finish(false),
      error: reject,
    });
    if (patience === undefined) return;
    const timer = setTimeout(cutShort, patience);
    reading.add(() => clearTimeout(timer));
  });
}

/** Reads away a body that is not needed, so that its connection can be used again. */
export function discardBody(response: FetchResponse): void {
  readText(response, 65_536, 1000).catch(noop);
}
