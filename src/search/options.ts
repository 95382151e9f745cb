import type { SourceTool } from '../frameworks/options.js';
import { FUNCTION, listOf, rule, TEXT, type Rules } from '../protocol/check-options.js';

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

export const COUNT = rule('a whole number above 0', (value) => Number.isInteger(value) && Number(value) > 0);

export const SEARCHABLE_RULES: Rules = {
  alwaysLoad: listOf('an array of names', TEXT),
  search: FUNCTION,
  limit: COUNT,
};
