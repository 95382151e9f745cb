import {
  catchError,
  concatMap,
  defer,
  EMPTY,
  firstValueFrom,
  ignoreElements,
  map,
  of,
  Subject,
  tap,
  timeout,
} from 'rxjs';
import type { Observable, Subscription } from 'rxjs';
import { refetch } from '../client/refetch.js';
import { LIST_BACKOFF } from '../hub/follow-again.js';
import type { McpError } from '../protocol/errors.js';
import type { Definition } from '../providers/definitions.js';
import { AsyncContext } from '../support/async-context.js';
import { retryWithBackoff } from '../support/backoff.js';
import { snapshot } from '../support/snapshot.js';
import { subscribedIn } from '../support/streams.js';
import { CommonTools } from './common-tools.js';
import { ownTools, type ToolSource } from './tool-source.js';

/** How long a result is held back for the new tool list that its call has announced. */
const RELIST_WAIT = 2000;
/** For a list of one's own after a change. Trying without end would keep an abandoned adapter alive. */
const OWN_LIST_TRIES = 8;

const abandoned = new FinalizationRegistry<Subscription>((following) => following.unsubscribe());

/** One adapter's tools, kept current. Where they depend on who asks, they are those of whoever made the list. */
export class ToolList {
  readonly changed$ = new Subject<void>();

  private readonly maker = new AsyncContext();
  private readonly common: CommonTools;
  private readonly ownChanges$ = new Subject<void>();
  /** A framework may change a schema, which must not show in another adapter. */
  private readonly copies = new WeakMap<Definition, Definition>();
  private current: readonly Definition[] = [];
  private isFollowing = false;

  constructor(private readonly source: ToolSource) {
    this.common = CommonTools.of(source);
  }

  /** A definition stays the same object until its tool is listed again. */
  get definitions(): Definition[] {
    return this.current.map((definition) => {
      const copy = this.copies.get(definition) ?? snapshot(definition);
      this.copies.set(definition, copy);
      return copy;
    });
  }

  originalName(safeName: string): string {
    return this.common.names.originalName(safeName) ?? safeName;
  }

  /** Resolves once the tools are known, and follows them from then on. */
  async load(): Promise<void> {
    await this.common.load();
    if (!this.isFollowing) this.follow();
    await firstValueFrom(this.update());
  }

  /** Completes when the list has caught up with the server of this tool, or has had its time. */
  catchUp(tool: string): Observable<never> {
    return this.common.relist(tool).pipe(
      concatMap(() => this.update()),
      timeout(RELIST_WAIT),
      ignoreElements(),
      catchError(() => EMPTY),
    );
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
      if (common.definitions) list?.take(common.definitions);
      else list?.ownChanges$.next();
    });
  }

  /** Emits the definitions that it has taken. */
  private update(): Observable<readonly Definition[]> {
    const own$ = subscribedIn(this.maker, ownTools(this.source)).pipe(map((tools) => this.common.define(tools)));
    return defer(() => (this.common.definitions ? of(this.common.definitions) : own$)).pipe(
      tap((definitions) => this.take(definitions)),
    );
  }

  private take(definitions: readonly Definition[]): void {
    if (definitions === this.current) return;
    this.current = definitions;
    this.changed$.next();
  }
}
