import type { Observable } from 'rxjs';
import type * as O from '../client/options.js';
import { thirdArgument, TOOL_RULES } from '../client/rules.js';
import type {
  PausableOptions,
  PausableResult,
  ToolName,
  ToolRequest,
  ToolResult,
  WithOutputSchema,
} from '../client/tools/typed.js';
import type { MethodTable } from '../client/twins.js';
import { ANYTHING, checkOptions } from '../protocol/check-options.js';
import { closedError, type McpError } from '../protocol/errors.js';
import type { CloseOptions } from '../session/options.js';
import { isObject, type JsonObject } from '../support/objects.js';
import { synchronous } from './crossing.js';
import { pack, unpack } from './messages.js';
import type { BlockingIterator, IteratorOptions, SyncCallToolOptions } from './options.js';
import { ITERATOR_RULES, RemoteCall, RemoteStream, type Remote } from './remote.js';

/** Not a field, which would lead whoever inspects a client inside. */
const remotes = new WeakMap<object, Remote>();

/** @internal */
export const remoteOf = (twin: object) => remotes.get(twin) as Remote;

/** @internal Prepares a call of the method of this name, on the async counterpart of `twin`. */
export const callOn = (twin: object, method: string, args: unknown[], options?: object) =>
  new RemoteCall(remoteOf(twin), method, args, options);

/** @internal What a method that tells a fact gives, also once the worker is gone. */
export function factOf(twin: object, name: string): unknown {
  const known = remoteOf(twin).facts;
  return known ? unpack<JsonObject>(known)[name] : callOn(twin, name, []).result();
}

/** @internal */
export function watchOn<Value>(
  twin: object,
  args: unknown[],
  options: IteratorOptions & O.WatchOptions = {},
): BlockingIterator<Value> {
  checkOptions(options, { ...ITERATOR_RULES, context: ANYTHING });
  return new RemoteStream(callOn(twin, 'watchResource', args, { context: options.context }), options);
}

/** Each stream `x$` as an iterator `x()`, which has the values from when it is made. */
export type Iterators<Async, Name extends string> = {
  [Each in Name]: (
    options?: IteratorOptions,
  ) => Async extends Record<`${Each}$`, Observable<infer Value>> ? BlockingIterator<Value> : never;
};

/** What the blocking client and hub have in common. */
export class BlockingTwin<in out Tools> {
  /** @internal */
  constructor(remote: Remote) {
    remotes.set(this, remote);
  }

  /** If the tool runs as a task, this waits for the task's result. */
  callTool<Name extends ToolName<Tools>, Output = never>(
    request: ToolRequest<Tools, Name>,
    options: PausableOptions<Output>,
  ): PausableResult<Tools, Name, Output>;
  callTool<Output>(
    request: ToolRequest<Tools>,
    options: SyncCallToolOptions<Output> & WithOutputSchema<Output>,
  ): O.TypedToolResult<Output>;
  callTool<Name extends ToolName<Tools>>(
    request: ToolRequest<Tools, Name>,
    options?: SyncCallToolOptions,
  ): ToolResult<Tools, Name>;
  callTool(request: unknown, given?: SyncCallToolOptions, third?: unknown): unknown {
    if (third !== undefined) throw thirdArgument();
    if (given === undefined) return callOn(this, 'callTool', [request]).result();
    checkOptions(given, TOOL_RULES);
    const { onProgress, ...options } = given;
    if (!onProgress) return callOn(this, 'callTool', [request], options).result();
    const report = synchronous('onProgress', onProgress);
    for (const event of new RemoteStream<O.ToolEvent>(callOn(this, 'callToolStream', [request], options))) {
      if (event.type === 'result') return event.result;
      const { type, ...progress } = event;
      if (type === 'progress' && !options.signal?.aborted) report(progress);
    }
    throw closedError('unknown');
  }

  /** Like `callTool`, with progress and task status before the result. Leaving the loop cancels the call. */
  callToolStream<Name extends ToolName<Tools>, Output = never>(
    request: ToolRequest<Tools, Name>,
    options: PausableOptions<Output>,
  ): BlockingIterator<O.ToolEvent<PausableResult<Tools, Name, Output>>>;
  callToolStream<Output>(
    request: ToolRequest<Tools>,
    options: WithOutputSchema<Output>,
  ): BlockingIterator<O.ToolEvent<O.TypedToolResult<Output>>>;
  callToolStream<Name extends ToolName<Tools>>(
    request: ToolRequest<Tools, Name>,
    options?: O.CallToolOptions,
  ): BlockingIterator<O.ToolEvent<ToolResult<Tools, Name>>>;
  callToolStream(request: unknown, options?: object): BlockingIterator<unknown> {
    return new RemoteStream(callOn(this, 'callToolStream', [request], options));
  }

  /** Returns once each server's process has ended or its HTTP session is deleted. */
  close(): void {
    this.closeGracefully();
  }

  /** `close()`, with options. */
  closeGracefully(options?: CloseOptions): void {
    const remote = remoteOf(this);
    try {
      remote.facts = pack(callOn(this, 'closeGracefully', [], options).result());
    } catch (error) {
      // A worker that is gone, or a server that its hub has stopped, has nothing left to close.
      if ((error as McpError).kind !== 'closed') throw error;
    }
    if (remote.server === undefined) remote.bridge.release();
  }

  /** The same as `close()`, so that this can be added to a `Subscription`. */
  unsubscribe(): void {
    this.close();
  }

  [Symbol.dispose](): void {
    this.close();
  }
}

/** Gives a class the twins of these methods, streams and facts of its async counterpart. */
export function addTwins(
  { prototype }: { prototype: object },
  methods: MethodTable,
  streams: readonly string[],
  facts: readonly string[],
): void {
  function add(name: string, value: (this: object, ...args: never[]) => unknown): void {
    if (!(name in prototype)) Object.defineProperty(prototype, name, { value, writable: true, configurable: true });
  }
  for (const [name, count] of Object.entries(methods)) {
    add(name, function (...args) {
      const length = count === 'list' ? Number(!isObject(args[0])) : count;
      const data = Array.from({ length }, (_, index) => args[index]);
      return callOn(this, name, data, args[length]).result();
    });
  }
  for (const name of streams) {
    add(name, function (options: IteratorOptions = {}) {
      checkOptions(options, ITERATOR_RULES);
      return new RemoteStream(callOn(this, `${name}$`, []), options);
    });
  }
  for (const name of facts) {
    add(name, function () {
      return factOf(this, name);
    });
  }
}
