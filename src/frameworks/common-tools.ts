import { firstValueFrom, map, Subject, Subscription, tap, type Observable } from 'rxjs';
import { unsent } from '../protocol/errors.js';
import type { Tool } from '../protocol/types/index.js';
import { definitionOf, type Definition } from '../providers/definition.js';
import { IGNORE, remembered } from '../support/objects.js';
import { ToolNames } from '../support/tool-names.js';
import { commonTools, relistCommon, untiring, type Servers } from './tool-source.js';

/** A framework may be talking to any provider. */
export const ALL_QUIRKS = { needsSafeParameters: true, needsRequiredDefined: true, needsSmallExpansion: true };

const bySource = new WeakMap<Servers, CommonTools>();

/** What all adapters of a source share, so that making one for each web request is cheap. It ends with the source. */
export class CommonTools {
  /** `undefined` while the tools depend on who asks. */
  tools: readonly Tool[] | undefined;
  /** Also emits when a caller's own tools may have changed. */
  readonly changed$ = new Subject<void>();
  /** Names are stored in conversations, so all adapters agree on them. */
  readonly names = new ToolNames();

  /** A hub keeps the objects of the servers that did not change, so their schemas are not repaired again. */
  private readonly definitions = new WeakMap<Tool, Definition>();
  private following = Subscription.EMPTY;
  private hasFailed = false;

  private constructor(private readonly source: Servers) {}

  static of(source: Servers): CommonTools {
    return remembered(bySource, source, () => new CommonTools(source));
  }

  /** Resolves once `tools` is current, and keeps it so. */
  async load(): Promise<void> {
    if (this.following.closed || this.hasFailed) this.follow();
    const isOpen = await firstValueFrom(commonTools(this.source).pipe(map(() => true)), { defaultValue: false });
    if (!isOpen) throw unsent('closed', 'The client or hub is closed.');
  }

  /** Emits when it has caught up with the server of this tool, or with every server. */
  relist(tool?: string): Observable<unknown> {
    return relistCommon(this.source, tool).pipe(tap((tools) => tools && this.take(tools)));
  }

  definitionOf(tool: Tool): Definition {
    return remembered(this.definitions, tool, () => definitionOf(tool, this.names.safeName(tool.name), ALL_QUIRKS));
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
    this.names.add(tools ?? []);
    this.tools = tools;
    this.changed$.next();
  }
}
