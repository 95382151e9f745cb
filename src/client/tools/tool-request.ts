import { catchError, concatMap, map, merge, of, startWith, switchMap, take, tap, throwError } from 'rxjs';
import type { Observable } from 'rxjs';
import { ErrorCode, type McpError } from '../../protocol/errors.js';
import { CALL_TOOL } from '../../protocol/methods.js';
import { mirroringOf } from '../../protocol/mirrored-headers.js';
import type { Tool } from '../../protocol/types/index.js';
import type { Caller } from '../../session/caller.js';
import type { Dialect } from '../../session/dialects/dialect.js';
import type { RequestOptions } from '../../session/options.js';
import type { Call } from '../../session/request/for-caller.js';
import type { Plan } from '../../session/request/open-request.js';
import { raise } from '../../support/objects.js';
import type { Requester } from '../requester.js';
import type { ToolCatalog, Viewer } from './catalog.js';
import type { Listing } from './listing.js';
import { asksForTask } from './tasks.js';

/** What the whole call wants of its request. */
export interface Wishes extends Pick<Plan, 'onNotification'> {
  /** Run as a task if the tool allows it. */
  prefersTask?: boolean;
  /** Called if the request is sent as a task. */
  outlives(): Plan['outlives'];
}

/** A `tools/call` as the interceptors passed it on, and what the tool's definition decides: headers, task, and repeats. */
export class ToolRequest implements Viewer {
  readonly name: string;
  readonly caller: Caller;
  readonly options: RequestOptions;
  readonly madeAt = Date.now();
  identity: string | undefined;
  listing: Listing | undefined;
  private readonly onIdentity: Plan['onIdentity'];
  /** A reconnect forgets the definitions, so what was known when the request left is kept here. */
  private known: Tool | undefined;
  private knownToAnybody: Tool | undefined;
  private changesWhenSent = 0;

  constructor(
    private readonly call: Call,
    private readonly wishes: Wishes,
    private readonly requester: Requester,
    private readonly catalog: ToolCatalog,
  ) {
    this.name = String(call.params?.name);
    this.caller = call.caller;
    this.options = call.options;
    this.onIdentity = requester.identify(call.options, (identity) => {
      this.identity = identity;
      this.known = catalog.own(this)?.get(this.name);
    });
  }

  /** Emits the raw result. The tools are listed along with the first call, which waits only where it must. */
  send(): Observable<unknown> {
    const { catalog } = this;
    if (!catalog.listsByItself || catalog.anybodys) return this.sendAsDefined();
    const plan = { ...this.call, capability: CALL_TOOL.capability };
    const { session } = this.requester;
    const connected$ = session.perform(plan, ({ dialect }) => of(dialect));
    const { saved } = catalog;
    if (saved) return connected$.pipe(concatMap(() => this.sendAsSaved(saved.get(this.name))));
    // The list goes along with a probe, and the call then queues behind it.
    return session.probing$.pipe(
      take(1),
      tap(() => catalog.startSurvey(this)),
      startWith(undefined),
      switchMap(() => connected$),
      take(1),
      concatMap((dialect) => {
        const surveyed$ = catalog.anybodys ? of(undefined) : catalog.startSurvey(this);
        return needsDefinitions(dialect) ? this.whileUnsent(surveyed$) : of(undefined);
      }),
      concatMap(() => this.sendAsDefined()),
    );
  }

  private sendAsSaved(tool: Tool | undefined): Observable<unknown> {
    if (tool || !this.wishes.prefersTask) return this.sendAndMend(tool, 'as a guess');
    return this.sendAsListedNow();
  }

  private sendAsDefined(): Observable<unknown> {
    const own = this.catalog.own(this);
    this.knownToAnybody = this.catalog.anybodys?.get(this.name);
    const { dialect } = this.requester.session;
    if (dialect && !needsDefinitions(dialect)) return this.sendWith(own?.get(this.name));
    if (own || !this.knownToAnybody || !this.isShapedBy(this.knownToAnybody))
      return this.sendAndMend(own?.get(this.name));
    return this.sendAsListedNow();
  }

  private sendAsListedNow(): Observable<unknown> {
    return this.whileUnsent(this.relisted()).pipe(concatMap((tool) => this.sendAndMend(tool)));
  }

  /** A wait that comes before the call leaves. If a drain ends it, another replica may safely take the call. */
  private whileUnsent<Value>(wait$: Observable<Value>): Observable<Value> {
    const cutShort$ = this.requester.session.drainOver.stream$.pipe(map(raise));
    return merge(cutShort$, wait$).pipe(take(1));
  }

