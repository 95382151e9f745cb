import { AsyncSubject, defer, map, of, type Observable } from 'rxjs';
import type { McpError } from '../../protocol/errors.js';
import { LIST_TOOLS } from '../../protocol/methods.js';
import type { ListToolsResult, Tool } from '../../protocol/types/index.js';
import type { ListOptions } from '../options.js';
import type { Requester } from '../requester.js';

/** After a list has failed, calls go ahead without definitions for this long. */
const RELIST_AFTER_FAILURE = 30_000;

type Definitions = ReadonlyMap<string, Tool>;

/** The server's tool definitions, as last listed. They decide what is safe to repeat, so doubtful ones are dropped. */
export class ToolCatalog {
  private definitions: Definitions | undefined;
  private failedAt: number | undefined;
  private loading: Observable<Definitions> | undefined;
  private changes = 0;

  constructor(
    private readonly requester: Requester,
    private readonly listsByItself: boolean,
  ) {
    const { session } = requester;
    session.reconnected$.subscribe(() => (this.definitions = this.failedAt = undefined));
    session.notifications$.subscribe(
      ({ method }) => method === 'notifications/tools/list_changed' && this.invalidate(),
    );
  }

  /** Whether a call has no reason to list first. */
  get isCurrent(): boolean {
    if (this.definitions || !this.listsByItself) return true;
    return this.failedAt !== undefined && performance.now() - this.failedAt < RELIST_AFTER_FAILURE;
  }

  get(name: string): Tool | undefined {
    return this.definitions?.get(name);
  }

  list(options: ListOptions): Observable<ListToolsResult> {
    return defer(() => {
      const { changes } = this;
      return this.requester.list(LIST_TOOLS, options).pipe(
        map((result) => {
          const tools = result.tools.filter((tool) => this.isUsable(tool));
          if (options.cursor === undefined && changes === this.changes) this.definitions = byName(tools);
          return { ...result, tools };
        }),
      );
    });
  }

  /** Starts one shared list unless the definitions are current. Emits them, or none if they cannot be had. */
  load(headers: ListOptions['headers'], again = false): Observable<Definitions> {
    if (this.loading) return this.loading;
    if (this.isCurrent && !again) return of(this.definitions ?? byName([]));
    const loaded = (this.loading = new AsyncSubject<Definitions>());
    const finish = (tools: Tool[]) => {
      this.loading = undefined;
      loaded.next(byName(tools));
      loaded.complete();
    };
    this.list({ headers, fresh: true }).subscribe({
      next: ({ tools }) => finish(tools),
      error: (error: McpError) => {
        this.failedAt = performance.now();
        this.requester.session.scope.report(
          'background',
          `tools are called without their definitions: ${error.message}`,
        );
        finish([]);
      },
    });
    return loaded;
  }

  private invalidate(): void {
    this.changes++;
    this.definitions = this.failedAt = undefined;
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
