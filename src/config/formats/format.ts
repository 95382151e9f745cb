import type { JsonObject } from '../../support/objects.js';

/** One document of a text. Only YAML has more than one. */
export interface Part {
  text: string;
  /** Undefined where the text has no content. */
  tree: unknown;
}

/** Reads and writes trees of tables, lists, strings and `Literal`s. */
export interface Format {
  /** At least one part, and together they are the whole text. Throws `SyntaxFault`. */
  parse(text: string, warn: (message: string) => void): Part[];
  /** Changes the text of a part in place, so that comments stay. It may throw or get it wrong: the caller checks. */
  edit(text: string, before: JsonObject, after: JsonObject): string;
}

/** Its message never quotes the text, which may hold secrets. */
export class SyntaxFault extends Error {}

/** Names offsets in rising order, in one pass over the text. */
export function positionsIn(text: string): (offset: number) => string {
  let [line, start, passed] = [1, 0, 0];
  return (offset) => {
    for (; passed < offset; passed++) if (text[passed] === '\n') [line, start] = [line + 1, passed + 1];
    return `line ${line}, column ${offset - start + 1}`;
  };
}

export function repeatedKey(key: string, position: string): string {
  return `"${key}" appears a second time at ${position}; the last one is used.`;
}
