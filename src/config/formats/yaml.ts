import { isAlias, isMap, isNode, isScalar, isSeq, parseAllDocuments, type YAMLError, type YAMLMap } from 'yaml';
import type { JsonObject } from '../../support/objects.js';
import { isTable, Literal, put } from '../tree.js';
import { positionsIn, repeatedKey, SyntaxFault, type Format } from './format.js';
import { editYaml } from './yaml-edit.js';

/** A few lines of aliases can stand for billions of values. */
const MOST_ALIASED = 1_000_000;

export const yaml: Format = {
  parse(text, warn) {
    const documents = [...parseAllDocuments(text, { prettyErrors: false, uniqueKeys: false, logLevel: 'error' })];
    const [error] = documents.flatMap(({ errors }) => errors);
    if (error) throw new SyntaxFault(describe(error, text));
    if (documents.length === 0) return [{ text, tree: undefined }];
    const reader = new TreeReader(text, warn);
    const starts = documents.map(({ range }, index) => (index === 0 ? 0 : range[0]));
    return documents.map(({ contents }, index) => ({
      text: text.slice(starts[index], starts[index + 1]),
      tree: reader.read(contents),
    }));
  },
  edit: editYaml,
};

/** The library's own conversion loses how a number was typed, and limits aliases by their count and not their size. */
class TreeReader {
  private readonly anchors = new Map<string, { value: unknown; size: number }>();
  private readonly positionOf: (offset: number) => string;
  private size = 0;
  private aliased = 0;

  constructor(
    text: string,
    private readonly warn: (message: string) => void,
  ) {
    this.positionOf = positionsIn(text);
  }

  read(node: unknown): unknown {
    if (isAlias(node)) return this.follow(node.source, node.range?.[0]);
    const start = this.size++;
    let value: unknown = new Literal('', null);
    if (isMap(node)) value = this.table(node);
    else if (isSeq(node)) value = node.items.map((item) => this.read(item));
    else if (isScalar(node))
      value = typeof node.value === 'string' ? node.value : new Literal(node.source ?? '', node.value);
    if (isNode(node) && node.anchor) this.anchors.set(node.anchor, { value, size: this.size - start });
    return value;
  }

  private follow(name: string, offset = 0): unknown {
    const anchor = this.anchors.get(name);
    if (!anchor) {
      const advice = 'quote a value that starts with *';
      throw new SyntaxFault(`an alias at ${this.positionOf(offset)} is unknown or circular (${advice})`);
    }
    this.size += anchor.size;
    this.aliased += anchor.size;
    if (this.aliased > MOST_ALIASED) throw new SyntaxFault('its aliases stand for more than a million values');
    return anchor.value;
  }

  private table({ items }: YAMLMap): JsonObject {
    const table: JsonObject = {};
    const merged: unknown[] = [];
    for (const { key, value } of items) {
      const read = this.read(key);
      const name = read instanceof Literal ? read.text : typeof read === 'string' ? read : String(key);
      if (name === '<<' && isScalar(key) && key.type === 'PLAIN') merged.push(this.read(value));
      else {
        if (Object.hasOwn(table, name))
          this.warn(repeatedKey(name, this.positionOf((isNode(key) && key.range?.[0]) || 0)));
        put(table, name, this.read(value));
      }
    }
    for (const source of merged.flat()) {
      if (!isTable(source)) throw new SyntaxFault('a merge key (<<) names something else than a table');
      for (const [name, value] of Object.entries(source)) if (!Object.hasOwn(table, name)) put(table, name, value);
    }
    return table;
  }
}

function describe({ code, pos }: YAMLError, text: string): string {
  const words = `${code.replaceAll('_', ' ').toLowerCase()} at ${positionsIn(text)(pos[0])}`;
  const isLayout = /^(BAD_SCALAR_START|UNEXPECTED_TOKEN|MISSING_CHAR|BLOCK_AS_IMPLICIT_KEY)$/.test(code);
  return isLayout ? `${words} (check the indentation, and quote values that hold @ { } or :)` : words;
}
