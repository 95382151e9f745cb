import { defer, mergeMap, Observable, throwIfEmpty } from 'rxjs';
import { AsyncContext } from '../platform/async-context.js';
import { inSubscriberContext } from '../platform/streams.js';
import { ANY_OTHER } from '../protocol/check-options.js';
import { McpError } from '../protocol/errors.js';
import { sendable } from '../protocol/json-rpc.js';
import type { Call } from '../session/call.js';
import { handlersIn } from '../session/handlers.js';
import type { Reporter } from '../session/reporter.js';
import { LIST_RULES, ownOptions } from '../session/settings.js';
import { fromAwaitable } from '../support/awaitable.js';
import type { Interceptor, McpRequest } from './options.js';
import { TOOL_RULES } from './rules.js';

/** An interceptor passes on what it was given, which may be the options of any method. */
const ANY_REQUEST_RULES = { ...LIST_RULES, ...TOOL_RULES };

/** Runs a call through the interceptors, the first outermost, and then through `send`. */
export function intercept(
  call: Call,
  interceptors: readonly Interceptor[],
  reporter: Reporter,
  send: (call: Call) => Promise<unknown>,
): Promise<unknown> {
  const { caller } = call;

  /** Each subscription to the innermost `next` is a request of its own, which the interceptor can give up. */
  function sendCopy({ method, params, options }: McpRequest, context: AsyncContext): Observable<unknown> {
    const copy = { method, params: sendable(params, 'params'), options: ownOptions(options, ANY_REQUEST_RULES) };
    const sent$ = caller.fork((part) => {
      part.handlers = handlersIn({ ...caller.handlers, ...copy.options });
      return send({ ...copy, caller: part });
    }, context);
    return inSubscriberContext(sent$);
  }

  // An interceptor may add to the caller's async context, as a tracer does, but a queue in it must not swap it.
  function pass(position: number, request: McpRequest, context: AsyncContext): Observable<unknown> {
    const interceptor = interceptors[position];
    if (!interceptor) return sendCopy(request, context);
    const { given } = context;
    const shown = given === undefined ? request : { ...request, options: { ...request.options, context: given } };
    const next = (changed: McpRequest) => defer(() => pass(position + 1, changed, contextAfter(changed, context)));
    // An async interceptor resolves to the Observable that it got from `next`.
    const outcome$ = fromAwaitable(() => interceptor(shown, next)).pipe(
      mergeMap((value) => fromAwaitable(() => value)),
    );
    return new Observable((subscriber) => {
      const subscription = context.lend(() => outcome$.subscribe(subscriber));
      return () => context.run(() => subscription.unsubscribe());
    });
  }

  const { method, params, options } = call;
  const { name: server, label: address } = reporter;
  const request = { method, params, options: ownOptions(options, ANY_OTHER), server, address };
  const noResult = () => reporter.explain(new McpError('config', 'an interceptor ended without a result'), call);
  return caller.wait(pass(0, request, caller.context).pipe(throwIfEmpty(noResult)));
}

/** The caller stays the same unless the interceptor names another. */
function contextAfter(passedOn: McpRequest, before: AsyncContext): AsyncContext {
  const named = passedOn?.options?.context ?? before.given;
  const resumed = before.resumed();
  return named === before.given ? resumed : resumed.run(() => new AsyncContext(named));
}
