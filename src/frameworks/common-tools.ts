import { firstValueFrom, map, Subject, Subscription, tap, type Observable } from 'rxjs';
import { unsent } from '../hub/errors.js';
import type { Tool } from '../protocol/types/index.js';
import { definitionOf, type Definition } from '../providers/definitions.js';
import { IGNORE } from '../support/objects.js';
import { ToolNames } from '../support/tool-names.js';
import { commonTools, relistCommon, untiring, type ToolSource } from './tool-source.js';

const bySource = new WeakMap<ToolSource, CommonTools>();

/** What all adapters of a source share, so that making one for each web request is cheap. It ends with the source. */
export class CommonTools {
  /** `undefined` while the tools depend on who asks. */
  definitions: readonly Definition[] | undefined;
  /** Also emits when a caller's own tools may have changed. */
  readonly changed$ = new Subject<void>();
  /** Names are stored in conversations, so all adapters agree on them. */
  readonly names = new ToolNames();

  /** A hub keeps the objects of the servers that did not change, so their schemas are not repaired again. */
  private readonly known = new WeakMap<Tool, Definition>();
  private following = Subscription.EMPTY;
  private hasFailed = false;

  private constructor(private readonly source: ToolSource) {}

  static of(source: ToolSource): CommonTools {
    const common = bySource.get(source) ?? new CommonTools(source);
    bySource.set(source, common);
    return common;
  }

  /** Resolves once `definitions` is current, and keeps it so. */
  async load(): Promise<void> {
    if (this.following.closed || this.hasFailed) this.follow();
    const isOpen = await firstValueFrom(commonTools(this.source).pipe(map(() => true)), { defaultValue: false });
    if (!isOpen) throw unsent('closed', 'The client or hub is closed.');
  }

  /** Emits when it has caught up with the server of this tool. */
  relist(tool: string): Observable<unknown> {
    return relistCommon(this.source, tool).pipe(tap((tools) => tools && this.take(tools)));
  }

  define(tools: Tool[]): Definition[] {
    this.names.add(tools);
    // Providers refuse a whole request that has a name twice.
    return [...new Map(tools.map((tool) => [tool.name, tool])).values()].map((tool) => {
      const definition = this.known.get(tool) ?? definitionOf(tool, this.names);
      this.known.set(tool, definition);
      return definition;
    });
  }

  private follow(): void {
    this.following.unsubscribe();
    const tools$ = commonTools(this.source).pipe(
      tap({
        subscribe: () => {
          this.hasFailed = false;
        },
        next: (tools) => this.take(tools),
        error: () => {
          this.hasFailed = true;
        },
      }),
    );
    this.following = untiring(this.source, tools$).subscribe(IGNORE);
  }

  private take(tools: Tool[] | undefined): void {
    this.definitions = tools && this.define(tools);
    this.changed$.next();
  }
}
