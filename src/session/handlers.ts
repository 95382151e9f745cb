import { catchError, defer, finalize, map, merge, of, throwError, toArray, type Observable } from 'rxjs';
import { ErrorCode, McpError, type Report } from '../protocol/errors.js';
import { sendable, UNREADABLE } from '../protocol/json-rpc.js';
import { validateJson } from '../protocol/json-schema/index.js';
import type { ClientCapabilities, ElicitFormRequest, ElicitResult } from '../protocol/types.js';
import { runHandler } from '../support/awaitable.js';
import { Recent } from '../support/collections.js';
import { writeJson } from '../support/json.js';
import { excerpt, fieldsOf, isObject, messageOf, snapshot, type JsonObject } from '../support/objects.js';
import type { Caller } from './call.js';
import type { Handler, QuestionHandlers, SessionOptions } from './options.js';
import type { Reporter } from './reporter.js';
import { Roots } from './roots.js';

const NO_HANDLER = 'has no handler for it';
const MOST_OPEN_LINKS = 1000;

/** Whom a request of the server's is for. */
type Addressee = Pick<Caller, 'context'> & Partial<Pick<Caller, 'request' | 'handlers'>>;

/** The last step of an answer. If it throws, the handler counts as failed. */
type Finish<Params, Result> = (answer: Result, params: Params) => Result;

/** Answers what a server asks of the client, whether as a request of its own or inside a result. */
export class Handlers {
  readonly capabilities: ClientCapabilities;
  readonly roots: Roots;
  /** The ids of the URL elicitations that the server has yet to call complete. */
  openLinks: Recent<unknown, true> | undefined;
  readonly #own: QuestionHandlers | undefined;
  readonly #appliesDefaults: boolean;

  constructor(
    options: SessionOptions,
    private readonly reporter: Reporter,
  ) {
    const { roots, applyElicitationDefaults = true, capabilities } = options;
    this.#own = handlersIn(options);
    this.#appliesDefaults = applyElicitationDefaults;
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
        this.noteLink(params.elicitationId);
        return run(urlHandler as Handler<unknown, ElicitResult>);
      }
      if (mode !== 'form' || !elicitation) return refuse(`elicitation in the mode ${JSON.stringify(mode)}`, NO_HANDLER);
      return run(elicitation, (answer, form) =>
        answer.action === 'accept' ? fittingAnswer(answer, form, this.#appliesDefaults, this.reporter.report) : answer,
      );
    }
    return refuse(method, NO_HANDLER, ErrorCode.methodNotFound);
  }

  noteLink(elicitationId: unknown): void {
    this.openLinks ??= new Recent(MOST_OPEN_LINKS);
    if (elicitationId != null) this.openLinks.set(elicitationId, true);
  }

  /** The `inputResponses` to the `inputRequests` of one caller's request. Its clock stands still meanwhile. */
  answerAll(requests: JsonObject, caller: Caller): Observable<JsonObject> {
    return defer(() => {
      const answers = Object.entries(requests).map(([key, request]) => {
        const { method, params } = fieldsOf(request);
        const result$ = this.answer(typeof method === 'string' ? method : 'no method', fieldsOf(params), caller);
        return result$.pipe(map((result) => [key, result] as const));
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
    const about = { context: context.given, server: this.reporter.name, request: snapshot(request) };
    return runHandler((signal) => context.run(() => handler(snapshot(params), { signal, ...about }))).pipe(
      map((result) => {
        if (!isObject(result)) throw new Error('it returned no result');
        const own = sendable(result, 'result');
        return finish ? finish(own, params) : own;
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

/** Which of a call's own handlers would answer this, if any. */
export function handlerFor(method: string, { mode }: JsonObject): keyof QuestionHandlers | undefined {
  if (method === 'elicitation/create') return mode === 'url' ? 'urlElicitation' : 'elicitation';
  return method === 'sampling/createMessage' ? 'sampling' : undefined;
}

function refuse(what: string, why: string, code: number = ErrorCode.invalidParams): Observable<never> {
  const message = `the server asked for ${what}, and this client ${why}`;
  return throwError(() => new McpError('unsupported', message, { code }));
}

/** An accepted answer as the server is to get it. Throws if it does not fit the form. */
function fittingAnswer(
  answer: ElicitResult<bigint>,
  { requestedSchema: form }: ElicitFormRequest,
  appliesDefaults: boolean,
  report: Report,
): ElicitResult<bigint> {
  const given = answer.content ?? {};
  const defaults = Object.entries((appliesDefaults && form?.properties) || {})
    .filter(([name, field]) => field?.default != null && given[name] === undefined)
    .map(([name, field]) => [name, field.default]);
  const filled = Object.fromEntries(defaults) as typeof given;
  // A default is the server's own word, so it is not held to the form.
  const required = [form?.required ?? []].flat().filter((name) => !Object.hasOwn(filled, name));
  const fault = faultIn(given, { ...form, type: 'object', required }, report);
  if (fault) throw new Error(`its answer does not fit the form ${excerpt(fault)}`);
  return appliesDefaults ? { ...answer, content: { ...given, ...sendable(filled, 'content') } } : answer;
}

function faultIn(content: unknown, form: JsonObject, report: Report): string | undefined {
  try {
    return validateJson(form, JSON.parse(writeJson(content))).errorMessage;
  } catch (error) {
    report('schema', `an answer goes unchecked, as its form cannot be applied: ${excerpt(messageOf(error), 200)}`);
    return undefined;
  }
}
