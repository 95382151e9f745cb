import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';

/** Its message goes on from the name of the file. */
export class NotUnicode extends Error {
  constructor() {
    super('is not Unicode text, and its code page cannot be known: save it as UTF-8');
  }
}

/** The text of a file, in UTF-8 or as its byte order mark says, and without that mark. Throws `NotUnicode`. */
export function decodeText(bytes: Uint8Array): string {
  let text: string;
  try {
    text = new TextDecoder(getBOMEncoding(bytes) ?? 'utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new NotUnicode();
  }
  // UTF-16 without a mark passes for UTF-8, with a NUL beside each letter.
  if (/\0[^\0]/.test(text)) throw new NotUnicode();
  return text;
}

/** `text` in the encoding of `former`, with the byte order mark that it has. */
export function encodeLike(former: Uint8Array, text: string): Buffer {
  const encoding = getBOMEncoding(former);
  if (!encoding) return Buffer.from(text);
  const bytes = Buffer.from(`\ufeff${text}`, encoding === 'utf-8' ? encoding : 'utf-16le');
  return encoding === 'utf-16be' ? bytes.swap16() : bytes;
}