  /** Sends once more if the server refuses the request for its form, and has therefore not run the tool. */
  private sendAndMend(tool: Tool | undefined, asGuess?: 'as a guess'): Observable<unknown> {
    const raw$ = this.sendWith(tool);
    if (asGuess) this.known = undefined;
    return (tool && !asGuess ? raw$ : this.orInOtherForm(raw$, tool !== undefined && this.runsAsTask(tool))).pipe(
      catchError((error: McpError) => {
        const isMismatch =
          error.code === ErrorCode.headerMismatch && error.delivery === 'rejected' && error.status === 400;
        if (!isMismatch) throw error;
        return this.relisted().pipe(concatMap((changed) => this.sendWith(changed)));
      }),
    );
  }

  /** A tool does not run without a task if it requires one, nor with one if it takes none. So a guess may be sent again. */
  private orInOtherForm(raw$: Observable<unknown>, wasTask: boolean): Observable<unknown> {
    const refuses = (support = 'forbidden') => support === (wasTask ? 'forbidden' : 'required');
    const reconsider = (outcome: unknown, otherwise$: Observable<unknown> = throwError(() => outcome)) => {
      if (!offersTasks(this.requester.session.dialect) || !asksForTask(outcome)) return otherwise$;
      return this.relisted().pipe(
        concatMap((tool) => (tool && refuses(tool.execution?.taskSupport) ? this.sendWith(tool) : otherwise$)),
      );
    };
    return raw$.pipe(
      map((raw) => reconsider(raw, of(raw))),
      catchError((error: unknown) => of(reconsider(error))),
      concatMap((outcome$) => outcome$),
    );
  }

  private sendWith(tool: Tool | undefined): Observable<unknown> {
    const { session } = this.requester;
    const { method, params, options, caller } = this.call;
    const isTask = tool !== undefined && this.runsAsTask(tool);
    const isMirrored = tool !== undefined && mirroringOf(tool.inputSchema).paths.size > 0;
    this.known = tool;
    this.changesWhenSent = this.catalog.changes;
    return session.send({
      method,
      params: isTask ? { task: {}, ...params } : params,
      options: isMirrored ? { ...options, inputSchema: tool.inputSchema } : options,
      caller,
      capability: CALL_TOOL.capability,
      isRepeatable: () => this.isRepeatable(),
      onNotification: this.wishes.onNotification,
      onIdentity: this.onIdentity,
      outlives: isTask ? this.wishes.outlives() : undefined,
    });
  }

  /** A first call that did not have to wait for the list of tools may fail before that has come. */
  private isRepeatable(): Observable<boolean> {
    const isListed = this.known ?? this.knownToAnybody ?? this.catalog.anybodys;
    return (isListed ? of(undefined) : this.catalog.afterSurvey(this)).pipe(
      concatMap(() => this.isDeclaredRepeatable()),
    );
  }

  /**
   * Only the caller's own definition can say yes, and only if the server has announced no change since the request left.
   * It is fetched if an older, a saved or another user's suggests a yes.
   */
  private isDeclaredRepeatable(): Observable<boolean> {
    const { catalog } = this;
    this.known = catalog.own(this)?.get(this.name) ?? this.known;
    if (this.known && catalog.changes === this.changesWhenSent) return of(declaresRepeatable(this.known));
    const likely =
      this.known ?? catalog.anybodys?.get(this.name) ?? this.knownToAnybody ?? catalog.saved?.get(this.name);
    const isWorthAsking = likely ? declaresRepeatable(likely) : catalog.saved !== undefined;
    return isWorthAsking ? this.relisted().pipe(map(declaresRepeatable)) : of(false);
  }

  private relisted(): Observable<Tool | undefined> {
    return this.catalog.reload(this).pipe(map((listing) => listing?.get(this.name)));
  }

  private isShapedBy(tool: Tool): boolean {
    return this.runsAsTask(tool) || mirroringOf(tool.inputSchema).paths.size > 0;
  }

  private runsAsTask({ execution }: Tool): boolean {
    const support = execution?.taskSupport;
    const isWanted = support === 'required' || (support === 'optional' && this.wishes.prefersTask === true);
    return isWanted && offersTasks(this.requester.session.dialect);
  }
}

/** Whether a call may come out differently once its tool's definition is known. */
function needsDefinitions(dialect: Dialect): boolean {
  return dialect.mirrorsArguments || offersTasks(dialect);
}

function offersTasks(dialect: Dialect | undefined): boolean {
  return Boolean(dialect?.server.capabilities.tasks?.requests?.tools?.call);
}

function declaresRepeatable(tool: Tool | undefined): boolean {
  return tool?.annotations?.readOnlyHint === true || tool?.annotations?.idempotentHint === true;
}
