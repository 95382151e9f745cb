import { catchError, defer, map, Observable, type Subscriber } from 'rxjs';
import { checkValue, TEXT } from '../../protocol/check-options.js';
import { McpError } from '../../protocol/errors.js';
import { CALL_TOOL, customMethod } from '../../protocol/methods.js';
import type { CallToolRequest, CallToolResult, McpNotification, Task } from '../../protocol/types/index.js';
import { allowsAnyStructuredContent } from '../../protocol/versions.js';
import type { RequestOptions } from '../../session/options.js';
import { describeRequest } from '../../session/reporter.js';
import type { Call } from '../../session/request/for-caller.js';
import { IGNORE, type JsonObject } from '../../support/objects.js';
import type { CallToolOptions, JsonSchemaValidator, ToolEvent } from '../options.js';
import { eventsThenResult } from '../request-events.js';
import type { Requester } from '../requester.js';
import { NAMED_REQUEST, TOOL_RULES } from '../rules.js';
import { progressIn } from '../streams.js';
import type { ToolCatalog } from './catalog.js';
import { abandonTask, followTask } from './follow-task.js';
import { LateChallenges } from './late-challenge.js';
import { LeftTasks } from './left-tasks.js';
import { OutputCheck } from './output-check.js';
import { misfit, parseOutput } from './standard-schema.js';
import { taskIn } from './tasks.js';
import { ToolRequest, type Wishes } from './tool-request.js';

type ToolCall = Call<CallToolOptions>;
type Interim = (event: ToolEvent) => void;

/** A tool call from end to end: the interceptors, the request, the task it may become, and the check of its output. */
export class ToolCaller {
  readonly #outputCheck: OutputCheck;
  readonly #leftTasks: LeftTasks;
  readonly #challenges: LateChallenges;

  constructor(
    private readonly requester: Requester,
    private readonly catalog: ToolCatalog,
    validator: JsonSchemaValidator | undefined,
  ) {
    this.#outputCheck = new OutputCheck(catalog, validator, requester.session.reporter.report);
    this.#leftTasks = new LeftTasks(requester.session);
    this.#challenges = new LateChallenges(requester.session);
  }

  call(request: CallToolRequest, options: CallToolOptions): Observable<CallToolResult> {
    return this.requester.session.forCaller(CALL_TOOL.name, request, options, TOOL_RULES, (call) => this.#run(call));
  }

  stream(request: CallToolRequest, options: CallToolOptions): Observable<ToolEvent> {
    return this.requester.session.forCaller(CALL_TOOL.name, request, options, TOOL_RULES, (call) =>
      eventsThenResult((emit: Interim) => this.#run(call, emit)),
    );
  }

  watchTask(taskId: string, options: CallToolOptions): Observable<ToolEvent> {
    return this.requester.session.forCaller('watchTask', undefined, options, TOOL_RULES, (call) => {
      checkValue('taskId', taskId, TEXT);
      call.options.detach ??= true;
      const result = (emit: Interim) =>
        new Observable<CallToolResult>((subscriber) =>
          this.#follow(call, { taskId }, false, emit).subscribe({
            next: (raw) => this.#deliver(call, undefined, raw, subscriber),
            error: (error) => subscriber.error(error),
          }),
        );
      return eventsThenResult(result);
    });
  }

  cancelTask(taskId: string, options?: RequestOptions): Observable<void> {
    const cancelled$ = this.requester.request(customMethod('tasks/cancel'), { taskId }, options);
    return cancelled$.pipe(map(() => this.#leftTasks.forget(taskId)));
  }

  #run(call: ToolCall, onInterim?: Interim): Observable<CallToolResult> {
    const { requester, catalog } = this;
    checkValue('request', call.params, NAMED_REQUEST);
    // Begun first, so that an interceptor that lets one request through at a time does not hold it behind the call.
    if (requester.intercepts && catalog.listsByItself && !catalog.anybodys && !catalog.saved)
      catalog.startSurvey({ ...call });

    return new Observable((subscriber) => {
      /** Stays unset if an interceptor answers by itself. */
      let request: ToolRequest | undefined;
      const wishes = this.#wishesOf(call, subscriber, onInterim);
      const raw$ = requester.intercept(call, (sent) => {
        request = new ToolRequest(sent, wishes, requester, catalog);
        return request.send();
      });
      const deliver = (raw: unknown) => this.#deliver(call, request, raw, subscriber);
      const error = (thrown: unknown) => subscriber.error(thrown);
      const followOrDeliver = (raw: unknown) => {
        const task = taskIn(raw);
        if (task) subscriber.add(this.#follow(call, task, true, onInterim).subscribe({ next: deliver, error }));
        else deliver(raw);
      };
      return raw$.subscribe({ next: followOrDeliver, error });
    });
  }

  #wishesOf(call: ToolCall, lifetime: Subscriber<CallToolResult>, onInterim: Interim | undefined): Wishes {
    const { requester } = this;
    const onProgress = (notification: McpNotification) => {
      const step = progressIn(notification);
      if (step) onInterim?.({ type: 'progress', ...step });
    };
    const onLateResult = (raw: unknown) => {
      const task = taskIn(raw);
      if (task && !call.options.detach) abandonTask(requester, String(task.taskId), call);
    };
    return {
      prefersTask: call.options.detach,
      onNotification: onInterim && onProgress,
      outlives() {
        // A task's progress comes on the notification stream.
        if (onInterim) lifetime.add(requester.session.watch('tools').subscribe(IGNORE));
        return { lifetime, onLateResult };
      },
    };
  }

  #follow({ caller, options }: ToolCall, task: JsonObject, isNew: boolean, onInterim?: Interim): Observable<unknown> {
    const onStatus = onInterim && ((status: Task) => onInterim({ type: 'status', task: status }));
    return followTask(this.requester, {
      taskId: String(task.taskId),
      seed: isNew ? task : undefined,
      caller,
      options,
      leftTasks: this.#leftTasks,
      onStatus,
    });
  }

  #deliver(
    call: ToolCall,
    request: ToolRequest | undefined,
    raw: unknown,
    subscriber: Subscriber<CallToolResult>,
  ): void {
    const { dialect, reporter } = this.requester.session;
    let result: CallToolResult;
    try {
      result = this.requester.read(CALL_TOOL, raw, call.params);
    } catch (error) {
      return subscriber.error(error);
    }
    // Where it must be an object, `null` is how some servers write that there is none.
    if (result.structuredContent === null && dialect && !allowsAnyStructuredContent(dialect.server.protocolVersion))
      delete result.structuredContent;
    const checked =
      !result.isError && request && this.#outputCheck.applies(request, request.name, result) ? request : undefined;
    const authorized$ = this.#challenges.meet(call, result, request?.madeAt ?? Date.now());
    if (!authorized$ && !checked && (result.isError || !call.options.outputSchema)) {
      subscriber.next(result);
      return subscriber.complete();
    }
    const explain = (error: unknown) => {
      throw error instanceof McpError
        ? reporter.explain(error, describeRequest({ ...call, method: CALL_TOOL.name }))
        : error;
    };
    const outcome$ = authorized$ ?? defer(() => this.#check(result, checked, call.options));
    outcome$.pipe(catchError(explain)).subscribe(subscriber);
  }

  async #check(result: CallToolResult, request: ToolRequest | undefined, { outputSchema }: CallToolOptions) {
    const fault = request && (await this.#outputCheck.faultIn(request, request.name, result.structuredContent));
    if (fault) throw misfit("the tool's outputSchema", fault, result);
    return outputSchema ? parseOutput(outputSchema, result) : result;
  }
}
