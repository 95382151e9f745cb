import { catchError, concatMap, defer, finalize, map, Observable, throwError, type Subscriber } from 'rxjs';
import { ErrorCode, McpError } from '../../protocol/errors.js';
import { CALL_TOOL } from '../../protocol/methods.js';
import type { CallToolRequest, CallToolResult, McpNotification, Task, Tool } from '../../protocol/types/index.js';
import { describeCall } from '../../session/call.js';
import type { Clock } from '../../session/clock.js';
import { badOption } from '../../session/options.js';
import type { WirePlan } from '../../session/wire-call.js';
import { of } from '../../support/operators.js';
import type { CallToolOptions, McpClientOptions, McpRequest, ToolEvent } from '../options.js';
import type { Requester } from '../requester.js';
import { notificationsOf, progressIn } from '../streams.js';
import type { ToolCatalog } from './catalog.js';
import { OutputCheck } from './output-check.js';
import { checkStandardSchema } from './standard-schema.js';
import { abandonTask, asksForTask, followTask, taskIn } from './tasks.js';

type Interim = (event: Exclude<ToolEvent, { type: 'result' }>) => void;

interface ToolCall {
  /** Absent for a task that was started elsewhere. */
  request?: CallToolRequest;
  /** The tool that the interceptors sent the call to, if they did not answer it themselves. */
  sentName?: string;
  options: CallToolOptions;
  clock?: Clock;
  onInterim?: Interim;
  /** Names the progress of the task that the call was sent as. */
  progressToken?: unknown;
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
    const plan: WirePlan = {
      method: sent.method,
      params: sent.params,
      options: sent.options,
      capability: CALL_TOOL.capability,
      clock,
      onNotification,
      tool: () => this.catalog.get(String(sent.params?.name)) ?? definition,
    };
    const wantsTask = support === 'required' || (support === 'optional' && options.detach);
    if (wantsTask && session.server?.capabilities.tasks?.requests?.tools?.call) return this.sendAsTask(call, plan);
    const raw$ = session.send(plan);
    if (!mayRelist || session.dialect?.needsToolDefinitions === false) return raw$;
    return (definition ? raw$ : this.orAsTask(call, sent, raw$)).pipe(
      catchError((error: McpError) => {
        // The server refused the headers without running the tool, so its definition must have changed.
        if (error.code !== ErrorCode.headerMismatch || error.delivery !== 'rejected') throw error;
        return this.sendOnceListed(call, sent, this.catalog.load(sent.options, true), false);
      }),
    );
  }

  private sendAsTask(call: ToolCall, plan: WirePlan): Observable<unknown> {
    const { session } = this.requester;
    const onLateResult = (raw: unknown) => {
      const task = taskIn(raw);
      if (task && !call.options.detach) abandonTask(this.requester, String(task.taskId), call.options);
    };
    // The token is in use for as long as the task runs, so it cannot be the request's id.
    const given = plan.params?._meta as object | undefined;
    const _meta = { progressToken: `task-${session.scope.nextId()}`, ...given, ...plan.options.meta };
    call.progressToken = _meta.progressToken;
    return session.send({ ...plan, params: { task: {}, ...plan.params, _meta }, onLateResult });
  }

  /** A tool that requires a task does not run without one, so a call that was sent blind may be sent again. */
  private orAsTask(call: ToolCall, sent: McpRequest, raw$: Observable<unknown>): Observable<unknown> {
    const reconsider = (outcome: unknown, otherwise$: Observable<unknown> = throwError(() => outcome)) => {
      if (!this.requester.session.server?.capabilities.tasks || !asksForTask(outcome)) return otherwise$;
      return this.catalog.load(sent.options, true).pipe(
        map((tools) => tools.get(String(sent.params?.name))),
        concatMap((tool) =>
          tool?.execution?.taskSupport === 'required' ? this.send(call, sent, tool, false) : otherwise$,
        ),
      );
    };
    return raw$.pipe(
      map((raw) => reconsider(raw, of(raw))),
      catchError((error: unknown) => of(reconsider(error))),
      concatMap((outcome$) => outcome$),
    );
  }

  private follow(
    { options, clock, onInterim, progressToken }: ToolCall,
    taskId: string,
    seed?: Record<string, unknown>,
  ): Observable<unknown> {
    const onStatus = onInterim && ((task: Task) => onInterim({ type: 'status', task }));
    const result$ = followTask(this.requester, { taskId, seed, options, clock, onStatus });
    if (!onInterim || progressToken === undefined) return result$;
    const progress$ = notificationsOf(this.requester.session, ['tools'], (notification) =>
      notification.params?.progressToken === progressToken ? progressIn(notification) : undefined,
    );
    return defer(() => {
      const watching = progress$.subscribe((step) => onInterim({ type: 'progress', ...step }));
      return result$.pipe(finalize(() => watching.unsubscribe()));
    });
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
    defer(() => checked).subscribe(subscriber);
  }
}
