import { finalize } from 'rxjs';
import { backoffDelay } from '../platform/backoff.js';
import { after } from '../platform/timers.js';
import { McpError, protocolError } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import { mayAskForInput } from '../protocol/methods.js';
import { fieldsOf, mapValues, raise, type JsonObject } from '../support/objects.js';
import type { Call, Caller } from './call.js';
import type { SessionParts } from './parts.js';

/** A server that asks for no input, only to be asked again, is shedding load. */
const EMPTY_ROUND_PAUSE = 100;
/** How often the server is asked whether a person is done at a URL. */
const VISIT_POLL = { initialDelay: 250, maxDelay: 3000 };

/** Answers the `inputRequests` that come in place of a result, so that the request can be sent again. */
export class InputRounds {
  /** What the last round adds to the params, in place of what a resumed call has brought. */
  responses: JsonObject | undefined;
  #rounds = 0;
  /** The responses for the URLs that a person has accepted, and is away at. */
  #accepted = new Map<unknown, unknown>();
  #acceptedAt = 0;
  #polls = 0;

  constructor(
    private readonly call: Call,
    private readonly parts: SessionParts,
  ) {}

  /** A fault here is the client's own or the person's, so the request fails without a retry. */
  async answer({ inputRequests, requestState }: JsonObject): Promise<void> {
    const inputResponses = await this.#respondTo(fieldsOf(inputRequests)).catch((error: unknown) =>
      raise(this.parts.reporter.explain(error, this.call)),
    );
    this.responses = {
      ...(Object.keys(inputResponses).length > 0 && { inputResponses }),
      ...(requestState != null && { requestState }),
    };
  }

  async #respondTo(requests: JsonObject): Promise<JsonObject> {
    const { caller } = this.call;
    const urls = Object.values(requests).map(urlOf);
    const isAway = this.#accepted.size > 0;
    // A server says that the person is not done yet by asking for nothing, for the same URLs, or for new ones each time.
    if (isAway && urls.every((url) => url !== undefined)) await this.#giveTime();
    if (isAway && urls.every((url) => this.#accepted.has(url)))
      return mapValues(requests, (each) => this.#accepted.get(urlOf(each)));

    if (++this.#rounds > LIMITS.inputRounds)
      throw protocolError(`the server still asks for input after the limit of ${LIMITS.inputRounds} rounds`);
    if (urls.length === 0) await caller.wait(after(EMPTY_ROUND_PAUSE));
    const responses = await caller.wait(this.parts.handlers.answerAll(requests, caller));
    const answered = Object.keys(requests).map((key, at) => [urls[at], fieldsOf(responses[key])] as const);
    this.#accepted = new Map(answered.filter(([url, { action }]) => url !== undefined && action === 'accept'));
    this.#acceptedAt = performance.now();
    return responses;
  }

  /** The caller's clock stands still, as it does while a handler waits for a person. */
  #giveTime(): Promise<void> {
    const { caller } = this.call;
    if (performance.now() - this.#acceptedAt > LIMITS.personWait) {
      const message = `the server still waits for the visit to its URL after the limit of ${LIMITS.personWait} ms`;
      throw new McpError('timeout', message, { delivery: 'unknown' });
    }
    return caller.wait(after(backoffDelay(VISIT_POLL, ++this.#polls)).pipe(finalize(caller.clock.pause())));
  }
}

/** Whether the caller wants this `InputRequiredResult` as its result. */
export function pausesAt(required: unknown, { pausesFor }: Caller): boolean {
  const requests = Object.values(fieldsOf(fieldsOf(required).inputRequests));
  const asksPerson = requests.some((request) => fieldsOf(request).method === 'elicitation/create');
  return pausesFor === 'any-input' || (pausesFor === 'elicitation' && asksPerson);
}

/** Whether the request brings the responses to an earlier one's `InputRequiredResult`. */
export function isResumed({ method, params }: Call): boolean {
  return (params?.inputResponses ?? params?.requestState) != null && mayAskForInput(method);
}

function urlOf(request: unknown): unknown {
  const { method, params } = fieldsOf(request);
  const { mode, url } = fieldsOf(params);
  return method === 'elicitation/create' && mode === 'url' ? url : undefined;
}
