import {
  catchError,
  concatMap,
  EMPTY,
  finalize,
  map,
  merge,
  NEVER,
  of,
  shareReplay,
  switchMap,
  take,
  tap,
  type Observable,
} from 'rxjs';
import type { AsyncContext } from '../../platform/async-context.js';
import { CUT_OFF$ } from '../../platform/invocations.js';
import { after } from '../../platform/timers.js';
import { amend, asMcpError, ErrorCode, isHandlerCode, shows, type McpError } from '../../protocol/errors.js';
import type { Capability } from '../../protocol/methods.js';
import { raise } from '../../support/objects.js';
import type { Call } from '../call.js';
import { lacks, missing, type Era, type Topic } from '../eras/era.js';
import type { Inbox } from '../eras/inbox.js';
import type { Negotiated } from '../negotiation/opening.js';
import type { Channel } from '../rpc/channel.js';
import { Heartbeat } from './heartbeat.js';

/** A server that can be spoken to, and the two ways of finding that it no longer can: the heartbeat, and `diagnose`. */
export class Connection implements Negotiated {
  readonly channel: Channel;
  readonly inbox: Inbox;
  readonly era: Era;
  /** What it says of the server may be out of date, or have been said to another user. */
  readonly isResumed: boolean;
  /** Its session came from a saved state or has gone into one, so another process may be using it. */
  isShared: boolean;
  /** The ping that all failed requests wait for. It is kept once it has been refused. */
  #inquiry$: Observable<McpError | undefined> | undefined;

  /** `isNeeded` says whether a quiet server is worth a ping. */
  constructor({ channel, inbox, era, isResumed = false }: Negotiated, isNeeded: () => boolean) {
    this.channel = channel;
    this.inbox = inbox;
    this.era = era;
    this.isResumed = isResumed;
    this.isShared = isResumed;
    // A saved session that is of no use to this client may still be to another.
    if (isResumed)
      channel.ended$.subscribe(
        ({ kind }) => this.isUnconfirmed && kind !== 'closed' && channel.transport.session?.keep(),
      );
    // A stream that carries all replies lasts no longer than the invocation that has opened it.
    if (!channel.transport.streamPerRequest)
      channel.resources.add(
        channel.carriedOn(NEVER, CUT_OFF$).subscribe({ error: (cause) => channel.close(asMcpError(cause)) }),
      );
    new Heartbeat(this, () => this.#checkPulse(), isNeeded);
  }

  /** It was resumed, and the server has yet to show that what was taken over holds. */
  get isUnconfirmed(): boolean {
    return this.isResumed && !this.channel.hasSucceeded;
  }

  /** Whether the server itself has ruled a capability out. */
  lacks(capability: Capability): boolean {
    return !this.isResumed && lacks(this.era.server, capability);
  }

  /** For a capability that it lacked when it was last asked. Emits if it has it by now. */
  require(capability: Capability, context?: AsyncContext): Observable<unknown> {
    const server$ = this.era.describe?.(context) ?? of(this.era.server);
    return server$.pipe(tap((server) => lacks(server, capability) && raise(missing(capability))));
  }

  /** Emits true whenever notifications on a topic flow, and earlier ones may have been missed. */
  watch(topic: Topic): Observable<boolean> {
    let ready$: Observable<unknown> | undefined;
    if (typeof topic !== 'string') {
      if ('uri' in topic && this.lacks('resources.subscribe')) ready$ = this.require('resources.subscribe');
    } else if (this.isResumed && topic !== 'logs') {
      // Whether the server reports changes of this list is not left to what was taken over.
      ready$ = this.era.describe?.().pipe(catchError(() => of(undefined)));
    }
    return (ready$ ?? of(undefined)).pipe(
      switchMap(() => this.era.watch(topic)),
      map(() => true),
      // What fails because the connection is going is asked for again on the next one.
      catchError((error: unknown) => (this.channel.endedBy ? EMPTY : raise(error))),
    );
  }

  /**
   * What a request's failure amounts to. Most stand as they are: a reset, a timeout, a 429, a handler's error.
   * But talk of a lost session or another revision may be a handler's own, so the request counts as refused
   * only if a ping, which runs nothing, is refused too. That, or a `lost-session` alone, replaces the connection.
   */
  diagnose(failure: McpError, call: Call): Observable<McpError> {
    if (shows(failure, 'bystander')) return of(failure);
    const error = this.era.interpret?.(failure) ?? failure;
    if (shows(error, 'opaque') || (isCut(error) && error.delivery === 'unknown' && !this.channel.endedBy))
      this.channel.doubt();
    if (this.isUnconfirmed && refutesSavedState(error)) this.channel.closeWhenDone(error);
    if (!this.#doubts(error) || error.delivery === 'not-sent' || (error.delivery === 'rejected' && error.transient))
      return of(error);
    if (this.isUnconfirmed && this.channel.endedBy && error.delivery === 'rejected') return of(error);
    const refusal$ = call.method === 'ping' ? of(error) : this.#inquire(error, call);
    return refusal$.pipe(
      map((refusal) => {
        if (refusal || shows(error, 'lost-session'))
          this.channel.closeWhenDone(amend(refusal ?? error, { delivery: 'rejected' }));
        const delivery = refusal && deliveryGiven(refusal, error);
        return delivery ? amend(error, { kind: 'transport', transient: true, delivery }) : error;
      }),
    );
  }

  /** Until a saved state is confirmed, even a refusal in a handler's form may be that of a server which has changed. */
  #doubts(error: McpError): boolean {
    return castsDoubt(error) || (this.isUnconfirmed && error.status === 400 && error.delivery === undefined);
  }

  #inquire(error: McpError, call: Call): Observable<McpError | undefined> {
    // A server of the other era may refuse the ping for not knowing it, in words of its own.
    const isSameStatus = ({ status }: McpError) =>
      error.delivery === 'rejected' && status !== undefined && status === error.status;
    const isRefusal = (answer: McpError) => this.#doubts(answer) || (isSameStatus(answer) && answer.kind !== 'auth');
    let isRefused = false;
    this.#inquiry$ ??= this.#ping(call).pipe(
      map((answer) => (answer && answer.delivery !== 'not-sent' && isRefusal(answer) ? answer : undefined)),
      tap((refusal) => {
        isRefused = refusal !== undefined;
      }),
      finalize(() => {
        if (!isRefused) this.#inquiry$ = undefined;
      }),
      shareReplay(1),
    );
    return this.#inquiry$;
  }

  /** Emits the error, or `undefined` for a result. */
  #ping(like?: Call, method = 'ping'): Observable<McpError | undefined> {
    const frame = this.era.frame({ method, headers: like?.options.headers });
    return this.channel.ask(frame, { timeout: this.#pingTimeout }, like?.caller.context).pipe(
      map(() => undefined),
      catchError((error: McpError) => of(error)),
    );
  }

  /** Emits the error if there was no reply at all. Some servers ignore `ping`, so a silent one is asked for a list too. */
  #checkPulse(): Observable<McpError | undefined> {
    const list = (['tools', 'prompts', 'resources'] as const).find((kind) => this.era.server.capabilities[kind]);
    const listed$ = after(this.#pingTimeout / 2).pipe(
      concatMap(() => this.#ping(undefined, `${list ?? 'tools'}/list`)),
    );
    return merge(this.#ping(), listed$).pipe(
      take(1),
      map((error) => {
        if (error && namesLoss(error)) this.channel.closeWhenDone(error);
        return error?.kind === 'timeout' || isCut(error) ? error : undefined;
      }),
    );
  }

  get #pingTimeout(): number {
    const { requestTimeout, heartbeatInterval } = this.channel.parts.settings;
    return requestTimeout === Infinity ? heartbeatInterval || 30_000 : requestTimeout;
  }
}

