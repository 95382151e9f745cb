import { concatMap, defer, endWith, finalize, lastValueFrom, of, tap, type Observable } from 'rxjs';
import type { CallToolOptions, ToolEvent } from '../client/options.js';
import { checkValue } from '../protocol/check-options.js';
import type { CallToolResult } from '../protocol/types/index.js';
import type { Definition } from '../providers/definitions.js';
import { inSubscriberContext } from '../support/streams.js';
import { ToolList } from './tool-list.js';
import { clientOf, TOOL_SOURCE, type ToolSource } from './tool-source.js';

/** A call's progress, or the status of the task that it has become. */
export type ToolProgress = Exclude<ToolEvent, { type: 'result' }>;

/** Resolves once the tools are known. Where they depend on who asks, they are those of the one who calls this. */
export async function openToolbox(source: ToolSource): Promise<Toolbox> {
  checkValue('the source of the tools', source, TOOL_SOURCE);
  const toolbox = new Toolbox(source);
  await toolbox.load();
  return toolbox;
}

/** One adapter's tools, as a model may be given them, and the way to call them. */
export class Toolbox {
  readonly #source: ToolSource;
  readonly #list: ToolList;

  constructor(source: ToolSource) {
    this.#source = source;
    this.#list = new ToolList(source);
  }

  get changed$(): Observable<void> {
    return this.#list.changed$;
  }

  get definitions(): readonly Definition[] {
    return this.#list.definitions;
  }

  load(): Promise<void> {
    return this.#list.load();
  }

  /** A tool that changes the list gives its result only once the list is in, so the agent's next step has it. */
  stream(safeName: string, input: unknown, options: CallToolOptions): Observable<ToolEvent> {
    const events$ = defer(() => {
      const name = this.#list.originalName(safeName);
      let stale = false;
      const watching = clientOf(this.#source, name)?.overheard$.subscribe(({ method }) => {
        stale ||= method === 'notifications/tools/list_changed';
      });
      return this.#source.callToolStream({ name, arguments: (input ?? {}) as Record<string, unknown> }, options).pipe(
        concatMap((event) =>
          stale && event.type === 'result' ? this.#list.catchUp(name).pipe(endWith(event)) : of(event),
        ),
        finalize(() => watching?.unsubscribe()),
      );
    });
    return inSubscriberContext(events$);
  }

  async call(
    safeName: string,
    input: unknown,
    options: CallToolOptions,
    onProgress?: (progress: ToolProgress) => void,
  ): Promise<CallToolResult> {
    const events$ = this.stream(safeName, input, options);
    const last = await lastValueFrom(events$.pipe(tap((event) => event.type !== 'result' && onProgress?.(event))));
    return (last as Extract<ToolEvent, { type: 'result' }>).result;
  }
}
