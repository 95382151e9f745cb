import type { CallToolOptions } from '../client/options.js';
import { TOOL_RULES } from '../client/rules.js';
import type { StandardSchema } from '../client/tools/standard-schema.js';
import { amend, McpError } from '../protocol/errors.js';
import { sendable } from '../protocol/sendable.js';
import type { CallToolResult } from '../protocol/types/index.js';
import { checkOptions, checkValue, OBJECT } from '../protocol/check-options.js';
import { onAbort } from '../support/abort.js';
import { noop } from '../support/objects.js';
import type { Bridge } from './bridge.js';
import { Crossing } from './crossing.js';
import type { Call, Outcome, Part, Question } from './messages.js';
import { pack } from './packing.js';
import { REQUEST_OPTIONS } from './shapes.js';
import { settled, synchronous, type Callback } from './synchronous.js';

export interface Use {
  method: string;
  args: unknown[];
  /** One or neither of these follows `args`. */
  options?: CallToolOptions;
  part?: Part;
}

/** One call of the async client or hub in the worker, with the parts of its options that have to stay on this thread. */
export class RemoteCall {
  readonly id: number;
  readonly call: Call;
  private readonly signal: AbortSignal | undefined;
  private readonly stopListening: () => void = noop;
  private readonly callbacks: number[] = [];
  private parsed: { structuredContent: unknown } | undefined;

  constructor(
    private readonly bridge: Bridge,
    { method, args, options, part }: Use,
    server: string | undefined,
  ) {
    this.id = bridge.nextId();
    this.call = { server, method, args: args.map((each) => pack(sendable(each, 'params'))), part };
    if (options == null) return;
    checkValue('the options', options, OBJECT);
    const { signal, outputSchema, context, ...rest } = options;
    this.call.options = new Crossing((handler) => this.register(handler)).part(rest, REQUEST_OPTIONS);
    // The worker checks the rest.
    checkOptions({ signal, outputSchema }, TOOL_RULES);
    if (outputSchema) {
      synchronous("outputSchema['~standard'].validate", outputSchema['~standard'].validate);
      this.call.validator = this.register((value) => this.validate(outputSchema, value));
    }
    this.call.caller = bridge.callbacks.keepCaller(context);
    this.call.hasContext = context !== undefined;
    if (!signal) return;
    this.signal = signal;
    this.call.signal = signal.aborted ? 'aborted' : 'live';
    this.stopListening = onAbort(signal, () => bridge.tell({ type: 'abort', id: this.id }));
  }

  ask(question: Question, id?: number): Outcome {
    try {
      return this.bridge.ask(question, id);
    } catch (error) {
      const wasAborted = this.signal?.aborted && error instanceof McpError && error.kind === 'closed';
      throw wasAborted ? amend(error, { cause: this.signal.reason }) : error;
    }
  }

  /** Puts in what `outputSchema` made of the result. That may be a Date or any instance, so it never left this thread. */
  withParsed<Result>(result: Result): Result {
    return this.parsed ? Object.assign(result as Result & CallToolResult, this.parsed) : result;
  }

  dispose(): void {
    this.stopListening();
    for (const callback of this.callbacks) this.bridge.callbacks.forget(callback);
  }

  private register(callback: Callback): number {
    const id = this.bridge.callbacks.register(callback, { name: 'handler', role: 'handler' });
    this.callbacks.push(id);
    return id;
  }

  private validate(schema: StandardSchema, value: unknown): object {
    const checked = settled('outputSchema', schema['~standard'].validate(value));
    if (!checked.issues) {
      this.parsed = { structuredContent: checked.value };
      return {};
    }
    const keyOf = (step: PropertyKey | { key: PropertyKey }) => String(typeof step === 'object' ? step.key : step);
    return { issues: Array.from(checked.issues, ({ message, path }) => ({ message, path: path?.map(keyOf) })) };
  }
}
