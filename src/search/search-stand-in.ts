import type { SourceTool } from '../frameworks/options.js';
import type { Route, StandIn, Stock } from '../frameworks/stand-in.js';
import type { Servers } from '../frameworks/tool-source.js';
import { toolPasses } from '../hub/selection.js';
import { matches } from '../support/wildcard.js';
import type { CallToolRequest, CallToolResult, Tool } from '../protocol/types/index.js';
import { argumentsFor, definitionOf, noSuchTool } from '../providers/definition.js';
import { excerpt, messageOf, type JsonObject } from '../support/objects.js';
import { foldName } from '../support/tool-names.js';
import { finderFor, type Finder } from './finder.js';
import type { SearchableOptions } from './options.js';
import { CALL_TOOL, SEARCH_TOOLS } from './own-tools.js';

const LONGEST_DESCRIPTION = 8000;

/** What `search_tools` and `call_tool` do. A model's mistake is a result with `isError`, which it can read and mend. */
export class SearchStandIn implements StandIn {
  readonly ownTools = [SEARCH_TOOLS, CALL_TOOL];
  readonly searchTool = SEARCH_TOOLS;
  private readonly alwaysLoad: readonly string[];
  private readonly find: Finder;

  constructor(
    readonly servers: Servers,
    options: SearchableOptions,
  ) {
    this.alwaysLoad = [...(options.alwaysLoad ?? [])];
    this.find = finderFor(servers, options);
  }

  offers({ name, server, originalName = name }: SourceTool): boolean {
    if (this.alwaysLoad.length === 0 || this.ownTools.some((own) => own.name === foldName(name))) return false;
    if (server === undefined) return this.alwaysLoad.some((pattern) => matches(pattern, name));
    return toolPasses({ name, server, originalName }, this.alwaysLoad, undefined);
  }

  route({ name, arguments: args = {} }: CallToolRequest, stock: Stock): Route {
    if (name === SEARCH_TOOLS.name) return { answer: (signal) => this.search(args.query, stock, signal) };
    if (name === CALL_TOOL.name) return this.call(args, stock);
    const tool = stock.permitted.find((each) => each.name === name);
    if (!tool || !this.offers(tool))
      throw noSuchTool(name, ' Find tools with search_tools, and run them with call_tool.');
    return { tool, arguments: args };
  }

  private async search(query: unknown, { all, permitted }: Stock, signal?: AbortSignal): Promise<CallToolResult> {
    if (typeof query !== 'string' || !query.trim()) return failed('Give a `query`: what the tool should do.');
    const hidden = permitted.filter((tool) => !this.offers(tool));
    const found = await this.find(query, { all, permitted: hidden }, signal);
    const structuredContent = { tools: found.map(hitOf) };
    const text = found.length > 0 ? JSON.stringify(structuredContent) : 'No tool fits. Try other words.';
    return { content: [{ type: 'text', text }], structuredContent };
  }

  /** Each tool has one spelling and one way in, so a rule of the application's on its name cannot be got round. */
  private call({ name, arguments: input, ...strays }: JsonObject, { permitted }: Stock): Route {
    const tool = permitted.find((each) => each.name === name);
    if (!tool) return mistake(`There is no tool "${excerpt(String(name), 80)}". Find its name with search_tools.`);
    if (this.offers(tool)) return mistake(`${tool.name} is among your own tools. Call it directly.`);
    if (input == null && Object.keys(strays).length > 0) return mistake("Put the tool's arguments in `arguments`.");
    try {
      return { tool, arguments: argumentsFor({ name: tool.name, tool, aliases: [] }, input) };
    } catch (error) {
      return mistake(messageOf(error));
    }
  }
}

function hitOf(tool: Tool): JsonObject {
  const { name, description, schema } = definitionOf(tool, tool.name, {});
  const isLong = description.length > LONGEST_DESCRIPTION;
  const kept = isLong ? `${description.slice(0, LONGEST_DESCRIPTION).toWellFormed()} [Cut here.]` : description;
  return { name, description: kept, inputSchema: schema };
}

function mistake(text: string): Route {
  return { answer: async () => failed(text) };
}

function failed(text: string): CallToolResult {
  return { content: [{ type: 'text', text }], isError: true };
}
