import {
  defer,
  EMPTY,
  filter,
  ignoreElements,
  map,
  merge,
  NEVER,
  of,
  ReplaySubject,
  take,
  tap,
  type Observable,
} from 'rxjs';
import { after } from '../../platform/timers.js';
import type { McpError } from '../../protocol/errors.js';
import { LIST_TOOLS } from '../../protocol/methods.js';
import { mirroringOf } from '../../protocol/mirrored-headers.js';
import type { ListToolsResult, Tool } from '../../protocol/types/index.js';
import type { Caller } from '../../session/caller.js';
import type { RequestOptions } from '../../session/options.js';
import { LIST_RULES } from '../../session/settings.js';
import type { Memory } from '../../session/state.js';
import { messageOf } from '../../support/objects.js';
import { Recent } from '../../support/recent.js';
import type { ListOptions } from '../options.js';
import type { Requester, Step } from '../requester.js';
import { Listing } from './listing.js';

const MOST_USERS = 1000;

/** Whose definitions a call goes by. */
export interface Viewer {
  caller: Caller;
  options: RequestOptions;
  /** That of the call's credentials, from when the client can tell. */
  identity?: string;
  /** What was listed for this very call. */
  listing?: Listing;
}

/** A list that is under way. */
interface Load {
  viewer: Viewer;
  identity?: string;
  done$: ReplaySubject<Listing | undefined>;
}

/**
 * The server's tool definitions, as last listed for each user. They decide whether a call that may have run is
 * repeated, so doubtful ones are dropped. Another user's are only a hint at whether a call needs its own.
 */
export class ToolCatalog implements Memory {
  /** How often the server has said that its tools have changed. */
  changes = 0;
  readonly #byIdentity = new Recent<string, Listing>(MOST_USERS);
  readonly #loads = new Set<Load>();
  #latest: Listing | undefined;
  /** The latest that is no user's own. It outlasts the connection, for the sake of `saveState`. */
  #common: Listing | undefined;
  #fromState: Listing | undefined;

  constructor(
    private readonly requester: Requester,
    readonly listsByItself: boolean,
  ) {
    const { state, savedFindings } = requester.session;
    state.remember(this);
    if (!savedFindings?.capabilities) return;
    // The hint lets them age, as those of a server that reports no changes do.
    this.#fromState = new Listing({ tools: savedFindings.tools ?? [], ttlMs: 0 });
    this.#common = savedFindings.tools && this.#fromState;
  }

  notice(notificationMethod: string): void {
    if (notificationMethod !== 'notifications/tools/list_changed') return;
    this.changes++;
    this.#loads.clear();
    this.#fromState = undefined;
    this.#common = undefined;
    this.forget();
  }

  forget(): void {
    this.#byIdentity.clear();
    this.#latest = undefined;
  }

  /** Those of the saved state, until others have been listed. They shape a call, but decide nothing that cannot be undone. */
  get saved(): Listing | undefined {
    return this.listsByItself ? this.#ifCurrent(this.#fromState) : undefined;
  }

  toolsToSave(): Tool[] | undefined {
    return this.#common?.all();
  }

  /** The latest definitions, whichever user they were listed for. */
  get anybodys(): Listing | undefined {
    return this.#ifCurrent(this.#latest);
  }

