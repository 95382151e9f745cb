import { append } from '../tree.js';

/**
 * The patterns for what may follow `prefix`, in a name that a pattern matches. There, `*` is any text and `?`
 * one character.
 */
export function patternsAfter(prefix: string, written: string): string[] {
  const pattern = written.replace(/\*+/g, '*');
  const skippingStars = (places: number[]) => {
    const all = new Set(places);
    for (const place of all) if (pattern[place] === '*') all.add(place + 1);
    return [...all];
  };
  let places = [0];
  for (const character of prefix) {
    places = skippingStars(places).flatMap((place) => {
      if (pattern[place] === '*') return place;
      return pattern[place] === character || pattern[place] === '?' ? place + 1 : [];
    });
  }
  const rests = [...new Set(places.map((place) => pattern.slice(place)))].filter(Boolean);
  return rests.includes('*') ? ['*'] : rests;
}

/** Gives the rules that may concern a prefix that ends in `_`, in their order, without trying all of them for each server. */
export function indexed<Rule extends { pattern: string }>(rules: Rule[]): (prefix: string) => Rule[] {
  const places = new Map<string, number[]>();
  for (const [place, { pattern }] of rules.entries()) {
    const [literal = ''] = pattern.split(/[*?]/);
    for (const key of [...startsOf(literal), ...(literal === pattern ? [] : [`${literal}*`])]) {
      append(places, key, place);
    }
  }
  return (prefix) => {
    const keys = [prefix, ...[...prefix].map((_, length) => `${prefix.slice(0, length)}*`)];
    return keys
      .flatMap((key) => places.get(key) ?? [])
      .sort((one, other) => one - other)
      .map((place) => rules[place] as Rule);
  };
}

/** Each start of a name that could be a server's prefix. */
export function startsOf(name: string): string[] {
  return [...name.matchAll(/_/g)].map(({ index }) => name.slice(0, index + 1));
}
