import { catchError, map, type Observable } from 'rxjs';
import type { McpError } from '../protocol/errors.js';
import type { ListMethod, Method } from '../protocol/methods.js';
import type { PaginatedResult } from '../protocol/types/common.js';
import { describeCall } from '../session/call.js';
import { badOption, type RequestOptions } from '../session/options.js';
import type { McpClientSession } from '../session/session.js';
import type { WirePlan } from '../session/wire-call.js';
import { inSubscriberContext } from '../support/async-context.js';
import { isObject, type JsonObject } from '../support/objects.js';
import { throughInterceptors, type Send } from './interceptors.js';
import type { Interceptor, ListOptions, ReadOptions } from './options.js';
import { allPages } from './pages.js';
import { ResultCache } from './result-cache.js';

export type Extras = Pick<WirePlan, 'clock' | 'tool' | 'onNotification' | 'longLived'>;

/** The way of a request through the client: interceptors, cache, session, and reading the result. */
export class Requester {
  private readonly cache: ResultCache;

  constructor(
    readonly session: McpClientSession,
    private readonly interceptors: readonly Interceptor[] = [],
  ) {
    if (!Array.isArray(interceptors) || interceptors.some((each) => typeof each !== 'function')) {
      throw badOption('interceptors', 'an array of functions');
    }
    session.remember((this.cache = new ResultCache(session)));
  }

  get intercepts(): boolean {
    return this.interceptors.length > 0;
  }

  /** A caller's whole request, under its `signal` and `maxTotalTimeout`. */
  request<Result>(method: Method<Result>, params: object | undefined, options: ReadOptions = {}): Observable<Result> {
    return this.session.bound({ method: method.name, params, options }, (clock) =>
      this.step(method, params, options, { clock }),
    );
  }

  /** One request within a piece of work that is bound already. */
  step<Result>(
    method: Method<Result>,
    params: object | undefined,
    options: ReadOptions,
    extras?: Extras,
  ): Observable<Result> {
    return this.raw(method, params, options, extras).pipe(map((raw) => this.read(method, raw, params)));
  }

  raw(
    { name, capability }: Method<unknown>,
    params: object | undefined,
    options: ReadOptions,
    extras?: Extras,
  ): Observable<unknown> {
    return this.intercept(name, params, options, (request) => {
      const sent$ = this.session.send({
        method: request.method,
        params: request.params,
        options: request.options,
        capability,
        ...extras,
      });
      return this.cache.covers(request.method) ? this.cache.through(request, options.fresh, sent$) : sent$;
    });
  }

  read<Result>(method: Method<Result>, raw: unknown, params?: object): Result {
    const { scope } = this.session;
    try {
      return method.read(raw, scope.report);
    } catch (error) {
      throw scope.explain(error, describeCall({ method: method.name, params }));
    }
  }

  intercept(method: string, params: object | undefined, options: RequestOptions, send: Send): Observable<unknown> {
    if (typeof method !== 'string') throw badOption('the method', 'a string');
    if (params != null && !isObject(params)) throw badOption(`the params of ${method}`, 'an object');
    const request = { method, params: params as JsonObject | undefined, options, server: this.session.scope.label };
    if (!this.intercepts) return send(request);
    return inSubscriberContext(throughInterceptors(this.session.scope, this.interceptors, request, send));
  }

  /** Every page as one result, or the page at `cursor`. */
  list<Result extends PaginatedResult, Item>(
    method: ListMethod<Result, Item>,
    options: ListOptions,
  ): Observable<Result> {
    const { cursor } = options;
    if (cursor !== undefined) return this.request(method, cursor === null ? undefined : { cursor }, options);
    return this.session.bound({ method: method.name, options }, (clock) => {
      const whole = () =>
        allPages(method, this.session.scope, (params) => this.step(method, params, options, { clock }));
      if (options.fresh || !this.cache.holds(method.name)) return whole();
      return whole().pipe(
        catchError((error: McpError) => {
          if (error?.kind !== 'remote') throw error;
          // The cursor of a cached page may no longer be valid.
          this.cache.drop([method.name]);
          return whole();
        }),
      );
    });
  }
}
