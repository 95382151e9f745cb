import { catchError, concatMap, defer, firstValueFrom, lastValueFrom, map, tap, type Observable } from 'rxjs';
import type { CallToolOptions, ToolEvent } from '../client/options.js';
import { inSubscriberContext } from '../platform/streams.js';
import { checkOptions, checkValue, type Rules } from '../protocol/check-options.js';
import type { CallToolResult, Tool } from '../protocol/types/index.js';
import { unlessAborted } from './aborting.js';
import { afterNewList } from './after-new-list.js';
import { Menu } from './menu.js';
import { ModelOutput } from './model-output.js';
import { ADAPTER_RULES, ownAdapterOptions, TOOL_SOURCE, type AdapterOptions, type ToolSource } from './options.js';
import type { StandIn, ToolCall } from './stand-in.js';
import { ToolList } from './tool-list.js';
import type { Servers } from './tool-source.js';

/** A call's progress, or the status of the task that it has become. */
export type ToolProgress = Exclude<ToolEvent, { type: 'result' }>;

interface CallOptions extends Pick<CallToolOptions, 'signal' | 'meta'> {
  /** The framework's own filter. */
  admits?(tool: Tool): boolean;
  /** The name is that of a tool behind the stand-in, which the model has asked for through it. */
  wasFound?: boolean;
}

/**
 * Resolves once the tools are known. Where they depend on who asks, they are those of the one who calls this.
 * `ownRules` are for the adapter's own options.
 */
export async function openToolbox(source: ToolSource, options: AdapterOptions, ownRules?: Rules): Promise<Toolbox> {
  checkOptions(options, { ...ADAPTER_RULES, ...ownRules });
  checkValue('the source of the tools', source, TOOL_SOURCE);
  const standIn = 'getStandIn' in source ? source.getStandIn() : undefined;
  const servers = standIn?.servers ?? (source as Servers);
  const toolbox = new Toolbox(servers, standIn, ownAdapterOptions(options));
  await toolbox.load();
  return toolbox;
}

/** One adapter's tools, as a model may be given them, and the way to call them. */
export class Toolbox {
  readonly #servers: Servers;
  readonly #list: ToolList;
  readonly #menu: Menu;
  readonly #options: AdapterOptions;

  constructor(servers: Servers, standIn: StandIn | undefined, options: AdapterOptions) {
    this.#servers = servers;
    this.#list = new ToolList(servers, options);
    this.#menu = new Menu(this.#list, standIn, options);
    this.#options = options;
  }

  get menu(): Menu {
    return this.#menu;
  }

  /** The hits of a search are never cut, as half a schema is of no use. */
  outputOf(safeName: string): ModelOutput {
    return new ModelOutput((this.#menu.isSearch(safeName) ? undefined : this.#options.maxResultChars) ?? Infinity);
  }

  async load(): Promise<void> {
    await firstValueFrom(this.#list.load().pipe(unlessAborted(this.#options.signal, 'not-sent')));
    this.#menu.assertSound();
  }

  /** Asks the servers again, for one that announces no changes. */
  async relist(): Promise<void> {
    const relisted$ = this.#list.load().pipe(concatMap(() => this.#list.relist()));
    await firstValueFrom(relisted$.pipe(unlessAborted(this.#options.signal, 'not-sent')));
    this.#menu.assertSound();
  }

  /** The message of any error is fit for the model. */
  stream(safeName: string, input: unknown, { admits, wasFound, ...options }: CallOptions): Observable<ToolEvent> {
    const events$ = defer(() => {
      const route = this.#menu.route(safeName, input, admits, wasFound);
      if ('tool' in route) return this.#send(route, options);
      const result$ = defer(() => route.answer(options.signal ?? this.#options.signal));
      return result$.pipe(
        unlessAborted(options.signal, 'not-sent'),
        map((result): ToolEvent => ({ type: 'result', result })),
      );
    }).pipe(
      unlessAborted(this.#options.signal, 'unknown'),
      catchError((error: unknown) => {
        throw this.outputOf(safeName).readable(error);
      }),
    );
    return inSubscriberContext(events$);
  }

  async call(
    safeName: string,
    input: unknown,
    options: CallOptions,
    onProgress?: (progress: ToolProgress) => void,
  ): Promise<CallToolResult> {
    const events$ = this.stream(safeName, input, options);
    const last = await lastValueFrom(events$.pipe(tap((event) => event.type !== 'result' && onProgress?.(event))));
    return (last as Extract<ToolEvent, { type: 'result' }>).result;
  }

  #send({ tool: { name }, arguments: args }: ToolCall, options: CallToolOptions): Observable<ToolEvent> {
    const { context } = this.#options;
    const events$ = this.#servers.callToolStream({ name, arguments: args }, { ...options, context });
    return events$.pipe(afterNewList(this.#servers, name, () => this.#list.relist(name)));
  }
}
