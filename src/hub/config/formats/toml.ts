import { parse, stringify, TomlError } from 'smol-toml';
import type { JsonObject } from '../../../support/objects.js';
import { isTable, Literal, mapLeaves, MARK, own, unmark } from '../tree.js';
import { SyntaxFault, type Format } from './format.js';

const STRING = /"""(?:\\[^]|[^\\])*?"{3,5}|'''[^]*?'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*'/;
const BARE = /[^\s"'#[\]{}=,]+(?: \d\d:[\w:.+-]+)?/;
const TOKEN = new RegExp(`${STRING.source}|#.*|${BARE.source}|\\S`, 'g');

export const toml: Format = {
  parse(text) {
    try {
      const tree = mapLeaves(parse(scan(text).marked), (leaf) =>
        typeof leaf === 'string' && leaf.startsWith(MARK) ? literalOf(leaf.slice(MARK.length)) : leaf,
      );
      return Object.keys(tree).length > 0 ? tree : undefined;
    } catch (error) {
      if (!(error instanceof TomlError)) throw error;
      const reason = error.message.replace(/^Invalid TOML document: |\n[^]*/g, '');
      throw new SyntaxFault(`${reason} at line ${error.line}`);
    }
  },

  /** The library keeps no comments, so only the tables of the servers that changed are written anew. */
  edit(text, edits, tree) {
    const { headers } = scan(text);
    const tables = [0, ...headers].map((start, index) => text.slice(start, headers[index]));
    const paths = tables.map((table, index) => (index === 0 ? [] : pathOf(table)));
    const changed = new Map(edits.map(({ path }) => [JSON.stringify(path.slice(0, 2)), path.slice(0, 2).map(String)]));
    for (const path of changed.values()) {
      const value = path.reduce<unknown>((node, key) => (isTable(node) ? own(node, key) : undefined), tree);
      const branch = path.reduceRight((node, key) => ({ [key]: node }), value) as JsonObject;
      let fresh = value === undefined ? '' : toml.write(branch, '');
      for (const [index, table] of tables.entries()) {
        if (!path.every((key, depth) => paths[index]?.[depth] === key)) continue;
        // The comments that end a table are about the next one.
        const lines = table.split(/(?<=\n)/);
        tables[index] = fresh + lines.slice(lines.findLastIndex((line) => !/^\s*(#|$)/.test(line)) + 1).join('');
        fresh = '';
      }
      if (fresh) tables.push(`${tables.join('').endsWith('\n') ? '' : '\n'}\n${fresh}`);
    }
    return tables.join('');
  },

  write(tree) {
    const marked = mapLeaves(tree, (leaf) => (leaf instanceof Literal ? leaf.toJSON() : leaf));
    return `${unmark(stringify(marked)).trimEnd()}\n`;
  },
};

/** Quotes and marks the bare values, whose text the library does not give, and finds where each table starts. */
function scan(text: string): { marked: string; headers: number[] } {
  const open: ('array' | 'other')[] = [];
  const headers: number[] = [];
  let previous = '';
  const marked = text.replace(TOKEN, (token: string, offset: number) => {
    if (token.startsWith('#')) return token;
    const isValue = previous === '=' || open.at(-1) === 'array';
    previous = token;
    if (token === '[' && !isValue && open.length === 0) headers.push(text.lastIndexOf('\n', offset) + 1);
    if (token === '[' || token === '{') open.push(token === '[' && isValue ? 'array' : 'other');
    else if (token === ']' || token === '}') open.pop();
    else if (isValue && /^[\w+-]/.test(token) && literalOf(token)) return `"${MARK}${token}"`;
    return token;
  });
  return { marked, headers };
}

function literalOf(text: string): Literal | undefined {
  // TOML forbids a leading zero, but what was meant is plain.
  if (/^\d+$/.test(text)) return new Literal(text, Number(text));
  try {
    const { value } = parse(`value = ${text}`, { integersAsBigInt: 'asNeeded' });
    return new Literal(text, typeof value === 'object' ? text : value);
  } catch {
    return undefined;
  }
}

function pathOf(table: string): string[] {
  const path: string[] = [];
  for (let node: unknown = parse(table.replace(/\n[^]*/, '')); isTable(node); node = Object.values(node)[0]) {
    path.push(...Object.keys(node));
  }
  return path;
}
