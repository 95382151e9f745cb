import type { Subscription } from 'rxjs';
import { ErrorCode, McpError } from '../protocol/errors.js';
import { isRequest, isResponse, remoteError } from '../protocol/json-rpc.js';
import type { JsonRpcMessage, JsonRpcRequest, JsonRpcResponse } from '../protocol/json-rpc.js';
import { writeJson } from '../support/json.js';
import { fieldsOf, isObject, messageOf, type JsonObject } from '../support/objects.js';
import { askInRounds, Handshake, statelessMethods } from './eras.js';
import { entryOf, featureMethods, InputRequired, run } from './features.js';
import type { FakeCall, Fault, Received } from './script.js';
import type { Channel, Stage } from './stage.js';

const CACHEABLE = /\/(list|read|discover)$/;

export const jsonRpc = (fields: object): string => writeJson({ jsonrpc: '2.0', ...fields });

/** A fake server's side of one connection or session. */
export class Conversation {
  private readonly handshake = new Handshake();
  private readonly running = new Map<unknown, AbortController>();
  private readonly questions = new Map<unknown, (response: JsonRpcResponse) => void>();
  private readonly announcing: Subscription;
  private lastId = 0;

  /** `push` takes what the server says unasked. */
  constructor(
    private readonly stage: Stage,
    push: (text: string) => void,
  ) {
    this.announcing = stage.announcements.subscribe(
      (each) => this.handshake.wants(each.method, each.params as JsonObject) && push(jsonRpc(each)),
    );
  }

  receive(message: JsonRpcMessage, channel: Channel): void {
    if (isResponse(message)) return this.questions.get(message.id)?.(message);
    if (isRequest(message)) void this.answer(message, channel, this.stage.takeFault(message.method));
    else if (message.method === 'notifications/cancelled') this.running.get(message.params?.requestId)?.abort();
  }

  end(): void {
    this.announcing.unsubscribe();
    for (const controller of this.running.values()) controller.abort();
  }

  private async answer(request: JsonRpcRequest, channel: Channel, fault: Fault | undefined): Promise<void> {
    const { id } = request;
    if (fault && fault !== 'drop-after-running') return misbehave(fault, request, channel);
    const controller = new AbortController();
    this.running.set(id, controller);
    const reply = await this.handle(request, this.callFor(request, channel, controller.signal))
      .then((result) => jsonRpc({ id, result }))
      .catch((thrown) => jsonRpc({ id, ...outcomeOf(thrown) }));
    this.running.delete(id);
    if (fault) channel.cut();
    else if (!controller.signal.aborted) channel.reply(reply);
  }

  private async handle(request: JsonRpcRequest, call: FakeCall): Promise<unknown> {
    const { stage } = this;
    const { isStateless, options } = stage;
    const builtIn = isStateless ? statelessMethods(stage, request) : this.handshake.methods(stage);
    const handler = entryOf({ ...builtIn, ...featureMethods(options), ...options.methods }, request.method);
    if (!handler) throw new McpError('remote', 'Method not found', { code: ErrorCode.methodNotFound });
    const result = (await run(handler, request.params, call)) ?? {};
    if (!isStateless || !isObject(result)) return result;
    const cacheHint = CACHEABLE.test(request.method) && { ttlMs: 0, cacheScope: 'private' };
    return { resultType: 'complete', ...cacheHint, ...result };
  }

  private callFor({ params }: JsonRpcRequest, channel: Channel, signal: AbortSignal): FakeCall {
    const progressToken = fieldsOf(params?._meta).progressToken;
    const notify: FakeCall['notify'] = (method, sent) => channel.write(jsonRpc({ method, params: sent }));
    const askNow = <Result>(method: string, sent?: object) =>
      new Promise<Result>((resolve, reject) => {
        const id = `ask-${++this.lastId}`;
        this.questions.set(id, ({ result, error }) => {
          this.questions.delete(id);
          return error ? reject(remoteError(error)) : resolve(result as Result);
        });
        channel.write(jsonRpc({ id, method, params: sent }));
      });
    return {
      signal,
      notify,
      log: (level, data) => notify('notifications/message', { level, data }),
      progress(progress, total, message) {
        if (progressToken !== undefined) notify('notifications/progress', { progressToken, progress, total, message });
      },
      ask: this.stage.isStateless ? askInRounds(params) : askNow,
    };
  }
}

function misbehave(fault: Exclude<Fault, 'drop-after-running'>, { id }: JsonRpcRequest, channel: Channel): void {
  if (fault === 'silence') return;
  if (fault === 'drop') return channel.cut();
  if ('error' in fault) return channel.reply(jsonRpc({ id, error: fault.error }));
  if ('raw' in fault) return channel.reply(typeof fault.raw === 'string' ? fault.raw : fault.raw(id));
  if (channel.refuse) return channel.refuse(fault.status, fault.body, fault.headers);
  const message = `A fault with the status ${fault.status} needs HTTP: connect to the URL that listen() gives`;
  channel.reply(jsonRpc({ id, error: { code: ErrorCode.internal, message } }));
}

function outcomeOf(thrown: unknown): Received {
  if (thrown instanceof InputRequired) return { result: thrown.result };
  const { code, data } = fieldsOf(thrown);
  return { error: { code: typeof code === 'number' ? code : ErrorCode.internal, message: messageOf(thrown), data } };
}
