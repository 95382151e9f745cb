import type { CallToolOptions, ToolEvent, WatchOptions } from '../client/options.js';
import { TOOL_RULES } from '../client/rules.js';
import { ANYTHING, checkOptions } from '../protocol/check-options.js';
import type { CallToolResult } from '../protocol/types/index.js';
import type { CloseOptions } from '../session/options.js';
import { CLOSE_RULES } from '../session/settings.js';
import type { BlockingIterator } from './blocking-iterator.js';
import { Bridge } from './bridge.js';
import type { Kind } from './kinds.js';
import type { Packed } from './messages.js';
import type { IteratorOptions, SyncCallToolOptions } from './options.js';
import { thrownFrom, unpack, valueOf } from './packing.js';
import { plainData } from './plain-data.js';
import { RemoteCall, type Use } from './remote-call.js';
import { checkIteratorOptions, RemoteStream } from './remote-stream.js';
import type { Shape } from './shapes.js';
import { synchronous } from './synchronous.js';

const CALL_RULES = { ...TOOL_RULES, onProgress: ANYTHING };

/** The ways to use a member of the async client or hub in the worker. */
export class Remote {
  private lastFacts: Packed;

  /** With `server`, it stands for that server's client in the worker's hub. */
  private constructor(
    private readonly bridge: Bridge,
    private readonly server?: string,
  ) {}

  static start(kind: Kind, servers: unknown, options: unknown): Remote {
    return new Remote(new Bridge(kind, servers, options));
  }

  clientOf(server: string): Remote | undefined {
    const isRunning = !this.bridge.isClosed && unpack(this.bridge.ask({ type: 'find', server: String(server) }).value);
    return isRunning ? new Remote(this.bridge, String(server)) : undefined;
  }

  call<Result>(method: string, args: unknown[], options?: CallToolOptions): Result {
    return this.request(this.call, { method, args, options });
  }

  /** A call whose last argument describes servers, and may hold functions. */
  configure(method: string, args: unknown[], last: { value: unknown; shape: Shape; path?: string }): void {
    this.request(this.configure, { method, args, part: this.bridge.crossing.part(last.value, last.shape, last.path) });
  }

  callTool(request: unknown, given: SyncCallToolOptions): CallToolResult {
    checkOptions(given, CALL_RULES);
    const { onProgress, ...options } = given;
    if (!onProgress) return this.request(this.callTool, { method: 'callTool', args: [request], options });
    const report = synchronous('onProgress', onProgress);
    for (const event of this.stream<ToolEvent>({ method: 'callToolStream', args: [request], options })) {
      if (event.type === 'result') return event.result;
      const { type, ...progress } = event;
      if (type === 'progress' && !options.signal?.aborted) report(progress);
    }
    throw this.bridge.kind.closed('unknown');
  }

  /** A request that has events before its result. */
  follow<Event>(method: string, args: unknown[], options: CallToolOptions): BlockingIterator<Event> {
    return this.stream({ method, args, options });
  }

  /** A stream with no end of its own. */
  listen<Value>(member: string, options: IteratorOptions = {}): BlockingIterator<Value> {
    return this.stream({ method: member, args: [] }, checkIteratorOptions(options));
  }

  watch<Value>(args: unknown[], options: IteratorOptions & WatchOptions = {}): BlockingIterator<Value> {
    const { context, ...listening } = options;
    return this.stream({ method: 'watchResource', args, options: { context } }, checkIteratorOptions(listening));
  }

  /** What is known without asking a server, and stays known after closing. */
  fact<Value>(name: string): Value {
    return this.lastFacts ? (unpack<Record<string, unknown>>(this.lastFacts)[name] as Value) : this.call(name, []);
  }

  close(options: CloseOptions = {}): void {
    checkOptions(options, CLOSE_RULES);
    const { bridge } = this;
    bridge.callbacks.assertNoLookup();
    const question = { type: 'close', options: plainData(options) as CloseOptions, server: this.server } as const;
    try {
      this.lastFacts = bridge.ask(question).value ?? this.lastFacts;
    } catch (error) {
      // A worker that is gone has nothing left to close.
      if (bridge.isOpen) throw error;
    } finally {
      if (this.server === undefined) bridge.release();
    }
  }

  /** An error's stack begins where `entry` was called. */
  private request<Result>(entry: (...args: never[]) => unknown, use: Use): Result {
    let remote: RemoteCall | undefined;
    try {
      remote = new RemoteCall(this.bridge, use, this.server);
      return remote.withParsed(valueOf(remote.ask({ type: 'call', call: remote.call }, remote.id)));
    } catch (error) {
      throw thrownFrom(entry, error);
    } finally {
      remote?.dispose();
    }
  }

  private stream<Value>(use: Use, listening?: Required<IteratorOptions>): BlockingIterator<Value> {
    return new RemoteStream(this.bridge, new RemoteCall(this.bridge, use, this.server), listening);
  }
}
