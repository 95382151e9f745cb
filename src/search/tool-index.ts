import { checkOptions, checkValue, either, rule, TEXT } from '../protocol/check-options.js';
import type { Tool } from '../protocol/types.js';
import { hasSameItems, isSameJson, remembered } from '../support/objects.js';
import { Ranking } from './ranking.js';
import { textOfTool, type ToolText } from './tool-text.js';

export interface SearchOptions {
  /** The most tools to give. Default 5. */
  limit?: number;
}

interface Entry<T> {
  readonly text: ToolText;
  tool: T;
  position: number;
}

export const COUNT = rule('a whole number above 0', (value) => Number.isInteger(value) && Number(value) > 0);
const TOOLS = rule('an array of tools', Array.isArray);
const SEARCH_RULES = { limit: { ...either(COUNT, Infinity), expected: `${COUNT.expected}, or Infinity for no limit` } };
export const DEFAULT_LIMIT = 5;
const LONGEST_QUERY = 1000;

/** Finds tools by the words in their names, titles, servers, descriptions and parameters. */
export class ToolIndex<T extends Tool = Tool> {
  readonly #ranking = new Ranking<Entry<T>>();
  #tools: readonly T[] = [];
  #entries: Entry<T>[] = [];

  constructor(tools: readonly T[] = []) {
    this.update(tools);
  }

  /** The tools that fit, best first. Those that the query names exactly go before all others. */
  search(query: string, options: SearchOptions = {}): T[] {
    checkValue('query', query, TEXT);
    checkOptions(options, SEARCH_RULES);
    const { limit = DEFAULT_LIMIT } = options;
    const ranked = this.#ranking.best(query.slice(0, LONGEST_QUERY), limit);
    const trimmed = query.trim();
    const named = this.#entries.filter(({ text }) => text.listedName === query || text.listedName === trimmed);
    const namedByServer = ranked.filter(({ text }) => text.originalName === trimmed);
    const best = new Set([...named, ...namedByServer, ...ranked.slice(0, limit)]);
    return [...best].slice(0, limit).map(({ tool }) => tool);
  }

  /** Takes the whole new list, and indexes only the tools whose text has changed. The same object counts as unchanged. */
  update(tools: readonly T[]): void {
    checkValue('tools', tools, TOOLS);
    if (hasSameItems(this.#tools, tools)) return;
    const unclaimed = new Map<string, Entry<T>[]>();
    for (const entry of this.#entries) remembered(unclaimed, entry.text.listedName, () => []).push(entry);
    this.#tools = [...tools];
    this.#entries = tools
      .filter((tool) => typeof tool?.name === 'string')
      .map((tool, position) => this.#enter(tool, position, unclaimed.get(tool.name)?.shift()));
    for (const entries of unclaimed.values()) for (const entry of entries) this.#ranking.remove(entry);
  }

  #enter(tool: T, position: number, earlier: Entry<T> | undefined): Entry<T> {
    const text = earlier?.tool === tool ? earlier.text : textOfTool(tool);
    if (earlier && isSameJson(earlier.text, text)) return Object.assign(earlier, { tool, position });
    if (earlier) this.#ranking.remove(earlier);
    const entry = { text, tool, position };
    this.#ranking.add(entry);
    return entry;
  }
}
