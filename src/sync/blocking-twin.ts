import type { Observable } from 'rxjs';
import type * as O from '../client/options.js';
import { listOptions, type ListArguments } from '../client/pages.js';
import type { ToolName, ToolRequest, ToolResult, WithOutputSchema } from '../client/tools/typed.js';
import type { MethodTable } from '../client/twins.js';
import type { CloseOptions } from '../session/options.js';
import type { BlockingIterator } from './blocking-iterator.js';
import type { IteratorOptions, SyncCallToolOptions } from './options.js';
import type { Remote } from './remote.js';

/** Not a field, which would lead whoever inspects a client inside. */
const remotes = new WeakMap<object, Remote>();

export const remoteOf = (twin: object) => remotes.get(twin) as Remote;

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
  callTool<Output>(
    request: ToolRequest<Tools>,
    options: SyncCallToolOptions<Output> & WithOutputSchema<Output>,
  ): O.TypedToolResult<Output>;
  callTool<Name extends ToolName<Tools>>(
    request: ToolRequest<Tools, Name>,
    options?: SyncCallToolOptions,
  ): ToolResult<Tools, Name>;
  callTool(request: unknown, options: SyncCallToolOptions = {}): unknown {
    return remoteOf(this).callTool(request, options);
  }

  /** Like `callTool`, with progress and task status before the result. Leaving the loop cancels the call. */
  callToolStream<Output>(
    request: ToolRequest<Tools>,
    options: WithOutputSchema<Output>,
  ): BlockingIterator<O.ToolEvent<O.TypedToolResult<Output>>>;
  callToolStream<Name extends ToolName<Tools>>(
    request: ToolRequest<Tools, Name>,
    options?: O.CallToolOptions,
  ): BlockingIterator<O.ToolEvent<ToolResult<Tools, Name>>>;
  callToolStream(request: unknown, options: O.CallToolOptions = {}): BlockingIterator<unknown> {
    return remoteOf(this).follow('callToolStream', [request], options);
  }

  /** Returns once each server's process has ended or its HTTP session is deleted. */
  close(): void {
    remoteOf(this).close();
  }

  /** `close()`, with options. */
  closeGracefully(options?: CloseOptions): void {
    remoteOf(this).close(options);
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
  function add(name: string, use: (remote: Remote, args: unknown[]) => unknown): void {
    function value(this: object, ...args: unknown[]) {
      return use(remoteOf(this), args);
    }
    if (!(name in prototype)) Object.defineProperty(prototype, name, { value, writable: true, configurable: true });
  }
  for (const [name, length] of Object.entries(methods)) {
    add(name, (remote, args) => {
      if (length === 'list') return remote.call(name, [], listOptions(args as ListArguments));
      const { [length]: options = {} } = args;
      return remote.call(
        name,
        Array.from({ length }, (_, index) => args[index]),
        options as object,
      );
    });
  }
  for (const name of streams) add(name, (remote, [options]) => remote.listen(`${name}$`, options as IteratorOptions));
  for (const name of facts) add(name, (remote) => remote.fact(name));
}
