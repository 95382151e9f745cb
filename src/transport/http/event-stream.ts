import { createParser, type EventSourceParser } from 'eventsource-parser';
import { tooLarge } from '../../protocol/decode.js';

/** Where a stream stands, so that it can be resumed. */
export interface StreamCursor {
  lastEventId?: string;
  /** The pause that the server asked for before a reconnect, in ms. */
  retry?: number;
}

export interface ServerEvent {
  name: string;
  data: string;
  /** The stream ended without the blank line that closes an event, so the data may be cut short. */
  unclosed: boolean;
}

/** Turns bytes into server-sent events. `push` throws when an event passes `maxBytes`. */
export class EventStreamReader {
  private readonly decoder = new TextDecoder();
  private readonly parser: EventSourceParser;
  private atLineStart = true;
  private ending = false;

  constructor(maxBytes: number, cursor: StreamCursor, onEvent: (event: ServerEvent) => void) {
    this.parser = createParser({
      // A little more, for the field names; the exact check is on the whole event.
      maxBufferSize: maxBytes + 64,
      onRetry: (retry) => (cursor.retry = retry),
      onError(error) {
        if (error.type === 'max-buffer-size-exceeded') throw tooLarge(maxBytes);
      },
      onEvent: ({ id, event, data }) => {
        if (data.length * 3 > maxBytes && new TextEncoder().encode(data).length > maxBytes + 1)
          throw tooLarge(maxBytes);
        if (id !== undefined && !this.ending) cursor.lastEventId = id;
        if (data.length > 1 || data.trim()) onEvent({ name: event ?? 'message', data, unclosed: this.ending });
      },
    });
  }

  push(chunk: Uint8Array): void {
    const text = this.decoder.decode(chunk, { stream: true });
    if (text === '') return;
    // The parser drops the id of an event without data, so each id gets an empty data line, which JSON ignores.
    const opening = this.atLineStart && text.startsWith('id:') ? 'data:\n' : '';
    this.atLineStart = text.endsWith('\n');
    this.parser.feed(opening + text.replaceAll('\nid:', '\ndata:\nid:'));
  }

  end(): void {
    this.ending = true;
    this.parser.feed('\n\n');
  }
}
