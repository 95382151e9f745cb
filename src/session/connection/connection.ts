import { catchError, finalize, map, NEVER, of, shareReplay, takeUntil, tap, type Observable } from 'rxjs';
import { amend, ErrorCode, isHandlerCode, shows, type McpError } from '../../protocol/errors.js';
import type { Capability } from '../../protocol/methods.js';
import type { Caller } from '../caller.js';
import { lacks, type Dialect, type Intent } from '../dialects/dialect.js';
import type { Agreement } from '../negotiation/opening.js';
import { ask } from '../rpc/ask.js';
import type { Channel } from '../rpc/channel.js';
import { CUT_OFF$ } from '../rpc/cut-off.js';
import type { Settings } from '../settings.js';
import { heartbeat, type Pulse } from './heartbeat.js';

/** A server that can be spoken to, and the two ways of finding that it no longer can: the heartbeat, and `diagnose`. */
export class Connection {
  readonly channel: Channel;
  readonly dialect: Dialect;
  /** It was taken from a saved state, so what it says of the server may be out of date. */
  readonly isResumed: boolean;
  /** Its session came from a saved state or has gone into one, so another process may be using it. */
  isShared: boolean;
  readonly #pingTimeout: number;
  /** The ping that all failed requests wait for. It is kept once it has been refused. */
  #inquiry$: Observable<McpError | undefined> | undefined;

  constructor(
    { channel, dialect, inbox, isResumed = false }: Agreement,
    { requestTimeout, heartbeatInterval }: Settings,
  ) {
    this.channel = channel;
    this.dialect = dialect;
    this.isResumed = isResumed;
    this.isShared = isResumed;
    // A saved session that is of no use to this client may still be to another.
    channel.ended$.subscribe(
      ({ kind }) => this.isUnconfirmed && kind !== 'closed' && channel.transport.session?.keep(),
    );
    // A stream that carries all replies lasts no longer than the invocation that has opened it.
    if (!channel.transport.streamPerRequest)
      channel.resources.add(
        channel.carriedOn(NEVER, CUT_OFF$).subscribe({ error: (cause: McpError) => channel.close(cause) }),
      );
    this.#pingTimeout = requestTimeout === Infinity ? heartbeatInterval || 30_000 : requestTimeout;
    const pulse: Pulse = {
      received: () => channel.received,
      ping: () => this.#ping().pipe(map((error) => error && this.#judgeHeartbeat(error))),
      noteWork() {
        const work = channel.requests.filter(({ handler }) => !handler.longLived);
        return () => work.some(({ isSettled }) => !isSettled) || inbox.serverRequests.areOpen;
      },
      doubts$: channel.doubts$,
    };
    heartbeat(pulse, heartbeatInterval)
      .pipe(takeUntil(channel.ended$))
      .subscribe((cause) => channel.close(cause));
  }

  get isUsable(): boolean {
    return this.channel.isUsable;
  }

  /** It was taken from a saved state, and the server has yet to show that this still holds. */
  get isUnconfirmed(): boolean {
    return this.isResumed && !this.channel.hasSucceeded;
  }

  get ended$(): Observable<McpError> {
    return this.channel.ended$;
  }

  /** Whether the server itself has ruled a capability out. */
  lacks(capability: Capability): boolean {
    return !this.isResumed && lacks(this.dialect.server, capability);
  }

  /**
   * What a request's failure amounts to. One whose delivery the transport is sure of, such as a 429 or a plain 404,
   * stands. Other talk of a lost session or another revision may be a handler's own, so the request counts as refused
   * only if a ping, which runs nothing, is refused too. That, or a `lost-session` alone, replaces the connection.
   */
  diagnose(failure: McpError, { method, headers }: Intent, caller: Caller): Observable<McpError> {
    if (shows(failure, 'bystander')) return of(failure);
    const error = this.dialect.interpret(failure);
    if (shows(error, 'opaque')) this.channel.doubts$.next();
    if (this.isUnconfirmed && refutesSavedState(error)) this.channel.closeWhenDone(error);
    if (!this.#doubts(error) || error.delivery === 'not-sent' || (error.delivery === 'rejected' && error.transient))
      return of(error);
    if (this.isUnconfirmed && !this.isUsable && error.delivery === 'rejected') return of(error);
    const refusal$ = method === 'ping' ? of(error) : this.#inquire(error, headers, caller);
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

  #inquire(error: McpError, headers: Intent['headers'], { context }: Caller): Observable<McpError | undefined> {
    // A server of the other era may refuse the ping for not knowing it, in words of its own.
    const isSameStatus = ({ status }: McpError) =>
      error.delivery === 'rejected' && status !== undefined && status === error.status;
    const isRefusal = (answer: McpError) => this.#doubts(answer) || (isSameStatus(answer) && answer.kind !== 'auth');
    let isRefused = false;
    this.#inquiry$ ??= this.#ping(headers, this.channel.newCaller(context)).pipe(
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
  #ping(headers?: Intent['headers'], caller?: Caller): Observable<McpError | undefined> {
    return ask(this.channel, this.dialect.frame({ method: 'ping', headers }), this.#pingTimeout, caller).pipe(
      map(() => undefined),
      catchError((error: McpError) => of(error)),
    );
  }

  /** Returns the error if it was no reply at all. */
  #judgeHeartbeat(error: McpError): McpError | undefined {
    if (namesLoss(error)) this.channel.closeWhenDone(error);
    return error.kind === 'timeout' || (error.kind === 'transport' && error.status === undefined) ? error : undefined;
  }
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
