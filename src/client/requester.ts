import { catchError, defer, EMPTY, of, switchMap, type Observable } from 'rxjs';
import { AsyncContext } from '../platform/async-context.js';
import { attending } from '../platform/invocations.js';
import { forEachSubscriber } from '../platform/streams.js';
import { badOption, checkValue, TEXT } from '../protocol/check-options.js';
import type { McpError } from '../protocol/errors.js';
import { isInputRequired, readInputRequired, type ListMethod, type Method } from '../protocol/methods.js';
import type { PaginatedResult } from '../protocol/types.js';
import type { Call, Caller } from '../session/call.js';
import type { Partition } from '../session/partition.js';
import { connectionFor, send, type Plan } from '../session/send.js';
import type { SessionPort } from '../session/session.js';
import { isObject, raise } from '../support/objects.js';
import { intercept } from './interceptors.js';
import type { Interceptor, ListOptions, ReadOptions } from './options.js';
import { allPages } from './pages.js';
import { isCacheable, ResultCache } from './result-cache.js';
import { secretsOfResults } from './results.js';

/** Notes the partition that a request went to, so that its further pages or its task's polls go there too. */
export interface Route {
  partition?: Partition;
}

type Send = (call: Call, partition: Partition) => Promise<unknown>;

/** The way of a request through the client: the interceptors, the user's partition, the cache, and reading the result. */
export class Requester {
  readonly interceptors: readonly Interceptor[];
  #cache: ResultCache | undefined;

  constructor(
    readonly port: SessionPort,
    interceptors: readonly Interceptor[] = [],
  ) {
    this.interceptors = [...interceptors];
  }

  /** Whose call it is gets decided below the interceptors, since they may change its `context` and `headers`. */
  dispatch(call: Call, send: Send, route: Route = {}): Promise<unknown> {
    const { partition } = route;
    const toPartition = (passedOn: Call) =>
      partition
        ? send(passedOn, partition)
        : this.port.partitions.use(passedOn, (own, found) => {
            route.partition = found;
            return send(own, found);
          });
    return this.interceptors.length > 0
      ? intercept(call, this.interceptors, this.port.reporter, toPartition)
      : toPartition(call);
  }

  async request<Result>(method: Method<Result>, call: Call<ReadOptions>, route?: Route, plan?: Plan): Promise<Result> {
    checkValue('the method', call.method, TEXT);
    if (call.params != null && !isObject(call.params)) throw badOption(`the params of ${call.method}`, 'an object');
    const sendOrRecall: Send = (sent, partition) => {
      const fetch = () => send(sent, { ...plan, capability: method.capability }, partition);
      if (!isCacheable(sent.method)) return fetch();
      this.#cache ??= new ResultCache();
      return this.#cache.through(sent, call.options.fresh, partition, fetch);
    };
    return this.read(method, await this.dispatch(call, sendOrRecall, route), call);
  }

  /** Every page as one result, or the page at `cursor`. */
  async list<Result extends PaginatedResult, Item>(
    method: ListMethod<Result, Item>,
    call: Call<ListOptions>,
    route: Route = {},
  ): Promise<Result> {
    const { options } = call;
    const page = (cursor?: string | null) =>
      this.request(method, { ...call, params: cursor == null ? undefined : { cursor } }, route);
    if (options.cursor !== undefined) return page(options.cursor);
    const mayRecall = !options.fresh && this.#cache?.holds(method.name);
    return allPages(method, this.port.reporter, page).catch((error: McpError) => {
      if (!mayRecall || error?.kind !== 'remote') throw error;
      // The cursor of a cached page may no longer be valid.
      return this.list(method, { ...call, options: { ...options, fresh: true } }, route);
    });
  }

  read<Result>(method: Method<Result>, raw: unknown, call: Call): Result {
    const { reporter } = this.port;
    try {
      // The overloads that take `allowInputRequired` have this in their types.
      if (call.caller.pausesFor && isInputRequired(raw)) return readInputRequired(raw) as Result;
      const result = method.read(raw, reporter.report);
      // Noting it costs 1 µs, a seventh of what a call spends in the client.
      if (reporter.secrets.areAny && isObject(result)) secretsOfResults.set(result, reporter.secrets);
      return result;
    } catch (error) {
      throw reporter.explain(error, call);
    }
  }

  /** Emits the partition of a stream's subscriber. */
  partitionOf(context: AsyncContext): Observable<Partition> {
    const { owner, partitions } = this.port;
    if (!partitions.followsCaller) return of(partitions.nobody);
    const find = (caller: Caller) =>
      partitions.use({ method: 'initialize', options: {}, caller }, async (call, partition) => {
        // Only the server's answer shows whether such a caller can share the connection.
        if (partition.mayHideUsers) await connectionFor(call, partition);
        return partition;
      });
    return owner.background(find, context, 'uses');
  }

  /** A live value as users get it: from the subscriber's own partition, until the client is closed. */
  stream<Value>(
    name: string,
    follow: (partition: Partition, context: AsyncContext) => Observable<Value>,
    given?: unknown,
  ): Observable<Value> {
    const { owner, reporter } = this.port;
    const values$ = defer(() => {
      const context = new AsyncContext(given);
      return this.partitionOf(context).pipe(switchMap((partition) => follow(partition, context)));
    }).pipe(catchError((error: McpError) => (error?.kind === 'closed' ? EMPTY : raise(reporter.explain(error, name)))));
    return attending(owner.context, forEachSubscriber(values$));
  }
}
