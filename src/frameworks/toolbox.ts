import {
  catchError,
  concatMap,
  defer,
  EMPTY,
  endWith,
  finalize,
  first,
  firstValueFrom,
  ignoreElements,
  lastValueFrom,
  of,
  Subject,
  Subscription,
  tap,
  timeout,
  type Observable,
} from 'rxjs';
import type { McpAsyncClient } from '../client/async-client.js';
import type { CallToolOptions, ToolEvent } from '../client/options.js';
import type { McpHub } from '../hub/hub.js';
import { McpError } from '../protocol/errors.js';
import type { CallToolResult, Tool } from '../protocol/types/index.js';
import { definitionOf, type Definition } from '../providers/definitions.js';
import { badOption } from '../protocol/check-options.js';
import { noop } from '../support/objects.js';
import { ToolNames } from '../support/tool-names.js';

/** What an adapter takes its tools from. */
export type ToolSource = McpAsyncClient | McpHub;

/** A call's progress, or the status of the task that it has become. */
export type ToolProgress = Exclude<ToolEvent, { type: 'result' }>;

/** How long a result is held back for the new tool list that its call has announced. */
const RELIST_WAIT = 2000;

/** One for each source, so that making an adapter for each web request leaves nothing behind. */
const toolboxes = new WeakMap<ToolSource, Toolbox>();

/** Resolves once the tools are known. */
export async function openToolbox(source: ToolSource): Promise<Toolbox> {
  if (typeof source?.callToolStream !== 'function' || !source.tools$) {
    throw badOption('the source of the tools', 'an McpAsyncClient or an McpHub');
  }
  const toolbox = toolboxes.get(source) ?? new Toolbox(source);
  toolboxes.set(source, toolbox);
  await toolbox.load();
  return toolbox;
}

/** The tools of a client or a hub as a model may be given them, kept current until that source is closed. */
export class Toolbox {
  readonly changed$ = new Subject<void>();

  private readonly names = new ToolNames();
  /** A hub keeps the objects of the servers that did not change, so their schemas are not repaired again. */
  private readonly known = new WeakMap<Tool, Definition>();
  private listed: Tool[] = [];
  private current: Definition[] = [];
  private following = Subscription.EMPTY;

  constructor(private readonly source: ToolSource) {}

  /** The same array until the list changes. */
  get definitions(): readonly Definition[] {
    return this.current;
  }

  async load(): Promise<void> {
    const tools$: Observable<Tool[]> = this.source.tools$;
    if (this.following.closed) this.following = tools$.subscribe({ next: (tools) => this.take(tools), error: noop });
    const tools = await firstValueFrom(tools$, { defaultValue: undefined });
    if (!tools) throw new McpError('closed', 'The client or hub is closed.', { delivery: 'not-sent' });
    this.take(tools);
  }

  /** A tool that changes the list gives its result only once the list is in, so the agent's next step has it. */
  stream(safeName: string, input: unknown, options: CallToolOptions): Observable<ToolEvent> {
    return defer(() => {
      const name = this.names.originalName(safeName) ?? safeName;
      const client = this.clientOf(name);
      let stale = false;
      const watching = client?.overheard$.subscribe(({ method }) => {
        stale ||= method === 'notifications/tools/list_changed';
      });
      return this.source.callToolStream({ name, arguments: (input ?? {}) as Record<string, unknown> }, options).pipe(
        concatMap((event) =>
          client && stale && event.type === 'result' ? relisted(client).pipe(endWith(event)) : of(event),
        ),
        finalize(() => watching?.unsubscribe()),
      );
    });
  }

  async call(
    safeName: string,
    input: unknown,
    options: CallToolOptions,
    onProgress?: (progress: ToolProgress) => void,
  ): Promise<CallToolResult> {
    const events$ = this.stream(safeName, input, options);
    const last = await lastValueFrom(events$.pipe(tap((event) => event.type !== 'result' && onProgress?.(event))));
    return (last as Extract<ToolEvent, { type: 'result' }>).result;
  }

  private take(tools: Tool[]): void {
    if (tools === this.listed) return;
    this.listed = tools;
    this.names.add(tools);
    // Providers refuse a whole request that has a name twice.
    this.current = [...new Map(tools.map((tool) => [tool.name, tool])).values()].map((tool) => {
      const definition = this.known.get(tool) ?? definitionOf(tool, this.names);
      this.known.set(tool, definition);
      return definition;
    });
    this.changed$.next();
  }

  private clientOf(name: string): McpAsyncClient | undefined {
    if (!('resolveName' in this.source)) return this.source;
    const owner = this.source.resolveName(name);
    return owner && this.source.getClient(owner.server);
  }
}

/** Completes when `tools$` has caught up with the server, or has had its time. */
function relisted(client: McpAsyncClient): Observable<never> {
  return client.listTools({ fresh: true }).pipe(
    concatMap(({ tools }) => client.tools$.pipe(first((live) => JSON.stringify(live) === JSON.stringify(tools)))),
    timeout(RELIST_WAIT),
    ignoreElements(),
    catchError(() => EMPTY),
  );
}
