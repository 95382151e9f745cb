import { defer, map, ReplaySubject, take, type Observable } from 'rxjs';
import type { McpError } from '../../protocol/errors.js';
import { LIST_TOOLS } from '../../protocol/methods.js';
import type { ListToolsResult, Tool } from '../../protocol/types/index.js';
import type { RequestOptions } from '../../session/options.js';
import type { Memory } from '../../session/scope.js';
import { messageOf } from '../../support/objects.js';
import { merge, of } from '../../support/operators.js';
import { after } from '../../support/timers.js';
import type { ListOptions } from '../options.js';
import type { Requester } from '../requester.js';

/** After a list has failed, calls go ahead without definitions for this long. */
const RELIST_AFTER_FAILURE = 30_000;
/** Most servers hint that a list is stale at once, and a list before each call would double the requests. */
const SHORTEST_LIFE = 60_000;

type Definitions = ReadonlyMap<string, Tool>;
const NONE: Definitions = new Map();

/** The server's tool definitions, as last listed. They decide what is safe to repeat, so doubtful ones are dropped. */
export class ToolCatalog implements Memory {
  private definitions = NONE;
  /** Until then a call has no reason to list. */
  private goodUntil = -Infinity;
  private loading: Observable<Definitions> | undefined;
  private changes = 0;

  constructor(
    private readonly requester: Requester,
    private readonly listsByItself: boolean,
  ) {
    requester.session.remember(this);
  }

  notice(notificationMethod: string): void {
    if (notificationMethod !== 'notifications/tools/list_changed') return;
    this.changes++;
    this.loading = undefined;
    this.forget();
  }

  /** Whether a call has no reason to list first. */
  get isCurrent(): boolean {
    return this.goodUntil === Infinity || !this.listsByItself || performance.now() < this.goodUntil;
  }

  get(name: string): Tool | undefined {
    return this.definitions.get(name);
  }

  list(options: ListOptions): Observable<ListToolsResult> {
    return defer(() => {
      const { changes } = this;
      return this.requester.list(LIST_TOOLS, options).pipe(
        map((result) => {
          const tools = result.tools.filter((tool) => this.isUsable(tool));
          if (options.cursor === undefined && changes === this.changes) this.keep(tools, result.ttlMs);
          return { ...result, tools };
        }),
      );
    });
  }

  /**
   * Starts one shared list unless the definitions are current. Emits them, or none if they cannot be had within the
   * timeout of the call that wants them.
   */
  load({ headers, timeout }: RequestOptions, again = false): Observable<Definitions> {
    if (!this.loading && this.isCurrent && !again) return of(this.definitions);
    const patience = timeout ?? this.requester.session.scope.settings.requestTimeout;
    return merge([this.loading ?? this.startLoading(headers), after(patience).pipe(map(() => NONE))]).pipe(take(1));
  }

  private startLoading(headers: RequestOptions['headers']): Observable<Definitions> {
    const loaded = (this.loading = new ReplaySubject<Definitions>(1));
    const finish = (definitions: Definitions) => {
      if (this.loading === loaded) this.loading = undefined;
      loaded.next(definitions);
      loaded.complete();
    };
    if (!this.isCurrent) this.forget();
    this.list({ headers, fresh: true }).subscribe({
      next: ({ tools }) => finish(byName(tools)),
      error: (error: McpError) => {
        // The call meets whatever kept the list from being sent, and reports that itself.
        if (error?.delivery !== 'not-sent') {
          this.goodUntil = performance.now() + RELIST_AFTER_FAILURE;
          this.requester.session.scope.report(
            'background',
            `tools are called without their definitions: ${messageOf(error)}`,
          );
        }
        finish(NONE);
      },
    });
    return loaded;
  }

  /** A server that gives a cache hint reports no changes unasked, so its definitions age. */
  private keep(tools: Tool[], ttlMs: unknown): void {
    this.definitions = byName(tools);
    this.goodUntil = typeof ttlMs === 'number' ? performance.now() + Math.max(ttlMs, SHORTEST_LIFE) : Infinity;
  }

  forget(): void {
    this.definitions = NONE;
    this.goodUntil = -Infinity;
  }

  private isUsable(tool: Tool): boolean {
    const { dialect, scope } = this.requester.session;
    const fault = dialect?.faultOf(tool);
    if (fault) scope.report('schema', `left out the tool "${tool.name}": ${fault}`);
    return !fault;
  }
}

function byName(tools: Tool[]): Definitions {
  return new Map(tools.map((tool) => [tool.name, tool]));
}
