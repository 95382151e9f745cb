import { concatMap, defer, filter, firstValueFrom, map, NEVER, of, take, takeUntil, type Observable } from 'rxjs';
import type { McpAsyncClient } from '../client/async-client.js';
import type { CallToolOptions, ToolEvent } from '../client/options.js';
import { NAMED_REQUEST, TOOL_RULES } from '../client/rules.js';
import { promisesOf } from '../client/twins.js';
import { unlessAborted } from '../frameworks/aborting.js';
import { afterNewList } from '../frameworks/after-new-list.js';
import { CommonTools } from '../frameworks/common-tools.js';
import type { StandInSource } from '../frameworks/options.js';
import type { StandIn } from '../frameworks/stand-in.js';
import { ownTools, type Servers } from '../frameworks/tool-source.js';
import type { McpHub } from '../hub/hub.js';
import { HUB_LIST_RULES } from '../hub/options.js';
import type { ListOptions } from '../hub/twins.js';
import { inSubscriberContext } from '../platform/streams.js';
import { LONGEST_DELAY, timer } from '../platform/timers.js';
import { checkOptions, checkValue, hasMethods } from '../protocol/check-options.js';
import { unsent } from '../protocol/errors.js';
import { sendable } from '../protocol/sendable.js';
import type { CallToolRequest, CallToolResult, Tool } from '../protocol/types/index.js';
import { toolsForModel } from '../providers/definition.js';
import type { CloseOptions } from '../session/options.js';
import { ownOptions } from '../session/settings.js';
import { snapshot } from '../support/snapshot.js';
import { SEARCHABLE_RULES, type SearchableOptions } from './options.js';
import { SearchStandIn } from './search-stand-in.js';

interface SearchablePromises {
  listTools(options?: ListOptions): Promise<{ tools: Tool[] }>;
  callTool(request: CallToolRequest, options?: CallToolOptions): Promise<CallToolResult>;
  closeGracefully(options?: CloseOptions): Promise<void>;
}

/** The names that a model is given, for the patterns of `alwaysLoad`. */
type Offered<Loaded extends string> =
  'search_tools' | 'call_tool' | (Loaded extends `${string}*${string}` ? string : Loaded | `${string}__${Loaded}`);

const SOURCE = hasMethods('an McpAsyncClient or an McpHub', 'callToolStream', 'listTools', 'saveState');

/** Stands in for a client or hub, with `search_tools` and `call_tool` in place of its tools. */
export function searchable<Loaded extends string = never>(
  source: McpAsyncClient | McpHub,
  options: SearchableOptions<Loaded> = {},
): Searchable<Offered<NoInfer<Loaded>>> {
  checkValue('the source of the tools', source, SOURCE);
  checkOptions(options, SEARCHABLE_RULES);
  return new Searchable(source, options);
}

export class Searchable<Name extends string = string> implements StandInSource<Name> {
  declare readonly names?: Name;
  /** The request methods, returning promises. */
  readonly promises: SearchablePromises = promisesOf<SearchablePromises>(this, {
    listTools: 0,
    callTool: 1,
    closeGracefully: 0,
  });
  readonly #source: Servers;
  readonly #standIn: StandIn;

  /** @internal */
  constructor(source: Servers, options: SearchableOptions) {
    this.#source = source;
    this.#standIn = new SearchStandIn(source, options);
  }

  /** `search_tools`, `call_tool`, and the tools of `alwaysLoad`. With `fresh`, later searches have the new list too. */
  listTools(options: ListOptions = {}): Observable<{ tools: Tool[] }> {
    const listed$ = defer(() => this.#realTools(ownOptions(options, HUB_LIST_RULES))).pipe(
      map((all) => toolsForModel(all).filter((tool) => this.#standIn.offers(tool))),
      map((loaded) => ({ tools: snapshot([...this.#standIn.ownTools, ...loaded]) })),
    );
    return inSubscriberContext(listed$);
  }

  /** The options apply to the real tool. */
  callTool(request: CallToolRequest, options?: CallToolOptions): Observable<CallToolResult> {
    return this.callToolStream(request, options).pipe(
      filter((event) => event.type === 'result'),
      map(({ result }) => result),
    );
  }

  callToolStream(request: CallToolRequest, options: CallToolOptions = {}): Observable<ToolEvent> {
    const events$ = defer(() => {
      checkValue('request', request, NAMED_REQUEST);
      const own = [sendable(request, 'params'), ownOptions(options, TOOL_RULES)] as const;
      return this.#realTools(own[1]).pipe(concatMap((all) => this.#call(all, ...own)));
    });
    return inSubscriberContext(events$);
  }

  /** Closes the client or hub. */
  close(): void {
    this.#source.close();
  }

  closeGracefully(options?: CloseOptions): Observable<void> {
    return this.#source.closeGracefully(options);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return firstValueFrom(this.closeGracefully());
  }

  /** @internal */
  getStandIn(): StandIn {
    return this.#standIn;
  }

  #call(all: readonly Tool[], request: CallToolRequest, options: CallToolOptions): Observable<ToolEvent> {
    const route = this.#standIn.route(request, { all, permitted: toolsForModel(all) });
    if ('answer' in route) {
      const answer$ = defer(() => route.answer(options.signal));
      return withinLimits(answer$, options).pipe(map((result) => ({ type: 'result', result })));
    }
    const { name } = route.tool;
    return this.#source
      .callToolStream({ ...request, name, arguments: route.arguments }, options)
      .pipe(afterNewList(this.#source, name, () => CommonTools.of(this.#source).relist(name)));
  }

  /** The live list that the adapters use too, so that a call costs no `tools/list`. */
  #realTools(options: ListOptions): Observable<readonly Tool[]> {
    const common = CommonTools.of(this.#source);
    const tools$ = defer(() => common.load()).pipe(
      concatMap(() => (options.fresh ? common.relist() : of(undefined))),
      concatMap(() => (common.tools ? of(common.tools) : ownTools(this.#source, options.context))),
    );
    return withinLimits(tools$, options);
  }
}

/** For a step that the source does not take itself. */
function withinLimits<Step>(step$: Observable<Step>, options: ListOptions): Observable<Step> {
  const { signal, maxTotalTimeout = Infinity } = options;
  const expire = () => {
    throw unsent('timeout', `The request was still waiting after its maxTotalTimeout of ${maxTotalTimeout} ms.`);
  };
  const late$ = maxTotalTimeout > LONGEST_DELAY ? NEVER : timer(maxTotalTimeout).pipe(map(expire));
  return step$.pipe(take(1), takeUntil(late$), unlessAborted(signal, 'not-sent'));
}
