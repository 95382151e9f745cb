import {
  catchError,
  concatMap,
  defer,
  finalize,
  map,
  merge,
  of,
  throwError,
  toArray,
  type Observable,
  type ObservableInput,
} from 'rxjs';
import { ErrorCode, McpError } from '../protocol/errors.js';
import { UNREADABLE } from '../protocol/json-rpc.js';
import { sendable } from '../protocol/sendable.js';
import type { ClientCapabilities, ElicitResult } from '../protocol/types/index.js';
import { runHandler } from '../support/awaitable.js';
import { fieldsOf, isObject, messageOf, type JsonObject } from '../support/objects.js';
import { Recent } from '../support/recent.js';
import { snapshot } from '../support/snapshot.js';
import type { Caller } from './caller.js';
import { fittingAnswer } from './form-answer.js';
import type { Handler, QuestionHandlers, SessionOptions } from './options.js';
import type { Reporter } from './reporter.js';
import { Roots } from './roots.js';

const NO_HANDLER = 'has no handler for it';
const MOST_OPEN_LINKS = 1000;

/** Whom a question is for. */
type Addressee = Omit<Caller, 'clock'>;

/** The last step of an answer. If it fails, the handler counts as failed. */
type Finish<Params, Result> = (answer: Result, params: Params) => ObservableInput<Result>;

/** Answers what a server asks of the client, whether as a request of its own or inside a result. */
export class Handlers {
  readonly capabilities: ClientCapabilities;
  readonly roots: Roots;
  /** The ids of the URL elicitations that the server has yet to call complete. */
  readonly openLinks = new Recent<unknown, true>(MOST_OPEN_LINKS);
  readonly #own: QuestionHandlers | undefined;
  readonly #appliesDefaults: boolean;
  readonly #server: string;

  constructor(
    options: SessionOptions,
    private readonly reporter: Reporter,
  ) {
    const { roots, applyElicitationDefaults = true, capabilities, serverName = reporter.label } = options;
    this.#own = handlersIn(options);
    this.#appliesDefaults = applyElicitationDefaults;
    this.#server = serverName;
    const offered = { ...(roots && { roots: { listChanged: true } }), ...capabilities };
    const extension = options.auth?.extension;
    if (extension) offered.extensions = { [extension]: {}, ...offered.extensions };
    this.capabilities = sendable(withHandlers(offered, this.#own), 'capabilities');
    this.roots = new Roots(roots ?? [], Boolean(this.capabilities.roots));
  }

  /** Emits the result, or fails with an `McpError` that has a JSON-RPC code. */
  answer(method: string, params: JsonObject, addressee: Addressee): Observable<object> {
    const { sampling, elicitation, urlElicitation } = { ...this.#own, ...addressee.handlers };
    const run = <P, R extends object>(handler: Handler<P, R>, finish?: Finish<P, R>) =>
      this.#run(method, handler, params as P, addressee, finish);
    if (UNREADABLE in params) return refuse(method, `refuses it: ${messageOf(params[UNREADABLE])}`);
    if (method === 'ping') return of({});
    if (method === 'roots/list' && this.capabilities.roots) return of({ roots: this.roots.list() });
    if (method === 'sampling/createMessage' && sampling) {
      const wantsTools = params.tools != null || params.toolChoice != null;
      if (!wantsTools || this.capabilities.sampling?.tools) return run(sampling);
      return refuse('sampling with tools', 'has not declared capabilities: { sampling: { tools: {} } }');
    }
    if (method === 'elicitation/create' && (elicitation ?? urlElicitation)) {
      const mode = params.mode ?? 'form';
      const urlHandler = urlElicitation ?? (this.capabilities.elicitation?.url && elicitation);
      if (mode === 'url' && urlHandler) {
        if (params.elicitationId != null) this.openLinks.set(params.elicitationId, true);
        return run(urlHandler as Handler<unknown, ElicitResult>);
      }
      if (mode !== 'form' || !elicitation) return refuse(`elicitation in the mode ${JSON.stringify(mode)}`, NO_HANDLER);
      return run(elicitation, (answer, form) =>
        answer.action === 'accept'
          ? fittingAnswer(answer, form, this.#appliesDefaults, this.reporter.report)
          : of(answer),
      );
    }
    return refuse(method, NO_HANDLER, ErrorCode.methodNotFound);
  }

  /** The `inputResponses` to the `inputRequests` of one caller's request. Its clock stands still meanwhile. */
  answerAll(requests: JsonObject, caller: Caller): Observable<JsonObject> {
    return defer(() => {
      const answers = Object.entries(requests).map(([key, request]) => {
        const { method, params } = questionIn(request);
        return this.answer(method, params, caller).pipe(map((result) => [key, result] as const));
      });
      return merge(...answers).pipe(finalize(caller.clock.pause()), toArray(), map(Object.fromEntries));
    });
  }

  #run<P, R extends object>(
    method: string,
    handler: Handler<P, R>,
    params: P,
    { context, request }: Addressee,
    finish?: Finish<P, R>,
  ) {
    const about = { context: context.given, server: this.#server, request: snapshot(request) };
    return runHandler((signal) => context.run(() => handler(snapshot(params), { signal, ...about }))).pipe(
      concatMap((result) => {
        if (!isObject(result)) throw new Error('it returned no result');
        const own = sendable(result, 'result');
        return finish ? finish(own, params) : of(own);
      }),
      catchError((cause: unknown) => {
        const message = `the ${method} handler failed: ${messageOf(cause)}`;
        const code = (cause instanceof McpError ? cause.code : undefined) ?? ErrorCode.internal;
        this.reporter.report('handler', message);
        throw new McpError('config', message, { cause, code });
      }),
    );
  }
}

/** Those that are given, if any is. */
export function handlersIn({ sampling, elicitation, urlElicitation }: QuestionHandlers): QuestionHandlers | undefined {
  if (!sampling && !elicitation && !urlElicitation) return undefined;
  return {
    ...(sampling && { sampling }),
    ...(elicitation && { elicitation }),
    ...(urlElicitation && { urlElicitation }),
  };
}

/** `capabilities`, and those that follow from the handlers. */
export function withHandlers(capabilities: ClientCapabilities, handlers: QuestionHandlers = {}): ClientCapabilities {
  const { sampling, elicitation, urlElicitation } = handlers;
  const modes = { ...(elicitation && { form: {} }), ...(urlElicitation && { url: {} }), ...capabilities.elicitation };
  return {
    ...(sampling && { sampling: {} }),
    ...capabilities,
    ...((elicitation ?? urlElicitation) && { elicitation: modes }),
  };
}

/** One of a result's `inputRequests`. */
export function questionIn(request: unknown): { method: string; params: JsonObject } {
  const { method, params } = fieldsOf(request);
  return { method: typeof method === 'string' ? method : 'no method', params: fieldsOf(params) };
}

function refuse(what: string, why: string, code: number = ErrorCode.invalidParams): Observable<never> {
  const message = `the server asked for ${what}, and this client ${why}`;
  return throwError(() => new McpError('unsupported', message, { code }));
}
