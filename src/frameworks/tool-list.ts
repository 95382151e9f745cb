import { catchError, concatMap, defer, map, of, Subject, tap, type Observable, type Subscription } from 'rxjs';
import { refetch } from '../client/refetch.js';
import { LIST_BACKOFF } from '../hub/follow-again.js';
import { AsyncContext } from '../platform/async-context.js';
import { retryWithBackoff } from '../platform/backoff.js';
import { subscribedIn } from '../platform/streams.js';
import type { McpError } from '../protocol/errors.js';
import type { Tool } from '../protocol/types/index.js';
import { CommonTools } from './common-tools.js';
import type { AdapterOptions } from './options.js';
import { ownTools, type Servers } from './tool-source.js';

/** For a list of one's own after a change. Trying without end would keep an abandoned adapter alive. */
const OWN_LIST_TRIES = 8;

const abandoned = new FinalizationRegistry<Subscription>((following) => following.unsubscribe());

/** One adapter's tools, kept current. Where they depend on who asks, they are those of whoever made the list. */
export class ToolList {
  readonly changed$ = new Subject<void>();
  readonly common: CommonTools;
  /** The source's own objects: copy what goes to a user. */
  tools: readonly Tool[] = [];

  private readonly maker = new AsyncContext();
  private readonly ownChanges$ = new Subject<void>();
  private isFollowing = false;

  constructor(
    private readonly source: Servers,
    private readonly options: Pick<AdapterOptions, 'context' | 'signal'>,
  ) {
    this.common = CommonTools.of(source);
  }

  /** Emits once the tools are known, and follows them from then on. */
  load(): Observable<unknown> {
    return defer(() => this.common.load()).pipe(
      concatMap(() => {
        if (!this.isFollowing) this.follow();
        return this.update();
      }),
    );
  }

  /** Emits once the server of this tool, or every server, has been asked again. */
  relist(tool?: string): Observable<unknown> {
    return this.common.relist(tool).pipe(concatMap(() => this.update()));
  }

  private follow(): void {
    this.isFollowing = true;
    const update$ = this.update().pipe(
      retryWithBackoff(LIST_BACKOFF, ({ transient }: McpError, attempt) => transient && attempt < OWN_LIST_TRIES),
      // The last list stays until the next change or connection.
      catchError(() => of(undefined)),
    );
    refetch(update$, { flowing$: of(true), changes$: this.ownChanges$, changesOnly: true }).subscribe();
    abandoned.register(this, ToolList.followWeakly(this.common, new WeakRef(this)));
  }

  /** The source must not hold a list: that holds its maker's async context, and so perhaps a whole web request. */
  private static followWeakly(common: CommonTools, reference: WeakRef<ToolList>): Subscription {
    return common.changed$.subscribe(() => {
      const list = reference.deref();
      if (!list || list.options.signal?.aborted) return;
      if (common.tools) list.take(common.tools);
      else list.ownChanges$.next();
    });
  }

  private update(): Observable<unknown> {
    const own$ = subscribedIn(this.maker, ownTools(this.source, this.options.context)).pipe(
      tap((tools) => this.common.names.add(tools)),
    );
    return defer(() => (this.common.tools ? of(this.common.tools) : own$)).pipe(map((tools) => this.take(tools)));
  }

  private take(tools: readonly Tool[]): void {
    if (tools === this.tools) return;
    this.tools = tools;
    // A filter that reads the async context must see its own user there.
    this.maker.run(() => this.changed$.next());
  }
}
