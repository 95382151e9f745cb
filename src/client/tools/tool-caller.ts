import { catchError, concatMap, from, Observable, of, type Subscriber } from 'rxjs';
import { ErrorCode, McpError } from '../../protocol/errors.js';
import { CALL_TOOL } from '../../protocol/methods.js';
import type { CallToolRequest, CallToolResult, McpNotification, Task, Tool } from '../../protocol/types/index.js';
import { describeCall } from '../../session/call.js';
import type { Clock } from '../../session/clock.js';
import { badOption } from '../../session/options.js';
import type { CallToolOptions, McpClientOptions, ToolEvent } from '../options.js';
import type { Requester } from '../requester.js';
import { progressIn } from '../streams.js';
import type { ToolCatalog } from './catalog.js';
import { OutputCheck } from './output-check.js';
import { followTask, taskIn } from './tasks.js';

type Interim = (event: Exclude<ToolEvent, { type: 'result' }>) => void;

interface ToolCall {
  /** Absent for a task that was started elsewhere. */
  request?: CallToolRequest;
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
    { jsonSchemaValidator }: McpClientOptions,
  ) {
    this.outputCheck = new OutputCheck(requester.session.scope, catalog, jsonSchemaValidator);
  }

  call(request: CallToolRequest, options: CallToolOptions, onInterim?: Interim): Observable<CallToolResult> {
    return this.requester.session.bound({ method: CALL_TOOL.name, params: request, options }, (clock) => {
      if (typeof request?.name !== 'string')
        throw badOption('the request', "an object such as { name: 'add', arguments: { a: 1 } }");
      const call = { request, options, clock, onInterim };
      const raw$ = this.catalog.isCurrent ? this.send(call, this.catalog.get(request.name)) : this.listAndSend(call);
      return this.conclude(call, raw$, true);
    });
  }

  watchTask(taskId: string, options: CallToolOptions, onInterim: Interim): Observable<CallToolResult> {
    return this.requester.session.bound({ method: 'watchTask', options }, (clock) => {
      if (typeof taskId !== 'string') throw badOption('taskId', 'a string');
      const call = { options: { ...options, detach: options.detach ?? true }, clock, onInterim };
      return this.conclude(call, this.follow(call, taskId), false);
    });
  }

  /** The list is waited for only where the call cannot be written without it. */
  private listAndSend(call: ToolCall & { request: CallToolRequest }): Observable<unknown> {
    const { request, options, clock } = call;
    const plan = { method: CALL_TOOL.name, params: request, options, clock, capability: CALL_TOOL.capability };
    return this.requester.session.perform({ ...plan, run: ({ dialect }) => of(dialect.needsToolDefinitions) }).pipe(
      concatMap((mustWait) => {
        const definitions$ = this.catalog.load(options.headers);
        return mustWait
          ? definitions$.pipe(concatMap((tools) => this.send(call, tools.get(request.name))))
          : this.send(call, undefined);
      }),
    );
  }

  private send(
    call: ToolCall & { request: CallToolRequest },
    definition: Tool | undefined,
    mayRelist = true,
  ): Observable<unknown> {
    const { request, options, clock, onInterim } = call;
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
    const extras = { clock, onNotification, tool: () => this.catalog.get(request.name) ?? definition };
    const raw$ = this.requester.raw(CALL_TOOL, asTask ? { task: {}, ...request } : request, options, extras);
    if (!mayRelist || session.dialect?.needsToolDefinitions === false) return raw$;
    return raw$.pipe(
      catchError((error: McpError) => {
        // The server refused the headers without running the tool, so its definition must have changed.
        if (error.code !== ErrorCode.headerMismatch || error.delivery !== 'rejected') throw error;
        return this.catalog
          .load(options.headers, true)
          .pipe(concatMap((tools) => this.send(call, tools.get(request.name), false)));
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

  private deliver({ request, options }: ToolCall, raw: unknown, subscriber: Subscriber<CallToolResult>): void {
    let result: CallToolResult;
    try {
      result = this.requester.read(CALL_TOOL, raw, request);
    } catch (error) {
      return subscriber.error(error);
    }
    if (!this.outputCheck.applies(request?.name, result, options))
      return (subscriber.next(result), subscriber.complete());
    const checked = this.outputCheck.run(request?.name, result, options).catch((error: unknown) => {
      const what = describeCall({ method: CALL_TOOL.name, params: request });
      throw error instanceof McpError ? this.requester.session.scope.explain(error, what) : error;
    });
    from(checked).subscribe(subscriber);
  }
}
