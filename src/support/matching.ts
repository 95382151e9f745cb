import distance from 'leven';

/** `*` stands for any text. Names come from servers, so this never backtracks. */
export function matches(pattern: string, name: string): boolean {
  if (!pattern.includes('*')) return pattern === name;
  const [first = '', ...middle] = pattern.split('*');
  const last = middle.pop() as string;
  if (!name.startsWith(first)) return false;
  let position = first.length;
  for (const part of middle) {
    position = name.indexOf(part, position);
    if (position < 0) return false;
    position += part.length;
  }
  return name.length - last.length >= position && name.endsWith(last);
}

/** Case and separators do not tell two names apart. */
const plain = (name: string) => name.toLowerCase().replace(/[-_]/g, '');

/** The candidate that `word` is most likely a slip for, if any is close enough. The first wins a tie. */
export function nearest(word: string, candidates: Iterable<string>): string | undefined {
  const typed = plain(word);
  let best: string | undefined;
  // One slip in a short word, two from eight letters on, and one more for each five after that.
  let limit = Math.max(1, (typed.length + 2) / 5);
  for (const candidate of candidates) {
    const slips = slipsBetween(typed, plain(candidate));
    if (slips > limit) continue;
    best = candidate;
    limit = slips - 1;
  }
  return best;
}

/** Two letters that have changed places are one slip, where the edit distance counts two. */
function slipsBetween(one: string, other: string): number {
  const edits = distance(one, other);
  const letters = (name: string) => [...name].sort().join();
  return edits === 2 && letters(one) === letters(other) ? 1 : edits;
}

/** The tool's own name wins, and else the first pattern that fits. One with `__` may name the server too. */
export function toolTimeoutOf(timeouts: Readonly<Record<string, number>>, tool: string, server: string) {
  const fits = (pattern: string) =>
    matches(pattern, tool) || (pattern.includes('__') && matches(pattern, `${server}__${tool}`));
  const fitting = Object.keys(timeouts).filter(fits);
  const chosen = fitting.find((pattern) => !pattern.includes('*')) ?? fitting[0];
  return chosen === undefined ? undefined : timeouts[chosen];
}
