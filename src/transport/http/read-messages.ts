import { StallWatch } from '../../platform/timers.js';
import { decode, tooLarge } from '../../protocol/decode.js';
import type { McpError } from '../../protocol/errors.js';
import { isResponse, sameId, type JsonRpcMessage, type RequestId } from '../../protocol/json-rpc.js';
import { excerpt } from '../../support/objects.js';
import type { TransportContext } from '../transport.js';
import { EventStreamReader, type ServerEvent, type StreamCursor } from './event-stream.js';
import { brokenBody, wrongEndpoint } from './failures.js';
import { bodyChunks, bytePile, takeText, type FetchResponse } from './fetch.js';

const SNIFFED_BYTES = 16;
const FIRST_OF_JSON = '{'.charCodeAt(0);
const FIRST_OF_EVENT = 'event'.charCodeAt(0);

export interface MessageSink {
  context: TransportContext;
  cursor: StreamCursor;
  /** The request that this body answers. */
  owner?: RequestId;
  emit(message: JsonRpcMessage): void;
  /** Takes the `endpoint` events of HTTP+SSE. */
  endpoint?(data: string): void;
}

export function isEventStream(response: FetchResponse): boolean {
  return /^\s*text\/event-stream/i.test(response.headers.get('content-type') ?? '');
}

/**
 * Reads the messages in a body until it ends. Servers mislabel both JSON and events, so the first bytes decide which it is.
 * Rejects with an `McpError`.
 */
export function readMessages(response: FetchResponse, sink: MessageSink): Promise<void> {
  const { maxMessageBytes } = sink.context;
  const bytes = bytePile();
  let events: EventStreamReader | undefined;
  let isEvents: boolean | undefined;

  function take(chunk: Uint8Array): void {
    if (events) return events.push(chunk);
    bytes.add(chunk);
    isEvents ??= startsEvents(bytes.pieces, response, sink.context);
    if (!isEvents && bytes.size > maxMessageBytes) throw tooLarge(maxMessageBytes);
    if (!isEvents) return;
    events = new EventStreamReader(maxMessageBytes, sink.cursor, (event) => deliverEvent(event, sink));
    bytes.take().forEach(take);
  }

  return new Promise((resolve, reject) => {
    const guarded = (work: () => void) => {
      try {
        work();
      } catch (error) {
        reading.unsubscribe();
        reject(error as McpError);
      }
    };
    const stall = new StallWatch(() =>
      guarded(
        () => events?.closeIfWhole() && sink.context.report('malformed', 'an event lacks its closing blank line'),
      ),
    );
    const reading = bodyChunks(response).subscribe({
      next(chunk) {
        guarded(() => take(chunk));
        if (events?.openSize && !reading.closed) stall.start(events.openSize);
        else stall.stop();
      },
      error: (error) => reject(brokenBody(error)),
      complete: () =>
        guarded(() => {
          if (events) events.end();
          else if (bytes.size > 0 && (isEvents === false || !isEventStream(response)))
            deliverBody(takeText(bytes), response, sink);
          resolve();
        }),
    });
    reading.add(() => stall.stop());
  });
}

/** `undefined` while too little has arrived to tell. */
function startsEvents(
  chunks: Uint8Array[],
  response: FetchResponse,
  { report }: TransportContext,
): boolean | undefined {
  const labelled = isEventStream(response);
  if (chunks[0]?.[0] === (labelled ? FIRST_OF_EVENT : FIRST_OF_JSON)) return labelled;
  const start = chunks.map((chunk) => String.fromCharCode(...chunk.subarray(0, SNIFFED_BYTES))).join('');
  const head = start.replace(/^[\s\xef\xbb\xbf]+/, '');
  if (start.length < SNIFFED_BYTES && (labelled ? head === '' : /^[a-z]{0,5}$/.test(head))) return undefined;
  const mislabelled = labelled ? /^[{[]/.test(head) : /^(data|event|id|retry)?:/.test(head);
  if (mislabelled) report('malformed', 'a body is not what its Content-Type says');
  return labelled !== mislabelled;
}

function deliverEvent({ name, data }: ServerEvent, sink: MessageSink): void {
  if (name === 'endpoint' && sink.endpoint) return sink.endpoint(data.trim());
  // Events of other names are keep-alives, unless they hold a message after all.
  if (name !== 'message' && !data.includes('"jsonrpc"')) return;
  for (const message of decode(data, sink.context)) {
    if (!isResponse(message)) sink.emit(message);
    else sink.emit(message.id === null && sink.owner !== undefined ? { ...message, id: sink.owner } : message);
  }
}

function deliverBody(text: string, response: FetchResponse, { context, owner, emit }: MessageSink): void {
  // A reply with another id is not passed on: it would reach a caller who did not ask for it.
  const messages = decode(text, context, owner).filter(
    (each) => owner === undefined || !isResponse(each) || sameId(each.id, owner),
  );
  messages.forEach(emit);
  if (owner === undefined || messages.some(isResponse) || response.status === 202) return;
  const body = excerpt(context.redact(text.slice(0, 8192)));
  const { status } = response;
  const advice = 'Is this the URL of an MCP server?';
  throw wrongEndpoint('protocol', `the answer (HTTP ${status}) is no reply to the request: ${body}`, {
    status,
    advice,
  });
}
