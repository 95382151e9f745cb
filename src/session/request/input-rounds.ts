import { concatMap, defer, finalize, map, of, tap, type Observable } from 'rxjs';
import { backoffDelay } from '../../platform/backoff.js';
import { after } from '../../platform/timers.js';
import { McpError, protocolError } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { isObject, mapValues, type JsonObject } from '../../support/objects.js';
import type { Questions } from '../dialects/dialect.js';
import { questionIn, type Handlers } from '../handlers.js';
import type { OpenRequest } from './open-request.js';

/** A server that asks for no input, only to be asked again, is shedding load. */
const EMPTY_ROUND_PAUSE = 100;
/** How often the server is asked whether a person is done at a URL. */
const VISIT_POLL = { initialDelay: 250, maxDelay: 3000 };

/** Answers the questions that come in place of a result, so that the request can be sent again. */
export class InputRounds {
  /** What the last round adds to the params. */
  answers: JsonObject | undefined;
  private rounds = 0;
  /** While a person is away at the URLs that they have accepted. */
  private visit: { accepted: Map<unknown, unknown>; polls: number; began: number } | undefined;

  constructor(
    private readonly request: OpenRequest,
    private readonly handlers: Handlers,
  ) {}

  /** A fault here is the client's own or the person's, so the request fails without a retry. */
  async answer({ requests, state }: Questions): Promise<void> {
    const { request } = this;
    request.hasBegun = true;
    try {
      const responses = await request.waitFor(
        this.isOnlyNotYet(requests) ? this.keepWaiting(requests) : this.ask(requests),
      );
      this.answers = Object.keys(responses).length > 0 ? { inputResponses: responses, ...state } : state;
    } catch (error) {
      request.fail(error as McpError);
    }
  }

  /** What depends on input is no answer to the request alone, and must not be cached as one. */
  finish(result: unknown): unknown {
    if (this.answers && isObject(result) && 'ttlMs' in result) result.ttlMs = 0;
    return result;
  }

  /** A server says that the person is not done yet by asking for nothing, or for the same URLs again. */
  private isOnlyNotYet(requests: JsonObject): boolean {
    return this.visit !== undefined && Object.values(requests).every((each) => this.visit?.accepted.has(urlOf(each)));
  }

  private keepWaiting(requests: JsonObject): Observable<JsonObject> {
    const visit = this.visit as NonNullable<InputRounds['visit']>;
    if (performance.now() - visit.began > LIMITS.personWait) {
      const message = `the server still waits for the visit to its URL after the limit of ${LIMITS.personWait} ms`;
      throw new McpError('timeout', message, { delivery: 'unknown' });
    }
    return this.giveTime(visit).pipe(map(() => mapValues(requests, (each) => visit.accepted.get(urlOf(each)))));
  }

  private ask(requests: JsonObject): Observable<JsonObject> {
    if (++this.rounds > LIMITS.inputRounds) {
      const message = `the server still asks for input after the limit of ${LIMITS.inputRounds} rounds`;
      throw protocolError(message);
    }
    const questions = Object.entries(requests);
    if (questions.length === 0) return after(EMPTY_ROUND_PAUSE).pipe(map(() => ({})));
    // A server that makes up a new URL each time also means "not yet".
    const isStillAway = this.visit && questions.every(([, each]) => urlOf(each) !== undefined);
    return (this.visit && isStillAway ? this.giveTime(this.visit) : of(undefined)).pipe(
      concatMap(() => this.handlers.answerAll(requests, this.request.plan.caller)),
      tap((responses) => {
        const accepted = questions
          .filter(([key, each]) => urlOf(each) !== undefined && (responses[key] as JsonObject).action === 'accept')
          .map(([key, each]) => [urlOf(each), responses[key]] as const);
        const polls = this.visit?.polls ?? 0;
        this.visit = accepted.length > 0 ? { accepted: new Map(accepted), polls, began: performance.now() } : undefined;
      }),
    );
  }

  /** The caller's clock stands still, as it does while a handler waits for a person. */
  private giveTime(visit: { polls: number }): Observable<void> {
    return defer(() =>
      after(backoffDelay(VISIT_POLL, ++visit.polls)).pipe(finalize(this.request.plan.caller.clock.pause())),
    );
  }
}

function urlOf(request: unknown): unknown {
  const { method, params } = questionIn(request);
  return method === 'elicitation/create' && params.mode === 'url' ? params.url : undefined;
}