/** The network failed, and no server has answered. */
function isCut(error: McpError | undefined): boolean {
  return error?.kind === 'transport' && error.status === undefined;
}

function namesLoss(error: McpError): boolean {
  const objectsToVersion =
    error.code === ErrorCode.unsupportedVersion || (shows(error, 'wrong-version') && error.delivery === 'rejected');
  return objectsToVersion || shows(error, 'lost-session') || shows(error, 'doubtful-session');
}

/** A failure from in front of the handlers. One that says "later", or objects to this request alone, refutes nothing. */
function refutesSavedState(error: McpError): boolean {
  const isAboutRequest = error.code === ErrorCode.headerMismatch || error.code === ErrorCode.missingClientCapability;
  if (error.status === undefined || isAboutRequest || shows(error, 'unavailable')) return false;
  return error.delivery !== undefined;
}

/** Some servers refuse a session that they have lost without giving a reason. */
function castsDoubt(error: McpError): boolean {
  return namesLoss(error) || shows(error, 'bare-refusal');
}

/** What the ping's `refusal` says of the request that got `error`. Nothing, if the two were not refused alike. */
function deliveryGiven(refusal: McpError, error: McpError): 'rejected' | 'unknown' | undefined {
  if (error.delivery === 'rejected') return 'rejected';
  if (shows(error, 'lost-session') && refusal.status === error.status) return 'rejected';
  const wordsOf = ({ code, status, message }: McpError) => `${code} ${status} ${message.replace(/\d+/g, '')}`;
  if (wordsOf(refusal) !== wordsOf(error)) return undefined;
  return shows(error, 'ended-midway') || isHandlerCode(error.code) ? 'unknown' : 'rejected';
}
