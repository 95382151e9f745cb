import { catchError, concatMap, defer, first, map, Observable, of } from 'rxjs';
import type { McpAsyncClient } from '../client/async-client.js';
import { McpError } from '../protocol/errors.js';
import type { CallToolRequest } from '../protocol/types/index.js';
import { badOption } from '../protocol/check-options.js';
import type { RequestOptions } from '../session/options.js';
import { fromAwaitable } from '../support/awaitable.js';
import { excerpt, messageOf } from '../support/objects.js';
import type { HubLists, Member } from './member.js';
import { refusal, type Roster } from './roster.js';
import type { HubOptions, HubTool } from './types.js';
import { whenReady } from './waiting.js';

type Named = 'tools' | 'prompts';
type Send<Request, Options, Result> = (
  client: McpAsyncClient,
  request: Request,
  options: Options,
) => Observable<Result>;

/** Takes a request under a name of the hub's to its server. */
export class Router {
  constructor(
    private readonly roster: Roster,
    private readonly approve: HubOptions['approve'],
  ) {}

  /** A call waits for its tool to be listed, for approval, and for its turn, in this order. */
  tool<Options extends RequestOptions, Result>(
    request: CallToolRequest,
    options: Options,
    send: Send<CallToolRequest, Options, Result>,
  ): Observable<Result> {
    return defer(() => {
      const member = this.ownerOf('tools', request);
      const found$ = lookUp(member, 'tools', request.name);
      const approved$ = this.approve ? found$.pipe(concatMap((tool) => this.approval(tool, request))) : found$;
      const admitted$ = approved$.pipe(concatMap((tool) => member.gate.turn$.pipe(map(() => tool))));
      return whenReady(this.roster, options, unlessStopped(member, admitted$), (tool, remaining) => {
        // The selection may have changed while the call waited.
        if (!member.permits(tool)) throw unknown('tools', request.name);
        return send(clientOf(member), { ...request, name: tool.originalName }, remaining);
      });
    });
  }

  prompt<Request extends { name: string }, Result>(
    request: Request,
    options: RequestOptions,
    send: Send<Request, RequestOptions, Result>,
  ): Observable<Result> {
    return defer(() => {
      const member = this.ownerOf('prompts', request);
      return whenReady(this.roster, options, lookUp(member, 'prompts', request.name), (prompt, remaining) =>
        send(clientOf(member), { ...request, name: prompt.originalName }, remaining),
      );
    });
  }

  private ownerOf(kind: Named, request: { name: string }): Member {
    this.roster.assertOpen();
    if (typeof request?.name !== 'string') throw badOption('the request', "an object such as { name: 'files__read' }");
    const member = this.roster.ownerOf(request.name);
    if (!member) throw unknown(kind, request.name);
    return member;
  }

  private approval(tool: HubTool, request: CallToolRequest): Observable<HubTool> {
    return new Observable<unknown>((subscriber) => {
      const asking = new AbortController();
      let answered = false;
      subscriber.add(() => answered || asking.abort());
      const call = { tool, arguments: request.arguments ?? {} };
      return fromAwaitable(() => this.approve?.(call, { signal: asking.signal }))
        .pipe(
          first(null, false),
          map((verdict) => ((answered = true), verdict)),
        )
        .subscribe(subscriber);
    }).pipe(
      catchError((cause: unknown) => {
        const message = `The call of ${tool.name} was not approved: ${messageOf(cause)}`;
        throw new McpError('config', message, { delivery: 'not-sent', cause });
      }),
      map((verdict) => {
        if (verdict !== true) throw refusal(`The call of ${tool.name} was not approved.`);
        return tool;
      }),
    );
  }
}

/** Waits for this server alone. A name that is not in its list may be newer than the list, so it is asked once more. */
function lookUp<K extends Named>(member: Member, kind: K, name: string, asked = false): Observable<HubLists[K]> {
  return defer(() => {
    const item = member.find(kind, name);
    if (item) return of(item);
    const { connection } = member;
    if (!connection) throw unavailable(member);
    const feed = connection.feed(kind);
    if (feed.pending) return feed.settled$.pipe(concatMap(() => lookUp(member, kind, name, true)));
    if (asked) throw feed.items ? unknown(kind, name) : unavailable(member);
    // A server that the hub has given up on is tried again only for a name that it once had.
    const isWorthAsking =
      connection.status.state === 'connected' || (!feed.items && member.names[kind].originalName(name));
    return (isWorthAsking ? feed.refresh() : of(undefined)).pipe(concatMap(() => lookUp(member, kind, name, true)));
  });
}

/** Fails a wait when its server is disabled or removed. Once the wait is over, failing the request is the client's job. */
function unlessStopped<T>(member: Member, wait$: Observable<T>): Observable<T> {
  return new Observable((subscriber) => {
    const guard = member.stopped$.subscribe(() => subscriber.error(unavailable(member)));
    subscriber.add(guard);
    return wait$.subscribe({
      next: (value) => (guard.unsubscribe(), subscriber.next(value)),
      error: (error: unknown) => subscriber.error(error),
    });
  });
}

export function clientOf(member: Member): McpAsyncClient {
  if (!member.connection) throw unavailable(member);
  return member.connection.client;
}

function unknown(kind: Named, name: string): McpError {
  return refusal(`The hub has no ${kind.slice(0, -1)} "${excerpt(name, 80)}": it is unknown, gone or excluded.`);
}

function unavailable({ name, status, definition, connection }: Member): McpError {
  const { lastError } = status;
  const hasFailed = connection !== undefined || (status.state === 'error' && !definition?.disabled);
  if (!hasFailed || !lastError)
    return new McpError('closed', `The server "${name}" is disabled or was removed.`, { delivery: 'not-sent' });
  return new McpError(lastError.kind, `The server "${name}" is not available. ${lastError.message}`, {
    delivery: 'not-sent',
  });
}
