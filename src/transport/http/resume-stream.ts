import { backoffDelay } from '../../platform/backoff.js';
import { pause, setBackgroundTimeout } from '../../platform/timers.js';
import { amend, type McpError } from '../../protocol/errors.js';
import { onAbort } from '../../support/abort.js';
import type { StreamCursor } from './event-stream.js';
import type { HttpCall } from './http-call.js';

const BACKOFF = { initialDelay: 100, maxDelay: 2000 };
const MOST_FAILURES = 3;
/** How long a try may stay without headers. Another costs nothing, since the server replays from the same place. */
const PATIENCE = { initialDelay: 3000, maxDelay: 60_000 };

interface BrokenStream {
  cursor: StreamCursor;
  /** Aborts when the reply is no longer waited for. */
  signal: AbortSignal;
  isWanted(): boolean;
  startCall(): HttpCall;
  /** Opens the stream where the cursor stands, and reads it to its end. */
  follow(call: HttpCall, onOpen: () => void): Promise<void>;
}

/** Fetches the rest of a response stream. The server has the request, so no failure here means that it was refused. */
export async function resumeStream(stream: BrokenStream): Promise<void> {
  const { cursor, signal } = stream;
  let fault: McpError | undefined;
  let failures = 0;
  let fruitless = 0;
  while (stream.isWanted()) {
    const { lastEventId, retry } = cursor;
    fruitless++;
    const asked = retry === undefined ? undefined : Math.max(retry, 10 * fruitless, fault?.retryAfter ?? 0);
    await pause(asked ?? backoffDelay(BACKOFF, fruitless, fault), signal);
    if (signal.aborted) return;
    const outcome = await tryOnce(stream, backoffDelay(PATIENCE, fruitless));
    fault = outcome.fault;
    if (outcome.wasRefused && fault?.status !== 429) failures++;
    if (fault && (!fault.transient || failures === MOST_FAILURES)) {
      const message = `the response stream broke and could not be resumed: ${fault.message}`;
      throw amend(fault, { message, delivery: 'unknown', transient: fault.kind !== 'protocol' });
    }
    if (cursor.lastEventId !== lastEventId) {
      failures = 0;
      fruitless = 0;
    }
  }
}

async function tryOnce(stream: BrokenStream, patience: number): Promise<{ fault?: McpError; wasRefused?: boolean }> {
  const call = stream.startCall();
  const stopListening = onAbort(stream.signal, () => call.abort());
  const silence = setBackgroundTimeout(() => call.abort(), patience);
  let opened = false;
  try {
    await stream.follow(call, () => {
      opened = true;
      clearTimeout(silence);
    });
    return {};
  } catch (thrown) {
    return call.signal.aborted ? {} : { fault: thrown as McpError, wasRefused: !opened };
  } finally {
    clearTimeout(silence);
    stopListening();
    call.abort();
  }
}
