import { backoffDelay } from '../../platform/backoff.js';
import type { Tool } from '../../protocol/types/index.js';

/** Most servers hint that a list is stale at once, and a list before each call would double the requests. */
const SHORTEST_LIFE = 60_000;
/** After a list has failed, calls go ahead without definitions for this long. */
const LIFE_OF_FAILURE = 30_000;
/** After this many lists in a row that brought nothing new, doubts about a tool no longer get one each. */
const FRUITLESS = { atOnce: 8, initialDelay: 250, maxDelay: 10_000 };

/** The tools of one `tools/list`, as a copy that no caller has. */
export class Listing {
  private readonly json: string;
  private readonly tools: ReadonlyMap<string, Tool>;
  private readonly goodUntil: number;
  private readonly repeats: number;
  private readonly restsUntil: number;
  /** The server says that it is the same for every user. */
  readonly isPublic: boolean;
  readonly hasFailed: boolean;

  /** Without a `result` it stands for a list that failed. `previous` is the same user's, and `latest` anybody's. */
  constructor(result?: { tools: Tool[]; ttlMs?: unknown; cacheScope?: unknown }, previous?: Listing, latest?: Listing) {
    const now = performance.now();
    const json = JSON.stringify(result?.tools ?? []);
    // Most users of a server see the same tools, and then share their memory.
    const twin = [previous, latest].find((each) => each?.json === json);
    this.json = twin?.json ?? json;
    this.tools = twin?.tools ?? new Map((JSON.parse(json) as Tool[]).map((tool) => [tool.name, tool]));
    this.isPublic = result?.cacheScope === 'public';
    this.hasFailed = result === undefined;
    // A server that gives a cache hint reports no changes unasked, so its definitions age.
    const life = typeof result?.ttlMs === 'number' ? Math.max(result.ttlMs, SHORTEST_LIFE) : Infinity;
    this.goodUntil = now + (result ? life : LIFE_OF_FAILURE);
    this.repeats = previous && twin === previous ? previous.repeats + 1 : 0;
    this.restsUntil =
      this.repeats < FRUITLESS.atOnce ? now : now + backoffDelay(FRUITLESS, this.repeats - FRUITLESS.atOnce + 1);
  }

  get isCurrent(): boolean {
    return this.goodUntil === Infinity || performance.now() < this.goodUntil;
  }

  get mayBeDoubted(): boolean {
    return performance.now() >= this.restsUntil;
  }

  /** A copy. */
  all(): Tool[] {
    return JSON.parse(this.json) as Tool[];
  }

  get(name: string): Tool | undefined {
    return this.tools.get(name);
  }
}
