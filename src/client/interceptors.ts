import { defer, mergeMap, Observable, ReplaySubject, take, takeUntil, tap, throwIfEmpty } from 'rxjs';
import { AsyncContext } from '../platform/async-context.js';
import { inSubscriberContext } from '../platform/streams.js';
import { ANY_OTHER } from '../protocol/check-options.js';
import { McpError } from '../protocol/errors.js';
import { sendable } from '../protocol/sendable.js';
import { handlersIn } from '../session/handlers.js';
import { describeRequest } from '../session/reporter.js';
import type { Call } from '../session/request/for-caller.js';
import type { McpClientSession } from '../session/session.js';
import { LIST_RULES, ownOptions } from '../session/settings.js';
import { fromAwaitable } from '../support/awaitable.js';
import type { Interceptor, McpRequest } from './options.js';
import { TOOL_RULES } from './rules.js';

/** An interceptor passes on what it was given, which may be the options of any method. */
const ANY_REQUEST_RULES = { ...LIST_RULES, ...TOOL_RULES };

export type Send = (call: Call) => Observable<unknown>;

/** Runs a request through the interceptors, the first outermost, and then through `send`. */
export function throughInterceptors(
  { reporter, closing }: McpClientSession,
  interceptors: readonly Interceptor[],
  call: Call,
  send: Send,
): Observable<unknown> {
  const explain = (error: McpError) => reporter.explain(error, describeRequest(call));
  return new Observable((subscriber) => {
    // An interceptor that awaits `next` subscribes by itself, so the caller's leaving has to reach it another way.
    const abandoned = new ReplaySubject<never>();
    let isSettled = false;
    const settle = () => {
      isSettled = true;
    };

    function sendCopy({ method, params, options }: McpRequest, context: AsyncContext): Observable<unknown> {
      const own = ownOptions(options, ANY_REQUEST_RULES);
      const caller = { ...call.caller, context, handlers: handlersIn({ ...call.caller.handlers, ...own }) };
      return send({ method, params: sendable(params, 'params'), options: own, caller });
    }

    // An interceptor may add to the caller's async context, as a tracer does, but a queue in it must not swap it.
    function pass(position: number, request: McpRequest, context: AsyncContext): Observable<unknown> {
      const interceptor = interceptors[position];
      if (!interceptor) return defer(() => sendCopy(request, context)).pipe(takeUntil(abandoned), inSubscriberContext);
      const next = (changed: McpRequest) => defer(() => pass(position + 1, changed, contextAfter(changed, context)));
      // An async interceptor resolves to the Observable that it got from `next`.
      const outcome$ = fromAwaitable(() => interceptor(withContext(request, context.given), next)).pipe(
        mergeMap((value) => fromAwaitable(() => value)),
      );
      return new Observable((inner) => context.lend(() => outcome$.subscribe(inner)));
    }

    subscriber.add(closing.stream$.subscribe((error) => subscriber.error(explain(error))));
    const { method, params, caller } = call;
    pass(0, { method, params, options: ownOptions(call.options, ANY_OTHER), server: reporter.label }, caller.context)
      .pipe(
        take(1),
        throwIfEmpty(() => explain(new McpError('config', 'an interceptor ended without a result'))),
        tap({ next: settle, error: settle }),
      )
      .subscribe(subscriber);
    return () =>
      isSettled ||
      abandoned.error(explain(new McpError('closed', 'the caller no longer waits', { delivery: 'unknown' })));
  });
}

function withContext(request: McpRequest, context: unknown): McpRequest {
  return context === undefined ? request : { ...request, options: { ...request.options, context } };
}

/** The caller stays the same unless the interceptor names another. */
function contextAfter(passedOn: McpRequest, before: AsyncContext): AsyncContext {
  const named = passedOn?.options?.context ?? before.given;
  const resumed = before.resumed();
  return named === before.given ? resumed : resumed.run(() => new AsyncContext(named));
}
