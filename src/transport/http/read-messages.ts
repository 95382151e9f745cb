import { decode, tooLarge } from '../../protocol/decode.js';
import { McpError } from '../../protocol/errors.js';
import { isResponse, sameId, type JsonRpcMessage, type RequestId } from '../../protocol/json-rpc.js';
import { excerpt } from '../../support/objects.js';
import type { TransportContext } from '../transport.js';
import { bodyChunks, decodeChunks } from './body.js';
import { EventStreamReader, type ServerEvent, type StreamCursor } from './event-stream.js';
import { networkFailure } from './failures.js';
import type { FetchResponse } from './fetch.js';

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
 * Resolves to whether the body was empty, and rejects with an `McpError`.
 */
export function readMessages(response: FetchResponse, sink: MessageSink): Promise<boolean> {
  const { maxMessageBytes } = sink.context;
  const chunks: Uint8Array[] = [];
  let size = 0;
  let events: EventStreamReader | undefined;

  function take(chunk: Uint8Array): void {
    if (size === 0 && startsEvents(chunk, response, sink.context)) {
      events = new EventStreamReader(maxMessageBytes, sink.cursor, (event) => deliverEvent(event, sink));
    }
    size += chunk.length;
    if (events) return events.push(chunk);
    if (size > maxMessageBytes) throw tooLarge(maxMessageBytes);
    chunks.push(chunk);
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
    const reading = bodyChunks(response).subscribe({
      next: (chunk) => guarded(() => take(chunk)),
      error: (error) => reject(brokenBody(error)),
      complete: () =>
        guarded(() => {
          if (events) events.end();
          else if (size > 0) deliverBody(decodeChunks(chunks.splice(0), size), response, sink);
          resolve(size === 0);
        }),
    });
  });
}

function startsEvents(chunk: Uint8Array, response: FetchResponse, { report }: TransportContext): boolean {
  const labelled = isEventStream(response);
  const head = String.fromCharCode(...chunk.subarray(0, 8));
  const mislabelled = labelled ? /^\s*[{[]/.test(head) : /^\s*(data|event|id|retry)?:/.test(head);
  if (mislabelled) report('malformed', 'a body is not what its Content-Type says');
  return labelled !== mislabelled;
}

/** The server had the request by now, whatever the reason says. */
function brokenBody(error: unknown): McpError {
  const { message, cause } = networkFailure(error, '');
  return new McpError('transport', message, { cause, delivery: 'unknown', transient: true });
}

function deliverEvent({ name, data, unclosed }: ServerEvent, sink: MessageSink): void {
  if (name === 'endpoint' && sink.endpoint) return sink.endpoint(data.trim());
  // Events of other names are keep-alives, unless they hold a message after all.
  if (name !== 'message' && !data.includes('"jsonrpc"')) return;
  for (const message of decode(data, sink.context)) {
    if (!isResponse(message)) sink.emit(message);
    else if (unclosed && message.error instanceof McpError) continue;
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
  const message = `the answer (HTTP ${response.status}) is no reply to the request: ${body}. Is this the URL of an MCP server?`;
  throw new McpError('protocol', message, { status: response.status, delivery: 'unknown' });
}