  /** The definitions that are known to hold for the viewer. */
  own(viewer: Viewer): Listing | undefined {
    return (
      this.#ifCurrent(this.#keptFor(viewer.identity)) ??
      (this.#latest?.isPublic ? this.anybodys : undefined) ??
      viewer.listing
    );
  }

  /** A caller's own `listTools`. */
  list(options: ListOptions): Observable<ListToolsResult> {
    return this.requester.session.forCaller(LIST_TOOLS.name, undefined, options, LIST_RULES, (call) =>
      this.#fetch(call).pipe(map(({ result }) => result)),
    );
  }

  /** Starts a list in the viewer's name, unless anybody's is under way. Emits once that has come or failed. */
  startSurvey(viewer: Viewer): Observable<unknown> {
    const [load = this.#start(viewer)] = this.#loads;
    return this.#waitFor(load, viewer);
  }

  /** While it is subscribed to, a probe takes a list along in nobody's name, so that a first call finds the definitions. */
  listWithProbe(): Observable<never> {
    const { session } = this.requester;
    if (!this.listsByItself || this.saved) return EMPTY;
    // A server of the handshake era has refused it, and is not asked again before a call needs that.
    const isInVain$ = session.status$.pipe(
      filter(({ state }) => state === 'connected' && !session.dialect?.mirrorsArguments),
    );
    return session.probing$.pipe(
      take(1),
      tap(() => this.#loads.size > 0 || this.#start({ caller: session.newCaller(), options: {} }, isInVain$)),
      ignoreElements(),
    );
  }

  /** Emits once the list that is under way, if any, has come or failed. */
  afterSurvey(viewer: Viewer): Observable<unknown> {
    const [load] = this.#loads;
    return load ? this.#waitFor(load, viewer) : of(undefined);
  }

  /** Lists the viewer's tools, unless that has just proved pointless. Emits `undefined` if they cannot be had. */
  reload(viewer: Viewer): Observable<Listing | undefined> {
    const identity = this.#trusted(viewer.identity);
    const kept = this.#ifCurrent(this.#keptFor(identity));
    if (kept && !kept.mayBeDoubted) return of(kept);
    const isViewers = (load: Load) => load.viewer === viewer || (identity !== undefined && load.identity === identity);
    return this.#waitFor([...this.#loads].find(isViewers) ?? this.#start(viewer), viewer);
  }

  /** No longer than the timeout of the call that wants the list. */
  #waitFor({ done$ }: Load, { options }: Viewer): Observable<Listing | undefined> {
    const patience = options.timeout ?? this.requester.session.settings.requestTimeout;
    return merge(done$, after(patience).pipe(map(() => undefined))).pipe(take(1));
  }

  #start(viewer: Viewer, givenUp$: Observable<unknown> = NEVER): Load {
    const { session } = this.requester;
    const load: Load = { viewer, identity: viewer.identity, done$: new ReplaySubject(1) };
    const finish = (listing?: Listing) => {
      this.#loads.delete(load);
      viewer.listing = listing ?? viewer.listing;
      load.done$.next(listing);
    };
    this.#loads.add(load);
    // Others may wait for it, so it outlasts the viewer's call, and runs on a clock of its own.
    const step = {
      caller: session.newCaller(viewer.caller.context),
      options: { headers: viewer.options.headers, fresh: true },
    };
    const listed$ = session.carriedOn(defer(() => this.#fetch(step, load)));
    merge(session.state.errands.hold$, listed$, givenUp$.pipe(map(() => ({ listing: undefined }))))
      .pipe(take(1))
      .subscribe({
        next: ({ listing }) => finish(listing),
        error: (error: McpError) => {
          // The call meets whatever kept the list from being sent, and reports that itself.
          if (error?.delivery !== 'not-sent') {
            const failed = new Listing();
            if (!this.#ifCurrent(this.#keptFor(load.identity)))
              this.#keep(load.identity, failed, this.anybodys ?? failed);
            session.reporter.report('background', `tools are called without their definitions: ${messageOf(error)}`);
          }
          finish();
        },
      });
    return load;
  }

  #fetch(step: Step<ListOptions>, lister: { identity?: string } = {}) {
    const { changes } = this;
    const { cursor, meta } = step.options;
    const onIdentity = (identity: string) => {
      lister.identity = identity;
    };
    return this.requester.pages(LIST_TOOLS, { ...step, onIdentity }).pipe(
      map((listed) => {
        const result = { ...listed, tools: listed.tools.filter((tool) => this.#isUsable(tool)) };
        // One page is not the list, and `meta` may have asked for another view of it.
        if (cursor !== undefined || meta) return { result };
        const listing = new Listing(result, this.#keptFor(lister.identity), this.#latest);
        if (changes === this.changes) this.#keep(lister.identity, listing, listing);
        return { result, listing };
      }),
    );
  }

  #keep(identity: string | undefined, listing: Listing, latest: Listing): void {
    if (identity !== undefined) this.#byIdentity.set(identity, listing);
    const isCommon = listing.isPublic || (identity === '' && this.requester.session.credentialSource === 'fixed');
    if (isCommon && !listing.hasFailed) this.#common = listing;
    this.#latest = latest;
    this.#fromState = undefined;
  }

  #keptFor(identity: string | undefined): Listing | undefined {
    return this.#trusted(identity) === undefined ? undefined : this.#byIdentity.get(identity as string);
  }

  /** A custom transport says only once it is connected that it has credentials of its own. */
  #trusted(identity: string | undefined): string | undefined {
    return this.requester.session.credentialSource === 'unseen' ? undefined : identity;
  }

  #ifCurrent(listing: Listing | undefined): Listing | undefined {
    return !this.listsByItself || listing?.isCurrent ? listing : undefined;
  }

  #isUsable(tool: Tool): boolean {
    const { dialect, reporter } = this.requester.session;
    const fault = dialect?.mirrorsArguments && mirroringOf(tool.inputSchema).fault;
    if (fault) reporter.report('schema', `left out the tool "${tool.name}": ${fault}`);
    return !fault;
  }
}
