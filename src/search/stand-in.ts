import type { Source } from '../client/source.js';
import type { SourceTool, StandIn, ToolCall } from '../frameworks/options.js';
import { toolPasses } from '../hub/selection.js';
import { badOption, FUNCTION, listOf, TEXT, type Rules } from '../protocol/check-options.js';
import type { CallToolResult, Tool } from '../protocol/types.js';
import { Definition } from '../providers/definition.js';
import { matches } from '../support/matching.js';
import { excerpt, messageOf, remembered, snapshot, type JsonObject } from '../support/objects.js';
import { foldName } from '../support/tool-names.js';
import { CALL_TOOL, SEARCH_TOOLS } from './own-tools.js';
import { COUNT, DEFAULT_LIMIT, ToolIndex } from './tool-index.js';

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

const LONGEST_DESCRIPTION = 8000;

/** Shared, so that a stand-in for each web request builds none. */
const indexes = new WeakMap<Source, ToolIndex>();
/** The application gets the same copy until a tool is listed again, and can keep its embedding by it. */
const copies = new WeakMap<Tool, Tool>();

/** @internal What `search_tools` and `call_tool` do. A model's mistake is a result with `isError`, which it can read and mend. */
export function standInFor(source: Source, options: SearchableOptions): StandIn {
  const { limit = DEFAULT_LIMIT } = options;
  const alwaysLoad = [...(options.alwaysLoad ?? [])];
  const ownSearch = options.search?.bind(options);
  const ownTools = [SEARCH_TOOLS, CALL_TOOL] as const;

  function offers({ name, server, originalName = name }: SourceTool): boolean {
    if (alwaysLoad.length === 0 || ownTools.some((own) => own.name === foldName(name))) return false;
    if (server === undefined) return alwaysLoad.some((pattern) => matches(pattern, name));
    return toolPasses({ name, server, originalName }, alwaysLoad, undefined);
  }

  /** Gives only permitted tools, whatever the ranking gives. */
  async function search(query: unknown, all: readonly Tool[], permitted: readonly Tool[], signal?: AbortSignal) {
    if (typeof query !== 'string' || !query.trim()) return failed('Give a `query`: what the tool should do.');
    const hidden = permitted.filter((tool) => !offers(tool));
    const hits = ownSearch
      ? await ownSearch(query, hidden.map(copyOf), { limit, signal })
      : indexOf(source, all).search(query, { limit: limit + all.length - hidden.length });
    if (!Array.isArray(hits)) throw badOption('the result of search', 'an array of tools or their names');
    const byName = new Map(hidden.map((tool) => [tool.name, tool]));
    const names = new Set(hits.map((hit) => (typeof hit === 'string' ? hit : hit?.name)));
    return resultOf([...names].flatMap((name) => byName.get(name) ?? []).slice(0, limit));
  }

  /** Each tool has one spelling and one way in, so a rule of the application's on its name cannot be got round. */
  function callIn({ name, arguments: input, ...strays }: JsonObject, permitted: readonly Tool[]): ToolCall {
    const tool = permitted.find((each) => each.name === name);
    if (!tool) throw new Error(`There is no tool "${excerpt(String(name), 80)}". Find its name with search_tools.`);
    if (offers(tool)) throw new Error(`${tool.name} is among your own tools. Call it directly.`);
    if (input == null && Object.keys(strays).length > 0) throw new Error("Put the tool's arguments in `arguments`.");
    return { tool, arguments: new Definition(tool).argumentsFor(input) };
  }

  return {
    ownTools,
    offers,
    route(own, input, all, permitted) {
      if (own === SEARCH_TOOLS) return (signal) => search(input.query, all, permitted, signal);
      try {
        return callIn(input, permitted);
      } catch (mistake) {
        return async () => failed(messageOf(mistake));
      }
    },
  };
}

function indexOf(source: Source, tools: readonly Tool[]): ToolIndex {
  const index = remembered(indexes, source, () => new ToolIndex());
  index.update(tools);
  return index;
}

function copyOf(tool: Tool): Tool {
  return remembered(copies, tool, () => snapshot(tool));
}

function resultOf(found: Tool[]): CallToolResult {
  const structuredContent = { tools: found.map(hitOf) };
  const text = found.length > 0 ? JSON.stringify(structuredContent) : 'No tool fits. Try other words.';
  return { content: [{ type: 'text', text }], structuredContent };
}

function hitOf(tool: Tool): JsonObject {
  const { name, description, schema } = new Definition(tool);
  const isLong = description.length > LONGEST_DESCRIPTION;
  const kept = isLong ? `${description.slice(0, LONGEST_DESCRIPTION).toWellFormed()} [Cut here.]` : description;
  return { name, description: kept, inputSchema: schema };
}

function failed(text: string): CallToolResult {
  return { content: [{ type: 'text', text }], isError: true };
}
