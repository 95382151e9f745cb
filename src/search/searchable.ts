import { firstValueFrom, type Observable } from 'rxjs';
import type { McpAsyncClient } from '../client/async-client.js';
import type { CallToolOptions, ToolEvent } from '../client/options.js';
import { NAMED_REQUEST, TOOL_RULES } from '../client/rules.js';
import type { Source } from '../client/source.js';
import { promisesOf } from '../client/twins.js';
import { callAndCatchUp } from '../frameworks/model-tools.js';
import type { StandIn, StandInSource } from '../frameworks/options.js';
import type { McpHub } from '../hub/hub.js';
import { HUB_LIST_RULES } from '../hub/options.js';
import type { ListOptions } from '../hub/twins.js';
import { checkOptions, checkValue, hasMethods } from '../protocol/check-options.js';
import { sendable } from '../protocol/json-rpc.js';
import type { CallToolRequest, CallToolResult, Tool } from '../protocol/types.js';
import { noSuchTool, toolsForModel } from '../providers/definition.js';
import { withEvents, type Call } from '../session/call.js';
import type { CloseOptions } from '../session/options.js';
import { fieldsOf, snapshot } from '../support/objects.js';
import { SEARCH_TOOLS } from './own-tools.js';
import { SEARCHABLE_RULES, standInFor, type SearchableOptions } from './stand-in.js';

interface SearchablePromises {
  listTools(options?: ListOptions): Promise<{ tools: Tool[] }>;
  callTool(request: CallToolRequest, options?: CallToolOptions): Promise<CallToolResult>;
  closeGracefully(options?: CloseOptions): Promise<void>;
}

/** The names that a model is given, for the patterns of `alwaysLoad`. */
type Offered<Loaded extends string> =
  'search_tools' | 'call_tool' | (Loaded extends `${string}*${string}` ? string : Loaded | `${string}__${Loaded}`);

const SOURCE = hasMethods('an McpAsyncClient or an McpHub', 'getSource', 'saveState');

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
  readonly #source: McpAsyncClient | McpHub;
  readonly #standIn: StandIn;

  /** @internal */
  constructor(source: McpAsyncClient | McpHub, options: SearchableOptions) {
    this.#source = source;
    this.#standIn = standInFor(source.getSource(), options);
  }

  /** `search_tools`, `call_tool`, and the tools of `alwaysLoad`. With `fresh`, later searches have the new list too. */
  listTools(options?: ListOptions): Observable<{ tools: Tool[] }> {
    const source = this.getSource();
    return source.owner.start('tools/list', undefined, options, HUB_LIST_RULES, async (call) => {
      const loaded = toolsForModel((await source.tools(call)).items).filter((tool) => this.#standIn.offers(tool));
      return { tools: snapshot([...this.#standIn.ownTools, ...loaded]) };
    });
  }

  /** The options apply to the real tool. */
  callTool(request: CallToolRequest, options?: CallToolOptions): Observable<CallToolResult> {
    return this.getSource().owner.start('tools/call', request, options, TOOL_RULES, this.#call);
  }

  callToolStream(request: CallToolRequest, options?: CallToolOptions): Observable<ToolEvent> {
    return this.getSource().owner.start('tools/call', request, options, TOOL_RULES, withEvents(this.#call));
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

  /** @internal */
  getSource(): Source {
    return this.#source.getSource();
  }

  /** @internal The client or hub that it stands in for. */
  getOrigin(): McpAsyncClient | McpHub {
    return this.#source;
  }

  /** A call of a real tool waits for that tool's server alone. */
  readonly #call = async (call: Call<CallToolOptions>): Promise<CallToolResult> => {
    checkValue('request', call.params, NAMED_REQUEST);
    const source = this.getSource();
    const name = call.params?.name;
    const input = fieldsOf(call.params?.arguments);
    const own = this.#standIn.ownTools.find((each) => each.name === name);
    const view = await source.tools(call, own === SEARCH_TOOLS ? {} : { name: String(own ? input.name : name) });
    const permitted = toolsForModel(view.items);
    if (!own) {
      if (permitted.some((tool) => tool.name === name && this.#standIn.offers(tool)))
        return callAndCatchUp(call, source, view);
      throw noSuchTool(name, ' Find tools with search_tools, and run them with call_tool.');
    }
    const route = this.#standIn.route(own, input, view.items, permitted);
    if (typeof route === 'function') return route(call.options.signal);
    const params = sendable({ ...call.params, name: route.tool.name, arguments: route.arguments }, 'params');
    call.caller.request = { method: call.method, params };
    return callAndCatchUp({ ...call, params }, source, view);
  };
}
