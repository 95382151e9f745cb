import type { JsonObject } from '../../support/objects.js';

/** Reads and writes trees. */
export interface Format {
  /**
   * The documents that make up the whole text: at least one, and more only in YAML. It tells `onRepeat` of a key that
   * stands twice, and throws a `SyntaxFault`.
   */
  parse(text: string, onRepeat: (key: string, offset: number) => void): { text: string; tree: unknown }[];
  /** Changes the text of a document in place, so that comments stay. It may throw or get it wrong: the caller checks. */
  edit(text: string, before: JsonObject, after: JsonObject): string;
}

/** Its message never quotes the text, which may hold secrets. */
export class SyntaxFault extends Error {}

export function positionOf(text: string, offset: number): string {
  const lines = text.slice(0, offset).split('\n');
  return `line ${lines.length}, column ${offset - text.lastIndexOf('\n', offset - 1)}`;
}
