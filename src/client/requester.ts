import { catchError, map, type Observable } from 'rxjs';
import { badOption, checkValue, TEXT } from '../protocol/check-options.js';
import type { McpError } from '../protocol/errors.js';
import type { ListMethod, Method } from '../protocol/methods.js';
import type { PaginatedResult } from '../protocol/types/common.js';
import type { Caller } from '../session/caller.js';
import type { RequestOptions } from '../session/options.js';
import { describeRequest } from '../session/reporter.js';
import type { Call } from '../session/request/for-caller.js';
import type { Plan } from '../session/request/open-request.js';
import type { McpClientSession } from '../session/session.js';
import { LIST_RULES, READ_RULES } from '../session/settings.js';
import { isObject, type JsonObject } from '../support/objects.js';
import { credentialsIn } from '../transport/http/headers.js';
import { throughInterceptors, type Send } from './interceptors.js';
import type { Interceptor, ListOptions, ReadOptions } from './options.js';
import { allPages } from './pages.js';
import { ResultCache } from './result-cache.js';
import { secretsOfResults } from './result-secrets.js';

/** For whom and how one request of a larger piece of work is sent. */
export interface Step<Options = ReadOptions> extends Pick<Plan, 'onNotification' | 'onIdentity' | 'longLived'> {
  caller: Caller;
  options: Options;
}

/** The way of a request through the client: interceptors, cache, session, and reading the result. */
export class Requester {
  readonly #cache: ResultCache;
  readonly #interceptors: readonly Interceptor[];

  constructor(
    readonly session: McpClientSession,
    interceptors: readonly Interceptor[] = [],
  ) {
    this.#interceptors = [...interceptors];
    this.#cache = new ResultCache(session);
    session.state.remember(this.#cache);
  }

  get intercepts(): boolean {
    return this.#interceptors.length > 0;
  }

  /** A caller's whole request. */
  request<Result>(method: Method<Result>, params: object | undefined, options: ReadOptions = {}): Observable<Result> {
    return this.session.forCaller(method.name, params, options, READ_RULES, (call) =>
      this.step(method, call.params, call),
    );
  }

  /** A caller's whole list: every page as one result, or the page at `cursor`. */
  list<Result extends PaginatedResult, Item>(
    method: ListMethod<Result, Item>,
    options: ListOptions,
  ): Observable<Result> {
    return this.session.forCaller(method.name, undefined, options, LIST_RULES, (call) => this.pages(method, call));
  }

  step<Result>(method: Method<Result>, params: JsonObject | undefined, step: Step): Observable<Result> {
    const { caller, options, onNotification, longLived } = step;
    const raw$ = this.intercept({ method: method.name, params, options, caller }, (sent) => {
      const onIdentity = step.onIdentity && this.identify(sent.options, step.onIdentity);
      const sent$ = this.session.send({
        ...sent,
        capability: method.capability,
        onNotification,
        onIdentity,
        longLived,
      });
      return this.#cache.covers(sent.method) ? this.#cache.through(sent, options.fresh, sent$) : sent$;
    });
    return raw$.pipe(map((raw) => this.read(method, raw, params)));
  }

  pages<Result extends PaginatedResult, Item>(
    method: ListMethod<Result, Item>,
    step: Step<ListOptions>,
  ): Observable<Result> {
    const { cursor, fresh } = step.options;
    if (cursor !== undefined) return this.step(method, cursor === null ? undefined : { cursor }, step);
    const whole = () => allPages(method, this.session.reporter, (params) => this.step(method, params, step));
    if (fresh || !this.#cache.holds(method.name)) return whole();
    return whole().pipe(
      catchError((error: McpError) => {
        if (error?.kind !== 'remote') throw error;
        // The cursor of a cached page may no longer be valid.
        this.#cache.drop([method.name]);
        return whole();
      }),
    );
  }

  read<Result>(method: Method<Result>, raw: unknown, params?: JsonObject): Result {
    const { reporter } = this.session;
    try {
      const result = method.read(raw, reporter.report);
      // Noting it costs 1 µs, a seventh of what a call spends in the client.
      if (reporter.secrets.areAny && isObject(result)) secretsOfResults.set(result, reporter.secrets);
      return result;
    } catch (error) {
      throw reporter.explain(error, describeRequest({ method: method.name, params }));
    }
  }

  intercept(call: Call, send: Send): Observable<unknown> {
    checkValue('the method', call.method, TEXT);
    if (call.params != null && !isObject(call.params)) throw badOption(`the params of ${call.method}`, 'an object');
    return this.intercepts ? throughInterceptors(this.session, this.#interceptors, call, send) : send(call);
  }

  /**
   * Has `learn` told under whose credentials a request goes out: at once if its options settle that, else by the
   * transport, through the returned callback. Never, if the client does not see the credentials.
   */
  identify({ headers }: RequestOptions, learn: (identity: string) => void): Plan['onIdentity'] {
    const source = this.session.credentialSource;
    if (source === 'fixed') learn(headers ? credentialsIn(headers).identity : '');
    return source === 'per-caller' ? learn : undefined;
  }
}
