// A client's request on its way to the source, and the source's progress, input requests and errors on their way back.
import {
  CLIENT_CAPABILITIES_META_KEY,
  inputRequired,
  ProtocolError,
  SERVER_INFO_META_KEY,
  type Server,
  type ServerContext,
} from '@modelcontextprotocol/server';
import { map, retry, type Observable, type Subscription } from 'rxjs';
import { after } from '../platform/timers.js';
import { didNotRun, elicitationsIn, ErrorCode, McpError, withoutAdvice, withoutCode } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import type { ClientCapabilities, ElicitResult, Progress, Result } from '../protocol/types.js';
import type { HandlerContext, RequestOptions } from '../session/options.js';
import { onAbort } from '../support/awaitable.js';
import { fieldsOf, filterFields, noop } from '../support/objects.js';

/** One request of a client. */
export interface Incoming {
  server: Server;
  request: ServerContext['mcpReq'];
  isModern: boolean;
  context: unknown;
}

type Send = (options: RequestOptions) => Observable<object>;

/** These codes tell a client that its request did not run. */
const REFUSALS: unknown[] = Object.values(ErrorCode).filter((code) => code !== ErrorCode.invalidParams);
/** These are about the connection to the server, and a client would take them to be about its own. */
const OF_CONNECTION: unknown[] = [ErrorCode.headerMismatch, ErrorCode.unsupportedVersion];
const ARE_ABOUT_NAME = ['unknown-tool', 'unknown-prompt', 'unknown-resource', 'ambiguous-resource'];

/**
 * A modern client gets an input request as a result, and sends its request again with the response. The call at the
 * source goes on waiting meanwhile, so it is approved once and runs once.
 */
export class Relays {
  readonly #waiting = new Map<string, { relay: Relay; owner: string; expiry: Subscription }>();

  constructor(private readonly userOf: (context: unknown) => string) {}

  /** `subject` is the name or URI that is asked for. */
  async answer(incoming: Incoming, subject: string, send: Send): Promise<Result> {
    const { request, context } = incoming;
    const owner = () => JSON.stringify([request.method, subject, this.userOf(context)]);
    const state = request.requestState<string>();
    const relay = state === undefined ? new Relay(incoming, send) : this.#take(state, owner());
    const result = await relay.nextStep(incoming);
    if (result) return result;

    const requestState = crypto.randomUUID();
    const expiry = after(LIMITS.personWait).subscribe(() => {
      this.#waiting.delete(requestState);
      relay.cancel();
    });
    this.#waiting.set(requestState, { relay, owner: owner(), expiry });
    return inputRequired({ inputRequests: relay.inputRequests as never, requestState });
  }

  #take(state: string, owner: string): Relay {
    const waiting = this.#waiting.get(state);
    if (waiting?.owner !== owner)
      throw new McpError('closed', 'No call waits under this requestState', { delivery: 'unknown' });
    this.#waiting.delete(state);
    waiting.expiry.unsubscribe();
    return waiting.relay;
  }
}

/** One call at the source, over all the requests that its client sends for it. */
class Relay {
  /** By key, the input requests that have no response yet. */
  readonly #asked = new Map<string, { request: object; respond(response: unknown): void }>();
  readonly #result: Promise<Result>;
  #incoming: Incoming;
  #lastKey = 0;
  #onAsked = noop;
  cancel = noop;

