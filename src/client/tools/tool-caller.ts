import { catchError, concatMap, from, Observable, of, type Subscriber } from 'rxjs';
import { ErrorCode, McpError } from '../../protocol/errors.js';
import { CALL_TOOL } from '../../protocol/methods.js';
import type { CallToolRequest, CallToolResult, McpNotification, Task, Tool } from '../../protocol/types/index.js';
import { describeCall } from '../../session/call.js';
import type { Clock } from '../../session/clock.js';
import { badOption } from '../../session/options.js';
import type { CallToolOptions, McpClientOptions, McpRequest, ToolEvent } from '../options.js';
import type { Requester } from '../requester.js';
import { progressIn } from '../streams.js';
import type { ToolCatalog } from './catalog.js';
import { OutputCheck } from './output-check.js';
import { checkStandardSchema } from './standard-schema.js';
import { followTask, taskIn } from './tasks.js';

type Interim = (event: Exclude<ToolEvent, { type: 'result' }>) => void;

interface ToolCall {
  /** Absent for a task that was started elsewhere. */
  request?: CallToolRequest;
  /** The tool that the interceptors sent the call to, if they did not answer it themselves. */
  sentName?: string;
  options: CallToolOptions;
  clock?: Clock;
  onInterim?: Interim;
}

/** A tool call from end to end: its definition, the request, the task it may become, and the check of its output. */
export class ToolCaller {
  private readonly outputCheck: OutputCheck;

  constructor(
    private readonly requester: Requester,
    private readonly catalog: ToolCatalog,
    options: McpClientOptions,
  ) {
    this.outputCheck = new OutputCheck(requester.session.scope, catalog, options);
  }

  call(request: CallToolRequest, options: CallToolOptions, onInterim?: Interim): Observable<CallToolResult> {
    return this.requester.session.bound({ method: CALL_TOOL.name, params: request, options }, (clock) => {
      if (typeof request?.name !== 'string')
        throw badOption('the request', "an object such as { name: 'add', arguments: { a: 1 } }");
      checkStandardSchema(options.outputSchema);
      const call: ToolCall = { request, options, clock, onInterim };
      // Begun first, so that an interceptor that lets one request through at a time does not hold it behind the call.
      if (this.requester.intercepts && !this.catalog.isCurrent) this.catalog.load(options);
      const raw$ = this.requester.intercept(CALL_TOOL.name, request, options, (sent) => {
        const name = (call.sentName = String(sent.params?.name));
        return this.catalog.isCurrent ? this.send(call, sent, this.catalog.get(name)) : this.listAndSend(call, sent);
      });
      return this.conclude(call, raw$, true);
    });
  }

  watchTask(taskId: string, options: CallToolOptions, onInterim: Interim): Observable<CallToolResult> {
    return this.requester.session.bound({ method: 'watchTask', options }, (clock) => {
      if (typeof taskId !== 'string') throw badOption('taskId', 'a string');
      checkStandardSchema(options.outputSchema);
      const call = { options: { ...options, detach: options.detach ?? true }, clock, onInterim };
      return this.conclude(call, this.follow(call, taskId), false);
    });
  }

  /** The list is waited for only where the call cannot be written without it. */
  private listAndSend(call: ToolCall, sent: McpRequest): Observable<unknown> {
    const plan = { ...sent, clock: call.clock, capability: CALL_TOOL.capability };
    return this.requester.session.perform({ ...plan, run: ({ dialect }) => of(dialect.needsToolDefinitions) }).pipe(
      concatMap((mustWait) => {
        const definitions$ = this.catalog.load(sent.options);
        return mustWait ? this.sendOnceListed(call, sent, definitions$, true) : this.send(call, sent, undefined);
      }),
    );
  }

  private sendOnceListed(
    call: ToolCall,
    sent: McpRequest,
    definitions$: Observable<ReadonlyMap<string, Tool>>,
    mayRelist: boolean,
  ): Observable<unknown> {
    return definitions$.pipe(
      concatMap((tools) => this.send(call, sent, tools.get(String(sent.params?.name)), mayRelist)),
    );
  }

  private send(call: ToolCall, sent: McpRequest, definition: Tool | undefined, mayRelist = true): Observable<unknown> {
    const { options, clock, onInterim } = call;
    const { session } = this.requester;
    const onNotification =
      onInterim &&
      ((notification: McpNotification) => {
        const step = progressIn(notification);
        if (step) onInterim({ type: 'progress', ...step });
      });
    const support = definition?.execution?.taskSupport;
    const asTask =
      (support === 'required' || (support === 'optional' && options.detach)) &&
      session.server?.capabilities.tasks?.requests?.tools?.call;
    const raw$ = session.send({
      method: sent.method,
      params: asTask ? { task: {}, ...sent.params } : sent.params,
      options: sent.options,
      capability: CALL_TOOL.capability,
      clock,
      onNotification,
      tool: () => this.catalog.get(String(sent.params?.name)) ?? definition,
    });
    if (!mayRelist || session.dialect?.needsToolDefinitions === false) return raw$;
    return raw$.pipe(
      catchError((error: McpError) => {
        // The server refused the headers without running the tool, so its definition must have changed.
        if (error.code !== ErrorCode.headerMismatch || error.delivery !== 'rejected') throw error;
        return this.sendOnceListed(call, sent, this.catalog.load(sent.options, true), false);
      }),
    );
  }

  private follow(
    { options, clock, onInterim }: ToolCall,
    taskId: string,
    seed?: Record<string, unknown>,
  ): Observable<unknown> {
    const onStatus = onInterim && ((task: Task) => onInterim({ type: 'status', task }));
    return followTask(this.requester, { taskId, seed, options, clock, onStatus });
  }

  /** Written out rather than piped, because every tool call passes here. */
  private conclude(call: ToolCall, raw$: Observable<unknown>, mayBeTask: boolean): Observable<CallToolResult> {
    return new Observable((subscriber) =>
      raw$.subscribe({
        next: (raw) => {
          const task = mayBeTask ? taskIn(raw) : undefined;
          if (task) this.conclude(call, this.follow(call, String(task.taskId), task), false).subscribe(subscriber);
          else this.deliver(call, raw, subscriber);
        },
        error: (error) => subscriber.error(error),
      }),
    );
  }

  private deliver(
    { request, sentName, options }: ToolCall,
    raw: unknown,
    subscriber: Subscriber<CallToolResult>,
  ): void {
    let result: CallToolResult;
    try {
      result = this.requester.read(CALL_TOOL, raw, request);
    } catch (error) {
      return subscriber.error(error);
    }
    if (!this.outputCheck.applies(sentName, result, options)) return (subscriber.next(result), subscriber.complete());
    const checked = this.outputCheck.run(sentName, result, options).catch((error: unknown) => {
      const what = describeCall({ method: CALL_TOOL.name, params: request });
      throw error instanceof McpError ? this.requester.session.scope.explain(error, what) : error;
    });
    from(checked).subscribe(subscriber);
  }
}
