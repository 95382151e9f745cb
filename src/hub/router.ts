import { catchError, concatMap, defer, EMPTY, map, merge, Observable, of } from 'rxjs';
import type { McpAsyncClient } from '../client/async-client.js';
import { NAMED_REQUEST } from '../client/rules.js';
import { inSubscriberContext } from '../platform/streams.js';
import { checkValue } from '../protocol/check-options.js';
import { amend, configError, McpError } from '../protocol/errors.js';
import { CALL_TOOL } from '../protocol/methods.js';
import type { CallToolRequest } from '../protocol/types/index.js';
import type { RequestOptions } from '../session/options.js';
import { runHandler } from '../support/awaitable.js';
import { excerpt, messageOf } from '../support/objects.js';
import { snapshot } from '../support/snapshot.js';
import type { HostedServer, HubLists, Named } from './hosted-server.js';
import type { KeptClient } from './kept-client.js';
import { LookUp } from './look-up.js';
import type { Servers } from './servers.js';
import type { HubOptions, HubTool } from './types.js';
import { whenReady } from './waiting.js';

type Send<Request, Options, Result> = (
  client: McpAsyncClient,
  request: Request,
  options: Options,
) => Observable<Result>;

/** Takes a request under a name of the hub's to its server. Call it at subscription, with copies: see `forHubCaller`. */
export class Router {
  private readonly lookUps: { [K in Named]: WeakMap<KeptClient, LookUp<K>> } = {
    tools: new WeakMap(),
    prompts: new WeakMap(),
  };

  constructor(
    private readonly servers: Servers,
    private readonly options: Pick<HubOptions, 'approve' | 'toolFilter' | 'pinnedTools'>,
  ) {}

  /** A call waits for its tool to be listed, for approval, and for its turn, in this order. */
  tool<Options extends RequestOptions, Result>(
    request: CallToolRequest,
    options: Options,
    send: Send<CallToolRequest, Options, Result>,
  ): Observable<Result> {
    const server = this.ownerOf('tools', request);
    const found$ = this.find(server, 'tools', request.name, options.context);
    const due$ = found$.pipe(
      concatMap((tool) => this.approval(tool, request, options.context)),
      concatMap((tool) => server.concurrency.turn$.pipe(map(() => tool))),
    );
    // A pinned tool may have changed while the call waited.
    const admitted$ = server.isPinned ? inSubscriberContext(due$).pipe(concatMap(() => found$)) : due$;
    // A call that waits for a person or for its turn counts as a use of the server too.
    const held$ = merge(server.kept?.client.getSession().state.uses.hold$ ?? EMPTY, admitted$);
    return whenReady(this.servers, options, unlessStopped(server, held$), (tool, remaining) => {
      // The selection may have changed while the call waited.
      if (!server.permits(tool)) throw unknown('tools', request.name);
      return send(server.client, { ...request, name: tool.originalName }, remaining);
    });
  }

  prompt<Request extends { name: string }, Result>(
    request: Request,
    options: RequestOptions,
    send: Send<Request, RequestOptions, Result>,
  ): Observable<Result> {
    const server = this.ownerOf('prompts', request);
    const found$ = this.find(server, 'prompts', request.name, options.context);
    return whenReady(this.servers, options, found$, (prompt, remaining) =>
      send(server.client, { ...request, name: prompt.originalName }, remaining),
    );
  }

  private ownerOf(kind: Named, request: { name: string }): HostedServer {
    this.servers.assertOpen();
    checkValue('request', request, NAMED_REQUEST);
    const server = this.servers.ownerOf(request.name);
    if (!server) throw unknown(kind, request.name);
    return server;
  }

  /** Waits for this server alone, and emits in the caller's context. */
  private find<K extends Named>(
    server: HostedServer,
    kind: K,
    name: string,
    context: unknown,
  ): Observable<HubLists[K]> {
    return defer(() => {
      const { kept } = server;
      if (!kept) throw server.unavailable();
      return this.lookUpOf(server, kept, kind)
        .find(name, context)
        .pipe(
          catchError((error: unknown) => {
            if (server.kept !== kept) return of(undefined);
            // Whatever became of the list, the call has not left.
            throw error instanceof McpError ? amend(error, { delivery: 'not-sent' }) : error;
          }),
          concatMap((item) => {
            if (item) return of(item);
            // The server was restarted or stopped meanwhile.
            if (server.kept !== kept) return this.find(server, kind, name, context);
            const { items, hasServedCaller } = kept.list(kind);
            throw items || hasServedCaller ? unknown(kind, name) : server.unavailable();
          }),
        );
    });
  }

  private lookUpOf<K extends Named>(server: HostedServer, kept: KeptClient, kind: K): LookUp<K> {
    const { approve, toolFilter, pinnedTools } = this.options;
    const needsDefinition = kind === 'tools' && Boolean(approve ?? toolFilter ?? pinnedTools);
    const lookUp = this.lookUps[kind].get(kept) ?? new LookUp(server, kept, kind, needsDefinition);
    this.lookUps[kind].set(kept, lookUp);
    return lookUp;
  }

  private approval(tool: HubTool, request: CallToolRequest, context: unknown): Observable<HubTool> {
    const { approve } = this.options;
    if (!approve) return of(tool);
    const call = snapshot({ tool, arguments: request.arguments ?? {} });
    const params = snapshot({ ...request, name: tool.originalName });
    const about = { context, server: tool.server, request: { method: CALL_TOOL.name, params } };
    return runHandler((signal) => approve(call, { signal, ...about })).pipe(
      catchError((cause: unknown) => {
        throw configError(`The call of ${tool.name} was not approved: ${messageOf(cause)}`, cause);
      }),
      map((verdict) => {
        if (verdict !== true) throw configError(`The call of ${tool.name} was not approved.`);
        return tool;
      }),
    );
  }
}

/** Fails a wait when its server is disabled or removed. Once the wait is over, failing the request is the client's job. */
function unlessStopped<T>(server: HostedServer, wait$: Observable<T>): Observable<T> {
  return new Observable((subscriber) => {
    const guard = server.stopped$.subscribe(() => subscriber.error(server.unavailable()));
    subscriber.add(guard);
    return wait$.subscribe({
      next(value) {
        guard.unsubscribe();
        subscriber.next(value);
      },
      error: (error: unknown) => subscriber.error(error),
    });
  });
}

function unknown(kind: Named, name: string): McpError {
  return configError(`The hub has no ${kind.slice(0, -1)} "${excerpt(name, 80)}": it is unknown, gone or excluded.`);
}
