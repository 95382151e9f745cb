import type { McpAsyncClient } from '../client/async-client.js';
import type { CallToolOptions, ToolEvent } from '../client/options.js';
import type { CallToolRequest, CallToolResult } from '../protocol/types/index.js';
import { checkOptions } from '../protocol/check-options.js';
import { closedError } from '../protocol/errors.js';
import type { CloseOptions } from '../session/options.js';
import { CLOSE_RULES } from '../session/settings.js';
import type { BlockingIterator } from './blocking-iterator.js';
import { Bridge } from './bridge.js';
import { plainData, setupFrom, synchronous } from './crossing.js';
import type { FACTS, Json } from './messages.js';
import type { IteratorOptions, McpSyncClientOptions, McpSyncServer } from './options.js';
import { thrownFrom, unpack } from './packing.js';
import { RemoteCall } from './remote-call.js';
import { checkIteratorOptions, RemoteStream } from './remote-stream.js';

type Member = keyof McpAsyncClient & string;
type Fact = (typeof FACTS)[number];

/** The ways to use a member of the async client in the worker. */
export class RemoteClient {
  private readonly bridge: Bridge;
  private lastFacts: Json;

  constructor(server: McpSyncServer, options: McpSyncClientOptions) {
    this.bridge = new Bridge((callbacks) => setupFrom(server, options ?? {}, (each) => callbacks.register(each)));
  }

  call<Result>(method: Member, args: unknown[], options?: CallToolOptions): Result {
    let remote: RemoteCall | undefined;
    try {
      remote = new RemoteCall(this.bridge, method, args, options);
      return remote.withParsed(unpack(remote.ask({ type: 'call', call: remote.call }, remote.id).value));
    } catch (error) {
      throw thrownFrom(this.call, error);
    } finally {
      remote?.dispose();
    }
  }

  callWithProgress(request: CallToolRequest, options: CallToolOptions, onProgress: unknown): CallToolResult {
    const report = synchronous('onProgress', onProgress);
    for (const event of this.follow<ToolEvent>('callToolStream', [request], options)) {
      if (event.type === 'result') return event.result;
      const { type, ...progress } = event;
      if (type === 'progress' && !options.signal?.aborted) report(progress);
    }
    throw closedError('unknown');
  }

  /** A request that has events before its result. */
  follow<Event>(method: Member, args: unknown[], options: CallToolOptions): BlockingIterator<Event> {
    return new RemoteStream(this.bridge, new RemoteCall(this.bridge, method, args, options), checkIteratorOptions());
  }

  /** A stream with no end of its own. */
  listen<Value>(member: Member, args: unknown[], options?: IteratorOptions): BlockingIterator<Value> {
    return new RemoteStream(this.bridge, new RemoteCall(this.bridge, member, args), checkIteratorOptions(options));
  }

  fact<Name extends Fact>(name: Name): ReturnType<McpAsyncClient[Name]> {
    type Value = ReturnType<McpAsyncClient[Name]>;
    return this.lastFacts ? unpack<Record<Name, Value>>(this.lastFacts)[name] : this.call(name, []);
  }

  close(options: CloseOptions = {}): void {
    checkOptions(options, CLOSE_RULES);
    try {
      const { value } = this.bridge.ask({ type: 'close', options: plainData(options) });
      this.lastFacts = value;
    } catch (error) {
      // A worker that is gone has nothing left to close.
      if (this.bridge.isOpen) throw error;
    } finally {
      this.bridge.release();
    }
  }
}
