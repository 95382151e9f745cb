import { first, map, mergeMap, type Observable } from 'rxjs';
import type { ListMethod, Method } from '../protocol/methods.js';
import type { PaginatedResult } from '../protocol/types/common.js';
import { describeCall } from '../session/call.js';
import { badOption, type RequestOptions } from '../session/options.js';
import type { McpClientSession } from '../session/session.js';
import type { WirePlan } from '../session/wire-call.js';
import { fromAwaitable } from '../support/awaitable.js';
import type { JsonObject } from '../support/objects.js';
import type { Interceptor, ListOptions, McpRequest, ReadOptions } from './options.js';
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
    const cache = (this.cache = new ResultCache(() => session.credentialsVary));
    session.notifications$.subscribe({ next: ({ method }) => cache.notice(method), complete: () => cache.clear() });
    session.reconnected$.subscribe(() => cache.clear());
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

  intercept(
    method: string,
    params: object | undefined,
    options: RequestOptions,
    send: (request: McpRequest) => Observable<unknown>,
  ): Observable<unknown> {
    const request = { method, params: params as JsonObject | undefined, options, server: this.session.scope.label };
    if (this.interceptors.length === 0) return send(request);
    const from =
      (position: number) =>
      (each: McpRequest): Observable<unknown> => {
        const interceptor = this.interceptors[position];
        if (!interceptor) return send(each);
        // An async interceptor resolves to the Observable that it got from `next`.
        return fromAwaitable(() => interceptor(each, from(position + 1))).pipe(
          mergeMap((value) => fromAwaitable(() => value)),
        );
      };
    return from(0)(request).pipe(first());
  }

  /** Every page as one result, or the page at `cursor`. */
  list<Result extends PaginatedResult, Item>(
    method: ListMethod<Result, Item>,
    options: ListOptions,
  ): Observable<Result> {
    const { cursor } = options;
    if (cursor !== undefined) return this.request(method, cursor === null ? undefined : { cursor }, options);
    return this.session.bound({ method: method.name, options }, (clock) =>
      allPages(method, this.session.scope, (params) => this.step(method, params, options, { clock })),
    );
  }
}
