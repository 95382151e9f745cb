import { Observable } from 'rxjs';
import { AsyncContext } from '../../platform/async-context.js';
import { attending, inOwnInvocation } from '../../platform/invocations.js';
import { observerIn } from '../../platform/streams.js';
import type { Rules } from '../../protocol/check-options.js';
import { McpError, type Delivery } from '../../protocol/errors.js';
import { sendable } from '../../protocol/sendable.js';
import { onAbort } from '../../support/abort.js';
import type { JsonObject } from '../../support/objects.js';
import type { Caller } from '../caller.js';
import { Clock, Deadline } from '../clock.js';
import { handlersIn } from '../handlers.js';
import type { RequestOptions } from '../options.js';
import type { SessionParts } from '../parts.js';
import { describeRequest } from '../reporter.js';
import { ownOptions } from '../settings.js';
import type { Calls } from './calls.js';

interface Asked<Options> {
  method: string;
  params?: object;
  options: Options;
  rules: Rules;
}

/** A caller's request as it was at subscription. */
export interface Call<Options = RequestOptions> {
  method: string;
  params: JsonObject | undefined;
  options: Options;
  caller: Caller;
}

/**
 * The edge between a caller and the client. On each subscription it takes a copy of the request and the caller's async
 * context, puts `signal` and `maxTotalTimeout` around all that `work` does, and emits in that context.
 */
export function forCaller<Options extends RequestOptions, Value>(
  asked: Asked<Options>,
  work: (call: Call<Options>) => Observable<Value>,
  { reporter, loginClock, clientContext }: SessionParts,
  calls: Calls,
): Observable<Value> {
  const call$ = new Observable<Value>((subscriber) => {
    const options = ownOptions(asked.options, asked.rules);
    const request = { method: asked.method, params: sendable(asked.params, 'params') as JsonObject | undefined };
    const caller: Caller = {
      context: new AsyncContext(options.context),
      clock: new Clock(loginClock),
      request,
      handlers: handlersIn(options),
    };
    const call = { method: request.method, params: request.params, options, caller };
    const observer = observerIn(caller.context, subscriber);
    const fail = (error: McpError) => observer.error(reporter.explain(error, describeRequest(call)));

    const leave = calls.admit(fail);
    if (!leave) return;
    subscriber.add(leave);

    const { signal, maxTotalTimeout } = options;
    if (signal) {
      const abort = (delivery: Delivery) =>
        fail(new McpError('closed', 'the request was aborted', { cause: signal.reason, delivery }));
      if (signal.aborted) return abort('not-sent');
      subscriber.add(onAbort(signal, () => abort('unknown')));
    }
    if (maxTotalTimeout !== undefined) {
      const message = `no result within ${maxTotalTimeout} ms in all. To wait longer, raise maxTotalTimeout`;
      const expire = () => fail(new McpError('timeout', message, { delivery: 'unknown' }));
      subscriber.add(new Deadline(caller.clock, maxTotalTimeout, expire).start());
    }
    const working = work(call).subscribe(observer);
    return () => caller.context.run(() => working.unsubscribe());
  });
  return attending(clientContext, inOwnInvocation(call$));
}
