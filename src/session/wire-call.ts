import { McpError } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import { isRepeatable } from '../protocol/methods.js';
import type { McpNotification, Tool } from '../protocol/types/index.js';
import { extended, isObject, type JsonObject } from '../support/objects.js';
import { after } from '../support/timers.js';
import { Call, type CallPlan } from './call.js';
import type { Exchange, Waiter } from './exchange.js';
import type { Link } from './link.js';

export interface WirePlan extends CallPlan {
  params?: JsonObject;
  /** Looks up the tool being called. Asked again for each try. */
  tool?(): Tool | undefined;
  /** Gets the notifications that belong to the request. */
  onNotification?(notification: McpNotification): void;
  /** The request is a stream: any of its notifications starts the timeout again, not only progress. */
  longLived?: boolean;
  /** The request starts work that outlives it. If the caller leaves, it runs on, and this gets its result. */
  onLateResult?(result: unknown): void;
}

/** A JSON-RPC request, over as many tries and rounds of input as it takes. Each has an id of its own. */
export class WireCall extends Call<WirePlan, unknown> implements Waiter {
  private exchange: Exchange | undefined;
  /** What the last round of input adds to the params. */
  private input: JsonObject | undefined;
  private rounds = 0;
  private harmless = false;

  get longLived(): boolean | undefined {
    return this.plan.longLived;
  }

  protected begin(link: Link): void {
    const { method, options } = this.plan;
    const id = this.scope.nextId();
    const inputSchema = this.plan.tool?.()?.inputSchema ?? options.inputSchema;
    const intent = { method, params: this.paramsFor(id), headers: options.headers, inputSchema };
    const exchange = link.start(id, link.dialect.frame(intent), this);
    // An in-process server may have answered by now, and the caller may have left.
    if (this.done) exchange.cancel();
    else if (!exchange.settled) this.exchange = exchange;
  }

  protected abandon(reason?: string): void {
    const { exchange } = this;
    if (!exchange || exchange.settled) return;
    if (this.done && this.plan.onLateResult)
      after(this.scope.settings.requestTimeout).subscribe(() => exchange.cancel());
    else exchange.cancel(reason);
  }

  protected isRepeatable(): boolean {
    const tool = this.plan.tool?.();
    // A reconnect forgets the definitions for a moment, so what was last known stands.
    if (tool) this.harmless = tool.annotations?.readOnlyHint === true || tool.annotations?.idempotentHint === true;
    return this.harmless || isRepeatable(this.plan.method);
  }

  resolve(result: unknown): void {
    if (this.done) return this.plan.onLateResult?.(result);
    const input$ = this.link?.dialect.nextRound(result, this.clock);
    if (!input$) {
      // What depends on input is no answer to the request alone, and must not be cached as one.
      if (this.input && isObject(result) && 'ttlMs' in result) result.ttlMs = 0;
      return this.succeed(result);
    }
    if (++this.rounds > LIMITS.inputRounds) {
      const message = `the server still asks for input after the limit of ${LIMITS.inputRounds} rounds`;
      return this.refuse(new McpError('protocol', message, { delivery: 'unknown' }));
    }
    this.deadline.stop();
    this.link = undefined;
    this.waitFor(
      input$.subscribe({
        next: (input) => ((this.input = input), this.enqueue()),
        error: (error: McpError) => this.refuse(error),
      }),
    );
  }

  notify(notification: McpNotification): void {
    if (this.plan.longLived || notification.method === 'notifications/progress') this.deadline.start();
    this.plan.onNotification?.(notification);
  }

  private paramsFor(id: number): JsonObject | undefined {
    const { method, params, options, onNotification } = this.plan;
    const wantsProgress = method === 'tools/call' || onNotification !== undefined || this.scope.progressWatchers > 0;
    if (!wantsProgress && !options.meta && !this.input) return params;
    const given = params?._meta as JsonObject | undefined;
    const chosen = (given ?? options.meta) && { ...given, ...options.meta };
    const _meta = wantsProgress ? { progressToken: id, ...chosen } : chosen;
    return extended(this.input ? { ...params, ...this.input } : params, { _meta });
  }
}
