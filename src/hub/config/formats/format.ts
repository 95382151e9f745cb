import type { JsonObject } from '../../../support/objects.js';
import type { Edit } from '../tree.js';

/** Reads and writes trees of tables, lists, strings and `Literal`s. */
export interface Format {
  /** Throws `SyntaxFault`. A text without content is undefined. */
  parse(text: string, warn: (message: string) => void): unknown;
  /** Changes a text in place, so that comments stay. It may throw or get it wrong: the caller checks. */
  edit(text: string, edits: Edit[], tree: JsonObject): string;
  /** Writes `tree` afresh in place of what `parse` reads from `text`. */
  write(tree: JsonObject, text: string): string;
}

/** Its message never quotes the text, which may hold secrets. */
export class SyntaxFault extends Error {}

export function positionOf(text: string, offset: number): string {
  const lines = text.slice(0, offset).split('\n');
  return `line ${lines.length}, column ${(lines.at(-1) as string).length + 1}`;
}

export function repeatedKey(key: string, position: string): string {
  return `"${key}" appears a second time at ${position}; the last one is used.`;
}
