import { setImmediate } from 'node:timers/promises';
import { EMPTY, NEVER, Observable, map, startWith, Subject, type Subscriber } from 'rxjs';
import { McpError } from '../../protocol/errors.js';
import { isRequest, isResponse, type JsonRpcMessage, type JsonRpcNotification } from '../../protocol/json-rpc.js';
import { ACKNOWLEDGED } from '../../session/eras/listen-stream.js';
import { canonicalJson, fieldsOf, remembered, snapshot, type JsonObject } from '../../support/objects.js';
import type { McpConnection, McpTransport } from '../../transport/transport.js';
import { absolute, readFile, type Step } from './file.js';
import { asRecorded, secretsToFit } from './matching.js';
import { Shelf, type Take } from './shelf.js';

/** Taken now, so that fake timers do not replace it. */
const nextTurn = setImmediate;
/** The client asks again when it hears of a change, so one that is told with each repeat would never let it rest. */
const CHANGE = /list_changed$|updated$|^notifications\/tasks/;
/** The client gives these up by itself, when it has heard enough. */
const LEFT_OPEN = /^subscriptions\/listen$|^tasks\//;

/** A transport that answers from a file that `record` wrote, with no server. It throws if it cannot read that. Node only. */
export function replay(path: string | URL): McpTransport {
  const file = absolute(path);
  const { connection, exchanges } = readFile(file);
  const shelf = new Shelf(exchanges);
  return {
    label: file,
    connect: () =>
      NEVER.pipe(
        startWith(connection),
        map((traits) => play(shelf, traits)),
      ),
  };
}

/** It is the stand-in server's own answer, so the client neither tries again nor reconnects. */
const notRecorded = (what: string) => new McpError('remote', `${what} was not recorded`);

function play(shelf: Shelf, traits: JsonObject = {}): McpConnection {
  const incoming$ = new Subject<JsonRpcMessage>();
  const answers: ((answer: unknown) => void)[] = [];
  /** Calls that share a question share its answer, each time that they are played. */
  const verdicts = new Map<Step, Promise<boolean>[]>();
  /** An answer that no call waited for has differed, and any later result may have depended on it. */
  let divergence: McpError | undefined;

  function isAnsweredAsRecorded(step: Step, time: number, tell: (fields: object) => void): Promise<boolean> {
    const known = remembered(verdicts, step, () => []);
    known[time] ??= new Promise((resolve) => {
      tell({ id: answers.push(resolve), method: step.method, params: snapshot(step.params) });
    }).then((answer) => secretsToFit(canonicalJson(step.answer), canonicalJson(answer)) !== undefined);
    return known[time];
  }

  /** It waits only where it must, so that a heartbeat is answered however the clock is moved. */
  async function perform(take: Take, sent: JsonRpcNotification, stream: Subscriber<JsonRpcMessage>): Promise<void> {
    const time = take.times++;
    const { progressToken } = fieldsOf(sent.params?._meta);
    for (const step of take.steps) {
      const { method, params, result, error, failure } = snapshot(step);
      const isChange = CHANGE.test(method ?? '');
      if (isChange && time > 0) continue;
      // The client has to take in a reply before it can make sense of what follows.
      if (isChange || stream.closed) await nextTurn();
      const isOwn = !stream.closed && (traits.streamPerRequest || method === ACKNOWLEDGED);
      const tell = (fields: object) =>
        (isOwn ? stream : incoming$).next({ jsonrpc: '2.0', ...fields } as JsonRpcMessage);
      if (failure) stream.error(new McpError(failure.kind, failure.message, failure));
      else if (!method) {
        tell({ id: fieldsOf(sent).id, result, error });
        stream.complete();
      } else if ('answer' in step) {
        const isAwaited = !stream.closed;
        if (await isAnsweredAsRecorded(step, time, tell)) continue;
        const differs = notRecorded(`this answer to ${method}`);
        if (!isAwaited) divergence = differs;
        throw differs;
      } else tell({ method, params: method === 'notifications/progress' ? { ...params, progressToken } : params });
    }
    take.isOver = true;
    if (stream.closed || LEFT_OPEN.test(sent.method)) return;
    await nextTurn();
    throw notRecorded('a reply to this request');
  }

  const send = (message: JsonRpcMessage) =>
    new Observable<JsonRpcMessage>((stream) => {
      if (!isRequest(message)) stream.complete();
      if (isResponse(message)) return answers[Number(message.id) - 1]?.(asRecorded(message.result ?? null));
      const take = !divergence && shelf.take(message);
      if (take) perform(take, message, stream).catch((error) => stream.error(error));
      else stream.error(divergence ?? notRecorded('this request'));
    });
  return { ...traits, incoming$, send, close: () => EMPTY };
}
