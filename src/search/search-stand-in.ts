import type { Source } from '../client/source.js';
import type { SourceTool, StandIn, ToolRoute } from '../frameworks/options.js';
import { toolPasses } from '../hub/selection.js';
import { badOption, FUNCTION, listOf, TEXT, type Rules } from '../protocol/check-options.js';
import type { CallToolRequest, CallToolResult, Tool } from '../protocol/types.js';
import { Definition, noSuchTool } from '../providers/definition.js';
import { matches } from '../support/matching.js';
import { excerpt, messageOf, remembered, snapshot, type JsonObject } from '../support/objects.js';
import { foldName } from '../support/tool-names.js';
import { CALL_TOOL, SEARCH_TOOLS } from './own-tools.js';
import { COUNT, DEFAULT_LIMIT, ToolIndex } from './tool-index.js';

const LONGEST_DESCRIPTION = 8000;

/** @internal What `search_tools` and `call_tool` do. A model's mistake is a result with `isError`, which it can read and mend. */
export class SearchStandIn implements StandIn {
  readonly ownTools = [SEARCH_TOOLS, CALL_TOOL];
  readonly searchTool = SEARCH_TOOLS;
  private readonly alwaysLoad: readonly string[];
  private readonly find: Finder;

  constructor(source: Source, options: SearchableOptions) {
    this.alwaysLoad = [...(options.alwaysLoad ?? [])];
    this.find = finderFor(source, options);
  }

  offers({ name, server, originalName = name }: SourceTool): boolean {
    if (this.alwaysLoad.length === 0 || this.ownTools.some((own) => own.name === foldName(name))) return false;
    if (server === undefined) return this.alwaysLoad.some((pattern) => matches(pattern, name));
    return toolPasses({ name, server, originalName }, this.alwaysLoad, undefined);
  }

  route({ name, arguments: args = {} }: CallToolRequest, all: readonly Tool[], permitted: readonly Tool[]): ToolRoute {
    if (name === SEARCH_TOOLS.name) return { answer: (signal) => this.search(args.query, all, permitted, signal) };
    if (name === CALL_TOOL.name) return this.call(args, permitted);
    const tool = permitted.find((each) => each.name === name);
    if (!tool || !this.offers(tool))
      throw noSuchTool(name, ' Find tools with search_tools, and run them with call_tool.');
    return { tool, arguments: args };
  }

  private async search(
    query: unknown,
    all: readonly Tool[],
    permitted: readonly Tool[],
    signal?: AbortSignal,
  ): Promise<CallToolResult> {
    if (typeof query !== 'string' || !query.trim()) return failed('Give a `query`: what the tool should do.');
    const hidden = permitted.filter((tool) => !this.offers(tool));
    const found = await this.find(query, all, hidden, signal);
    const structuredContent = { tools: found.map(hitOf) };
    const text = found.length > 0 ? JSON.stringify(structuredContent) : 'No tool fits. Try other words.';
    return { content: [{ type: 'text', text }], structuredContent };
  }

  /** Each tool has one spelling and one way in, so a rule of the application's on its name cannot be got round. */
  private call({ name, arguments: input, ...strays }: JsonObject, permitted: readonly Tool[]): ToolRoute {
    const tool = permitted.find((each) => each.name === name);
    if (!tool) return mistake(`There is no tool "${excerpt(String(name), 80)}". Find its name with search_tools.`);
    if (this.offers(tool)) return mistake(`${tool.name} is among your own tools. Call it directly.`);
    if (input == null && Object.keys(strays).length > 0) return mistake("Put the tool's arguments in `arguments`.");
    try {
      return { tool, arguments: new Definition(tool, tool.name).argumentsFor(input) };
    } catch (error) {
      return mistake(messageOf(error));
    }
  }
}

function hitOf(tool: Tool): JsonObject {
  const { name, description, schema } = new Definition(tool, tool.name);
  const isLong = description.length > LONGEST_DESCRIPTION;
  const kept = isLong ? `${description.slice(0, LONGEST_DESCRIPTION).toWellFormed()} [Cut here.]` : description;
  return { name, description: kept, inputSchema: schema };
}

function mistake(text: string): ToolRoute {
  return { answer: async () => failed(text) };
}

function failed(text: string): CallToolResult {
  return { content: [{ type: 'text', text }], isError: true };
}

/** Shared, so that a stand-in for each web request builds none. */
const indexes = new WeakMap<Source, ToolIndex>();
/** The application gets the same copy until a tool is listed again, and can keep its embedding by it. */
const copies = new WeakMap<Tool, Tool>();

/** Gives only permitted tools, whatever the ranking gives. */
type Finder = (
  query: string,
  all: readonly Tool[],
  permitted: readonly Tool[],
  signal?: AbortSignal,
) => Promise<Tool[]>;

/** Ranks the tools of a source, by the index or by the application's `search`. */
function finderFor(source: Source, options: SearchableOptions): Finder {
  const { limit = DEFAULT_LIMIT } = options;
  const search = options.search?.bind(options);

  function rank(query: string, all: readonly Tool[], permitted: readonly Tool[]): Tool[] {
    const index = remembered(indexes, source, () => new ToolIndex());
    index.update(all);
    return index.search(query, { limit: limit + all.length - permitted.length });
  }

  return async (query, all, permitted, signal) => {
    const hits = search ? await search(query, permitted.map(copyOf), { limit, signal }) : rank(query, all, permitted);
    if (!Array.isArray(hits)) throw badOption('the result of search', 'an array of tools or their names');
    const byName = new Map(permitted.map((tool) => [tool.name, tool]));
    const names = new Set(hits.map((hit) => (typeof hit === 'string' ? hit : hit?.name)));
    return [...names].flatMap((name) => byName.get(name) ?? []).slice(0, limit);
  };
}

function copyOf(tool: Tool): Tool {
  return remembered(copies, tool, () => snapshot(tool));
}

type Hits = readonly (string | { name: string })[];

export interface SearchableOptions<Loaded extends string = string> {
  /** Tools that the model is given directly, by name. `*` matches any text, as in a hub's `includeTools`. */
  alwaysLoad?: readonly Loaded[];
  /** Replaces the ranking. It gives some of `tools` or their names, best first. */
  search?(
    query: string,
    tools: SourceTool[],
    options: { limit: number; signal?: AbortSignal },
  ): Hits | PromiseLike<Hits>;
  /** The most hits of one search. Default 5. */
  limit?: number;
}

export const SEARCHABLE_RULES: Rules = {
  alwaysLoad: listOf('an array of names', TEXT),
  search: FUNCTION,
  limit: COUNT,
};
