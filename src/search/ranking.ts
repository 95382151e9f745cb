import MiniSearch from 'minisearch';
import type { SearchResult } from 'minisearch';
import SearchableMap from 'minisearch/SearchableMap';
import { isStopWord, mayBePrefix, Terms } from './terms.js';
import type { ToolText } from './tool-text.js';

/** Chosen on tasks of LiveMCPBench (github.com/icip-cas/LiveMCPBench), with queries that a model wrote for them. */
const FIELD_WEIGHTS = { name: 2, server: 1, description: 1, parameters: 0.5 };
/** Stop words count in names alone, and just enough to tell `get_user` from `delete_user`. */
const STOP_WORD_WEIGHT = 0.1;
/** A server's tools share a subject, so each hit gains this share of the score of its server's best. */
const SERVER_SHARE = 0.5;
/** How many items get a full score. Scoring all of them slows a long query over thousands of tools. */
const SHORTLIST = 500;

/**
 * BM25 over the fields of tools. An item's text must not change while the item is in it, and its position decides a tie.
 * For speed it uses MiniSearch's protected members, so package.json holds that to one minor version.
 */
export class Ranking<Item extends { readonly text: ToolText; position: number }> extends MiniSearch<Item> {
  private readonly tree = new TermTree();
  // MiniSearch declares the tree's class twice, and the compiler takes them for two.
  protected override _index = this.tree as never;

  constructor(private readonly terms = new Terms()) {
    super({
      fields: Object.keys(FIELD_WEIGHTS),
      extractField: (item, field) => (field === 'id' ? item : item.text[field as keyof ToolText]),
      // Each term once, so that a description gains nothing by repeating itself.
      tokenize: (text, field) => [...new Set(terms.of(text))].filter((term) => field === 'name' || !isStopWord(term)),
      processTerm: (term) => term,
      // Only `discard` needs its timer. `remove` leaves nothing behind.
      autoVacuum: false,
    });
  }

  /** Items that have a term of the query, best first: the most promising, and no fewer than `wanted` if there are that many. */
  best(query: string, wanted: number): Item[] {
    const weights = new Map<string, number>();
    for (const term of this.terms.of(query)) {
      weights.set(term, (weights.get(term) ?? 0) + (isStopWord(term) ? STOP_WORD_WEIGHT : 1));
    }
    const shortlist = this.shortlist(weights, Math.max(wanted, SHORTLIST));
    const hits = this.search(query, {
      tokenize: () => [...weights.keys()],
      boostTerm: (term) => weights.get(term) as number,
      boost: FIELD_WEIGHTS,
      prefix: mayBePrefix,
      boostDocument: (item: Item) => Number(shortlist.has(item)),
    }).map((match) => ({ item: match.id as Item, score: scoreOf(match) }));

    const bestOfServer = new Map<string, number>();
    for (const { item, score } of hits) {
      if (score > (bestOfServer.get(item.text.server) ?? 0)) bestOfServer.set(item.text.server, score);
    }
    for (const hit of hits) {
      // The index's averages drift in their last digits as items come and go, and that must not break a tie.
      hit.score = Math.fround(hit.score + SERVER_SHARE * (bestOfServer.get(hit.item.text.server) ?? 0));
    }
    hits.sort((one, other) => other.score - one.score || one.item.position - other.item.position);
    return hits.map(({ item }) => item);
  }

  /** The `count` items that have the most and rarest of these terms, with all that tie with the last. */
  private shortlist(weights: Map<string, number>, count: number): Set<Item> {
    const merits = new Float64Array(this._nextId);
    for (const [term, weight] of weights) {
      const holders = this.holdersOf(term);
      const worth = weight * Math.log(1 + this.documentCount / holders.length);
      for (const id of holders) merits[id] = (merits[id] as number) + worth;
    }
    const least = merits.filter(Boolean).sort().at(-count) ?? Number.MIN_VALUE;
    const shortlist = new Set<Item>();
    merits.forEach((merit, id) => merit >= least && shortlist.add(this._documentIds.get(id) as Item));
    return shortlist;
  }

  private holdersOf(term: string): number[] {
    const isHolder = new Uint8Array(this._nextId);
    const holders: number[] = [];
    for (const postings of mayBePrefix(term) ? this.tree.atPrefix(term).values() : [this.tree.get(term)]) {
      for (const inField of postings?.values() ?? []) {
        for (const id of inField.keys()) {
          if (!isHolder[id]) holders.push(id);
          isHolder[id] = 1;
        }
      }
    }
    return holders;
  }
}

/** MiniSearch multiplies by the number of terms matched, which favours wordy tools. Here it is by the root of that. */
function scoreOf({ score, queryTerms }: SearchResult): number {
  const telling = queryTerms.filter((term) => !isStopWord(term));
  return (score / queryTerms.length) * Math.sqrt(telling.length || 1);
}

/** By field, then by the number that MiniSearch has given an item. */
type Postings = Map<number, Map<number, number>>;

/** Finds a known term without a walk of the tree, which makes a large index faster to build. */
class TermTree extends SearchableMap<Postings> {
  private readonly known = new Map<string, Postings>();

  override fetch(term: string, initial: () => Postings): Postings {
    const known = this.known.get(term);
    if (known) return known;
    const postings = super.fetch(term, initial);
    this.known.set(term, postings);
    return postings;
  }

  override delete(term: string): void {
    this.known.delete(term);
    super.delete(term);
  }
}
