import { ErrorCode } from '../protocol/errors.js';
import { isRequest, isResponse, remoteError } from '../protocol/json-rpc.js';
import type { JsonRpcMessage, JsonRpcRequest, JsonRpcResponse } from '../protocol/json-rpc.js';
import { parseWithBigInts, writeJson } from '../support/json.js';
import { fieldsOf, messageOf, type JsonObject } from '../support/objects.js';
import { handle, InputRequired, UPDATED, type Handshake } from './methods.js';
import type { FakeCall, Fault, Received, Stage } from './script.js';

export const jsonRpc = (fields: object): string => writeJson({ jsonrpc: '2.0', ...fields });

/** Where the server writes: a shared channel, or the answer to one POST. */
export interface Channel {
  write(text: string): void;
  /** Writes the reply, which ends a stream of the request's own. */
  reply(text: string): void;
  cut(): void;
  /** Over HTTP: answers the POST with a status. */
  refuse?(fault: Extract<Fault, { status: number }>): void;
}

export type Conversation = ReturnType<typeof converse>;

/** A fake server's side of one connection or session. `push` takes what the server says unasked. */
export function converse(stage: Stage, push?: (text: string) => void) {
  const handshake: Handshake = { uris: new Set() };
  const running = new Map<unknown, AbortController>();
  const questions = new Map<unknown, (response: JsonRpcResponse) => void>();
  const announcing = stage.announcements.subscribe((each) => {
    if (handshake.isOpen && (each.method !== UPDATED || handshake.uris.has(each.params?.uri))) push?.(jsonRpc(each));
  });

  async function answer(request: JsonRpcRequest, channel: Channel): Promise<void> {
    const { id, method } = request;
    const planned = stage.faults.find((each) => each.times > 0 && [method, '*'].includes(each.method));
    if (planned) planned.times--;
    if (planned && planned.fault !== 'drop-after-running') return misbehave(planned.fault, request, channel);
    const controller = new AbortController();
    running.set(id, controller);
    const reply = await handle(request, callFor(request, channel, controller.signal), stage, handshake)
      .then((result) => jsonRpc({ id, result }))
      .catch((thrown) => jsonRpc({ id, ...outcomeOf(thrown) }));
    running.delete(id);
    if (planned) channel.cut();
    else if (!controller.signal.aborted) channel.reply(reply);
  }

  function callFor({ params }: JsonRpcRequest, channel: Channel, signal: AbortSignal): FakeCall {
    const { progressToken } = fieldsOf(params?._meta);
    const notify: FakeCall['notify'] = (method, sent) => channel.write(jsonRpc({ method, params: sent }));
    const askNow: FakeCall['ask'] = (method, sent) =>
      new Promise((resolve, reject) => {
        const id = `ask-${questions.size + 1}`;
        questions.set(id, ({ result, error }) => (error ? reject(remoteError(error)) : resolve(result as never)));
        channel.write(jsonRpc({ id, method, params: sent }));
      });
    return {
      signal,
      notify,
      log: (level, data) => notify('notifications/message', { level, data }),
      progress(progress, total, message) {
        if (progressToken !== undefined) notify('notifications/progress', { progressToken, progress, total, message });
      },
      ask: stage.isStateless ? askInRounds(params) : askNow,
    };
  }

  return {
    receive(message: JsonRpcMessage, channel: Channel): void {
      if (isResponse(message)) questions.get(message.id)?.(message);
      else if (isRequest(message)) void answer(message, channel);
      else if (message.method === 'notifications/cancelled') running.get(message.params?.requestId)?.abort();
    },
    end(): void {
      announcing.unsubscribe();
      for (const controller of running.values()) controller.abort();
    },
  };
}

/** Answers each question from the rounds so far, which travel in `requestState`, or ends the handler to put it. */
function askInRounds({ requestState = '[]', inputResponses }: JsonObject = {}): FakeCall['ask'] {
  let asked = 0;
  return async <Result>(method: string, params?: object) => {
    const answers = [...(parseWithBigInts(String(requestState)) as Result[]), ...Object.values(inputResponses ?? {})];
    if (asked < answers.length) return answers[asked++] as Result;
    const inputRequests = { question: { method, params } };
    throw new InputRequired({ resultType: 'input_required', inputRequests, requestState: writeJson(answers) });
  };
}

function misbehave(fault: Exclude<Fault, 'drop-after-running'>, { id }: JsonRpcRequest, channel: Channel): void {
  if (fault === 'silence') return;
  if (fault === 'drop') return channel.cut();
  if ('error' in fault) return channel.reply(jsonRpc({ id, error: fault.error }));
  if ('raw' in fault) return channel.reply(typeof fault.raw === 'string' ? fault.raw : fault.raw(id));
  if (channel.refuse) return channel.refuse(fault);
  const message = `A fault with the status ${fault.status} needs HTTP: connect to the URL that listen() gives`;
  channel.reply(jsonRpc({ id, error: { code: ErrorCode.internal, message } }));
}

function outcomeOf(thrown: unknown): Received {
  if (thrown instanceof InputRequired) return { result: thrown.result };
  const { code, data } = fieldsOf(thrown);
  return { error: { code: typeof code === 'number' ? code : ErrorCode.internal, message: messageOf(thrown), data } };
}
