import { createParser, type EventSourceParser } from 'eventsource-parser';
import { tooLarge } from '../../protocol/decode.js';
import { parseObject } from '../../support/objects.js';

/** Where a stream stands, so that it can be resumed. */
export interface StreamCursor {
  lastEventId?: string;
  /** The pause that the server asked for before a reconnect, in ms. */
  retry?: number;
}

export interface ServerEvent {
  name: string;
  data: string;
}

/** Each line, or piece of one, costs the parser some 64 bytes, so an event may have only so many for its limit. */
const PIECES = { least: 65_536, bytesEach: 16 };

/** Longer than the line of any id. */
const ID_LINE = 4096;

/** Turns bytes into server-sent events. `push` throws when an event passes `maxBytes`. */
export class EventStreamReader {
  readonly #decoder = new TextDecoder();
  readonly #parser: EventSourceParser;
  #atLineStart = true;
  /** The start of a line that may turn out to be an id. */
  #held = '';
  /** The text since the piece in which the last event ended. */
  #recent: string[] = [];
  #recentPieces = 0;
  /** Set once the stream has ended: whether the id of the event that is still open may be cut short. */
  #ending: { inId: boolean } | undefined;
  /** About how much has arrived of an event that is still open. */
  openSize = 0;

  constructor(
    private readonly maxBytes: number,
    private readonly cursor: StreamCursor,
    onEvent: (event: ServerEvent) => void,
  ) {
    this.#parser = createParser({
      // A little more, for the field names; the exact check is on the whole event.
      maxBufferSize: maxBytes + 64,
      onRetry(retry) {
        cursor.retry = retry;
      },
      onError(error) {
        if (error.type === 'max-buffer-size-exceeded') throw tooLarge(maxBytes);
      },
      onEvent: ({ id, event, data }) => {
        this.#forgetRecent();
        if (data.length * 3 > maxBytes && new TextEncoder().encode(data).length > maxBytes + 1)
          throw tooLarge(maxBytes);
        const knownId = this.#ending?.inId ? undefined : id;
        if (this.#ending && !this.#keepsUnclosed(data, knownId, event)) return;
        if (knownId !== undefined) cursor.lastEventId = knownId;
        if (data.length > 1 || data.trim()) onEvent({ name: event ?? 'message', data });
      },
    });
  }

  push(chunk: Uint8Array): void {
    let text = this.#held + this.#decoder.decode(chunk, { stream: true });
    this.#held = /[\r\n](id?)$/.exec((this.#atLineStart && text.length < 3 ? '\n' : '') + text.slice(-3))?.[1] ?? '';
    if (this.#held) text = text.slice(0, -this.#held.length);
    if (text === '') return;
    // The parser drops the id of an event without data, so each id gets an empty data line, which JSON ignores.
    const opening = this.#atLineStart && text.startsWith('id:') ? 'data:\n' : '';
    this.#atLineStart = text.endsWith('\n') || text.endsWith('\r');
    this.#parser.feed(opening + text.replaceAll('\nid:', '\ndata:\nid:'));
    if (text.endsWith('\n\n') || text.endsWith('\n\r\n')) return this.#forgetRecent();
    // Keep-alive comments must not pile up.
    if (this.openSize === 0 && !text.includes('data:') && this.#atLineStart) return;
    this.#recent.push(text);
    this.openSize += text.length;
    this.#recentPieces += 1 + lineEndsIn(text);
    const mostPieces = PIECES.least + this.maxBytes / PIECES.bytesEach;
    if (this.#recentPieces > mostPieces || this.openSize > 2 * this.maxBytes + PIECES.least)
      throw tooLarge(this.maxBytes);
  }

  /** Closes an open event whose data is a whole JSON object already. Returns whether there was one. */
  closeIfWhole(): boolean {
    const lines = this.#recent.join('').split(/\r\n|\r|\n/);
    while (lines.at(-1) === '') lines.pop();
    const data = lines.slice(lines.lastIndexOf('') + 1).filter((line) => line.startsWith('data:'));
    if (data.length === 0 && this.#atLineStart) this.#forgetRecent();
    // An id that is cut short would resume the stream at the wrong place.
    if (!this.#atLineStart && !lines.at(-1)?.startsWith('data:')) return false;
    if (!parseObject(data.map((line) => line.slice('data:'.length)).join('\n'))) return false;
    this.#atLineStart = true;
    this.#parser.feed('\n\n');
    return true;
  }

  end(): void {
    const lastLine =
      this.#recent
        .slice(-ID_LINE)
        .join('')
        .slice(-ID_LINE)
        .split(/[\r\n]/)
        .at(-1) ?? '';
    this.#ending = { inId: lastLine.startsWith('id:') };
    this.#parser.feed('\n\n');
  }

  /** An event that the stream's end cut off must arrive once: now, or in the replay from the last id. A reply may come twice. */
  #keepsUnclosed(data: string, id: string | undefined, name: string | undefined): boolean {
    if (name === 'endpoint') return true;
    const message = parseObject(data.startsWith('[') ? `{"batch":${data}}` : data);
    const willBeReplayed = id === undefined && this.cursor.lastEventId !== undefined;
    return message !== undefined && !(willBeReplayed && 'method' in message);
  }

  #forgetRecent(): void {
    if (this.openSize > 0) this.#recent = [];
    this.openSize = 0;
    this.#recentPieces = 0;
  }
}

function lineEndsIn(text: string): number {
  const end = text.includes('\n') ? '\n' : '\r';
  let count = 0;
  for (let at = text.indexOf(end); at >= 0; at = text.indexOf(end, at + 1)) count++;
  return count;
}
