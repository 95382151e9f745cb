import { catchError, defaultIfEmpty, map, Observable, take, throwError, toArray } from 'rxjs';
import type { Report } from '../protocol/diagnostic.js';
import { ErrorCode, McpError } from '../protocol/errors.js';
import type { ClientCapabilities, ElicitFormRequest, ElicitResult, Root } from '../protocol/types/index.js';
import { fromAwaitable } from '../support/awaitable.js';
import { isObject, messageOf, type JsonObject } from '../support/objects.js';
import { merge, of } from '../support/operators.js';
import type { Clock } from './clock.js';
import { badOption, type Handler, type Settings } from './options.js';

const NO_HANDLER = 'has no handler for it';

type Pausable = Pick<Clock, 'pause'>;

/** Answers what a server asks of the client, whether as a request of its own or inside a result. */
export class Inputs {
  readonly capabilities: ClientCapabilities;
  private roots: Root[];

  constructor(
    private readonly settings: Settings,
    private readonly report: Report,
  ) {
    const { roots, sampling, elicitation, urlElicitation, capabilities } = settings;
    const modes = {
      ...(elicitation && { form: {} }),
      ...(urlElicitation && { url: {} }),
      ...capabilities?.elicitation,
    };
    this.capabilities = {
      ...(roots && { roots: { listChanged: true } }),
      ...(sampling && { sampling: {} }),
      ...capabilities,
      ...((elicitation ?? urlElicitation) && { elicitation: modes }),
    };
    this.roots = [...new Map(roots?.map((root) => [checked(root).uri, root])).values()];
  }

  /** Whether a server has any reason to send requests. */
  get offered(): boolean {
    const { roots, sampling, elicitation } = this.capabilities;
    return Boolean(roots ?? sampling ?? elicitation);
  }

  listRoots(): Root[] {
    return [...this.roots];
  }

  requireRoots(): void {
    if (!this.capabilities.roots) throw new McpError('config', 'this client offers no roots. Create it with roots: []');
  }

  addRoot(root: Root): void {
    this.requireRoots();
    const { uri } = checked(root);
    if (this.roots.some((each) => each.uri === uri)) throw new McpError('config', `there is a root ${uri} already`);
    this.roots.push(root);
  }

  removeRoot(uri: string): void {
    this.requireRoots();
    const kept = this.roots.filter((each) => each.uri !== uri);
    if (kept.length === this.roots.length) throw new McpError('config', `there is no root ${uri}`);
    this.roots = kept;
  }

  /** Emits the result, or fails with an `McpError` that has a JSON-RPC code. `clock` stands still while a handler runs. */
  answer(method: string, params: JsonObject, clock: Pausable): Observable<object> {
    const { sampling, elicitation, urlElicitation, applyElicitationDefaults = true } = this.settings;
    const run = <P, R extends object>(handler: Handler<P, R>) => this.run(method, handler, params as P, clock);
    if (method === 'ping') return of({});
    if (method === 'roots/list' && this.capabilities.roots) return of({ roots: this.listRoots() });
    if (method === 'sampling/createMessage' && sampling) {
      const wantsTools = params.tools != null || params.toolChoice != null;
      if (!wantsTools || this.capabilities.sampling?.tools) return run(sampling);
      return refuse('sampling with tools', 'has not declared capabilities: { sampling: { tools: {} } }');
    }
    if (method === 'elicitation/create' && (elicitation ?? urlElicitation)) {
      const mode = params.mode ?? 'form';
      const urlHandler = urlElicitation ?? (this.capabilities.elicitation?.url && elicitation);
      if (mode === 'url' && urlHandler) return run(urlHandler as Handler<unknown, ElicitResult>);
      if (mode !== 'form' || !elicitation) return refuse(`elicitation in the mode ${JSON.stringify(mode)}`, NO_HANDLER);
      return run(elicitation).pipe(map((result) => (applyElicitationDefaults ? withDefaults(result, params) : result)));
    }
    return refuse(method, NO_HANDLER, ErrorCode.methodNotFound);
  }

  /** The `inputResponses` to a server's `inputRequests`. */
  answerAll(requests: JsonObject, clock: Clock): Observable<JsonObject> {
    const answers = Object.entries(requests).map(([key, request]) => {
      const { method, params } = isObject(request) ? request : ({} as JsonObject);
      return this.answer(String(method), isObject(params) ? params : {}, clock).pipe(
        map((result) => [key, result] as const),
      );
    });
    return merge(answers).pipe(toArray(), map(Object.fromEntries));
  }

  private run<P, R extends object>(method: string, handler: Handler<P, R>, params: P, clock: Pausable): Observable<R> {
    return new Observable<R>((subscriber) => {
      const controller = new AbortController();
      let settled = false;
      subscriber.add(clock.pause());
      subscriber.add(() => settled || controller.abort());
      return fromAwaitable(() => handler(params, { signal: controller.signal }))
        .pipe(
          take(1),
          defaultIfEmpty(undefined),
          map((result) => {
            settled = true;
            if (!isObject(result)) throw new Error('it returned no result');
            return result;
          }),
          catchError((cause: unknown) => {
            settled = true;
            const message = `the ${method} handler failed: ${messageOf(cause)}`;
            const code = (cause instanceof McpError ? cause.code : undefined) ?? ErrorCode.internal;
            this.report('handler', message);
            throw new McpError('config', message, { cause, code });
          }),
        )
        .subscribe(subscriber);
    });
  }
}

function refuse(what: string, why: string, code: number = ErrorCode.invalidParams): Observable<never> {
  return throwError(
    () => new McpError('unsupported', `the server asked for ${what}, and this client ${why}`, { code }),
  );
}

function checked(root: Root): Root {
  if (typeof root?.uri !== 'string') throw badOption('a root', "an object such as { uri: 'file:///project' }");
  // Servers refuse the whole list over one path, and tell nobody.
  if (!/^[a-z][a-z\d+.-]+:/i.test(root.uri))
    throw badOption(`the root ${root.uri}`, 'a URI. For a path, use pathToFileURL(path).href');
  return root;
}

function withDefaults(result: ElicitResult, params: Partial<ElicitFormRequest>): ElicitResult {
  if (result.action !== 'accept') return result;
  const defaults = Object.entries(params.requestedSchema?.properties ?? {})
    .filter(([name, field]) => field?.default != null && result.content?.[name] === undefined)
    .map(([name, field]) => [name, field.default]);
  return { ...result, content: { ...result.content, ...(Object.fromEntries(defaults) as ElicitResult['content']) } };
}