  constructor(incoming: Incoming, send: Send) {
    this.#incoming = incoming;
    const { server, request, isModern, context } = incoming;
    const declared = isModern
      ? fieldsOf(request.envelope)[CLIENT_CAPABILITIES_META_KEY]
      : server.getClientCapabilities();
    const { sampling, elicitation } = fieldsOf(declared) as ClientCapabilities;
    const elicit = this.#asker<ElicitResult>('elicitation/create');
    const options: RequestOptions = {
      context,
      onProgress: (progress) => this.#report(progress),
      sampling: sampling && this.#asker('sampling/createMessage'),
      elicitation: elicitation && (elicitation.form ?? !elicitation.url) ? elicit : undefined,
      urlElicitation: elicitation?.url && elicit,
    };
    // A legacy server refuses a request until its URLs have been visited. The modern revision has no such error.
    const visit = async (error: McpError) => {
      const links = isModern && options.urlElicitation ? elicitationsIn(error) : [];
      const visits = await Promise.all(links.map((link) => elicit(link)));
      if (visits.length === 0 || visits.some(({ action }) => action !== 'accept')) throw error;
    };
    const result$ = send(options).pipe(retry({ delay: visit }), map(ownResult));
    this.#result = new Promise((next, error) => {
      const call = result$.subscribe({ next, error });
      this.cancel = () => {
        call.unsubscribe();
        error(new McpError('closed', 'The request was cancelled', { delivery: 'unknown' }));
      };
    });
  }

  get inputRequests(): object {
    return Object.fromEntries([...this.#asked].map(([key, { request }]) => [key, request]));
  }

  /** Takes the responses that the request brings. Gives the result, or nothing once there are more input requests. */
  nextStep(incoming: Incoming): Promise<Result | void> {
    const { inputResponses = {}, signal } = incoming.request;
    this.#incoming = incoming;
    for (const [key, response] of Object.entries(inputResponses)) this.#asked.get(key)?.respond(response);
    if (signal.aborted) this.cancel();
    const asked = new Promise<void>((resolve) => (this.#onAsked = resolve));
    if (this.#asked.size > 0) this.#onAsked();
    return Promise.race([this.#result, asked]).finally(onAbort(signal, this.cancel));
  }

  #report(progress: Progress): void {
    const { _meta, notify } = this.#incoming.request;
    const progressToken = _meta?.progressToken;
    if (progressToken !== undefined)
      notify({ method: 'notifications/progress', params: { ...progress, progressToken } }).catch(noop);
  }

  #asker<Response>(method: 'elicitation/create' | 'sampling/createMessage') {
    return ({ _meta, ...params }: { _meta?: unknown; mode?: unknown }, asker?: HandlerContext) => {
      const { isModern, request } = this.#incoming;
      if (!isModern) {
        const id = params.mode === 'url' && { elicitationId: crypto.randomUUID() };
        const options = { signal: asker?.signal, timeout: LIMITS.personWait };
        return request.send({ method, params: { ...id, ...params } }, options) as Promise<Response>;
      }
      const key = String(++this.#lastKey);
      return new Promise<Response>((resolve) => {
        const respond = (response: unknown) => this.#asked.delete(key) && resolve(response as Response);
        this.#asked.set(key, { request: { method, params }, respond });
        if (asker) onAbort(asker.signal, () => this.#asked.delete(key));
        this.#onAsked();
      });
    };
  }
}

/** Without what the server said of itself, and of who may cache its result. */
function ownResult(given: object): Result {
  const { resultType, ttlMs, cacheScope, _meta, ...result } = given as Result;
  const meta = filterFields(_meta ?? {}, (_value, key) => key !== SERVER_INFO_META_KEY);
  return Object.keys(meta).length > 0 ? { ...result, _meta: meta } : result;
}

/** The JSON-RPC error for a failure. One that may have run never gets a code which says that it did not. */
export function protocolErrorOf(error: unknown, uri?: unknown): unknown {
  if (!(error instanceof McpError)) return error;
  const { kind, reason, delivery, code = ErrorCode.internal, data } = error;
  const message = withoutAdvice(error);
  if (kind === 'remote') {
    const mayHaveRun = !didNotRun(error) && code !== ErrorCode.urlElicitationRequired;
    const misleads = (mayHaveRun ? REFUSALS : OF_CONNECTION).includes(code);
    return misleads
      ? new ProtocolError(ErrorCode.internal, message, data)
      : new ProtocolError(code, withoutCode(error), data);
  }
  return new ProtocolError(
    ARE_ABOUT_NAME.includes(reason) ? ErrorCode.invalidParams : ErrorCode.internal,
    didNotRun(error) ? message : `${message.replace(/\.$/, '')}. The request may have run.`,
    { kind, reason, delivery, uri },
  );
}
