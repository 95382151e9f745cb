import { StallWatch } from '../../platform/timers.js';
import { decode, tooLarge } from '../../protocol/decode.js';
import { isResponse, sameId, type JsonRpcMessage, type RequestId } from '../../protocol/json-rpc.js';
import { excerpt } from '../../support/objects.js';
import type { TransportContext } from '../transport.js';
import { EventStreamReader, type StreamCursor } from './event-stream.js';
import { brokenBody, wrongEndpoint } from './failures.js';
import { bytePile, readBody, textOf, typeOf, type FetchResponse } from './fetch.js';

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
  return /^\s*text\/event-stream/i.test(typeOf(response));
}

/**
 * Reads the messages in a body until it ends. Servers mislabel both JSON and events, so the first bytes decide which it is.
 * Rejects with an `McpError`.
 */
export async function readMessages(response: FetchResponse, sink: MessageSink): Promise<void> {
  const { context } = sink;
  const bytes = bytePile();
  let isEvents: boolean | undefined;
  let events: EventStreamReader | undefined;
  let stall: StallWatch | undefined;
  let fault: unknown;

  function take(chunk: Uint8Array): void {
    if (events) return events.push(chunk);
    bytes.add(chunk);
    isEvents ??= startsEvents(bytes.pieces, response, context);
    if (!isEvents && bytes.size > context.maxMessageBytes) throw tooLarge(context.maxMessageBytes);
    if (!isEvents) return;
    events = new EventStreamReader(context.maxMessageBytes, sink.cursor, (name, data) =>
      deliverEvent(name, data, sink),
    );
    stall = new StallWatch(proceed);
    bytes.take().forEach(take);
  }

  /** Without a chunk, the input has stalled. */
  function proceed(chunk?: Uint8Array): void {
    stall?.stop();
    try {
      if (chunk) take(chunk);
      else if (events?.closeIfWhole()) context.report('malformed', 'an event lacks its closing blank line');
      if (chunk && events?.openSize) stall?.start(events.openSize);
    } catch (error) {
      fault = error;
      reading.stop();
    }
  }

  const reading = readBody(response, proceed);
  try {
    await reading.ended;
  } catch (error) {
    fault ??= brokenBody(error);
  }
  stall?.stop();
  if (fault) throw fault;
  if (events) events.end();
  else if (bytes.size > 0 && (isEvents === false || !isEventStream(response)))
    deliverBody(textOf(bytes.take()), response, sink);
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

function deliverEvent(name: string, data: string, sink: MessageSink): void {
  if (name === 'endpoint' && sink.endpoint) return sink.endpoint(data.trim());
  // Events of other names are keep-alives, unless they hold a message after all.
  if (name !== 'message' && !data.includes('"jsonrpc"')) return;
  const { context, owner, emit } = sink;
  for (const message of decode(data, context))
    emit(owner !== undefined && isResponse(message) && message.id === null ? { ...message, id: owner } : message);
}

function deliverBody(text: string, response: FetchResponse, { context, owner, emit }: MessageSink): void {
  // A reply with another id is not passed on: it would reach a caller who did not ask for it.
  const messages = decode(text, context, owner).filter(
    (each) => owner === undefined || !isResponse(each) || sameId(each.id, owner),
  );
  messages.forEach(emit);
  if (owner === undefined || messages.some(isResponse) || response.status === 202) return;
  const { status } = response;
  const message = `the answer (HTTP ${status}) is no reply to the request: ${excerpt(context.redact(text.slice(0, 8192)))}`;
  throw wrongEndpoint('protocol', message, { status, advice: 'Is this the URL of an MCP server?' });
}
