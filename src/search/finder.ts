import type { Stock } from '../frameworks/stand-in.js';
import type { Servers } from '../frameworks/tool-source.js';
import { badOption } from '../protocol/check-options.js';
import type { Tool } from '../protocol/types/index.js';
import { remembered } from '../support/objects.js';
import { snapshot } from '../support/snapshot.js';
import type { SearchableOptions } from './options.js';
import { DEFAULT_LIMIT, ToolIndex } from './tool-index.js';

/** Shared, so that a stand-in for each web request builds none. */
const indexes = new WeakMap<Servers, ToolIndex>();
/** The application gets the same copy until a tool is listed again, and can keep its embedding by it. */
const copies = new WeakMap<Tool, Tool>();

/** Gives only permitted tools, whatever the ranking gives. */
export type Finder = (query: string, stock: Stock, signal?: AbortSignal) => Promise<Tool[]>;

/** Ranks the tools of a source, by the index or by the application's `search`. */
export function finderFor(servers: Servers, options: SearchableOptions): Finder {
  const { limit = DEFAULT_LIMIT } = options;
  const search = options.search?.bind(options);

  function rank(query: string, { all, permitted }: Stock): Tool[] {
    const index = remembered(indexes, servers, () => new ToolIndex());
    index.update(all);
    return index.search(query, { limit: limit + all.length - permitted.length });
  }

  return async (query, stock, signal) => {
    const hits = search ? await search(query, stock.permitted.map(copyOf), { limit, signal }) : rank(query, stock);
    if (!Array.isArray(hits)) throw badOption('the result of search', 'an array of tools or their names');
    const permitted = new Map(stock.permitted.map((tool) => [tool.name, tool]));
    const names = new Set(hits.map((hit) => (typeof hit === 'string' ? hit : hit?.name)));
    return [...names].flatMap((name) => permitted.get(name) ?? []).slice(0, limit);
  };
}

function copyOf(tool: Tool): Tool {
  return remembered(copies, tool, () => snapshot(tool));
}
