import { parse, stringify } from 'smol-toml';
import type { JsonObject } from '../../support/objects.js';
import { append, diff, isTable, Literal, mapLeaves, same, unmark, valueAt } from '../tree.js';

const STRING = /"""(?:\\[^]|[^\\])*?"{3,5}|'''[^]*?'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*'/;
const BARE = /[^\s"'#[\]{}=,]+(?: \d\d:[\w:.+-]+)?/;
export const TOKEN = new RegExp(`${STRING.source}|#.*|${BARE.source}|\\S|\\n`, 'g');

/** A header, a key with its value, or a line with neither. */
interface Statement {
  text: string;
  /** That of the table which it opens or stands in. */
  table: string[];
  /** With its key, if it has one. */
  path?: string[];
  /** Up to and with the `=`. */
  key?: string;
  /** Those within it, and the one that ends its last line. */
  comments: string[];
}

const idOf = (path: string[]) => JSON.stringify(path);
/** The ids of a path and of the tables above it, the deepest first. */
const idsUpFrom = (path: string[]) => path.map((_, above) => idOf(path.slice(0, path.length - above)));

/** The library keeps no comments, so only the statements whose values have changed are written anew. */
export function editToml(text: string, before: JsonObject, after: JsonObject): string {
  const statements = statementsOf(text.replace(/[^\n]$/, '$&\n'));
  const edits = diff(before, after);
  const replaced = new Set(edits.map(({ path }) => idOf(path)));
  const touched = new Set(edits.flatMap(({ path }) => idsUpFrom(path)));
  const keys = new Set(statements.flatMap(({ path, key }) => (path && key ? idOf(path) : [])));
  const isGone = ({ path = [], key }: Statement) =>
    idsUpFrom(key && valueAt(after, path) !== undefined ? path.slice(0, -1) : path).some((id) => replaced.has(id));
  /** By table, the statement that new keys follow. */
  const lastOf = new Map(
    statements.filter((each) => each.path && !isGone(each)).map((each) => [idOf(each.table), each]),
  );

  const newKeys = new Map<string, string[]>();
  const newTables: string[] = [];
  for (const { path, value } of edits) {
    if (value === undefined || idsUpFrom(path).some((id) => keys.has(id))) continue;
    const table = [...idsUpFrom(path), idOf([])].find((id) => lastOf.has(id));
    const isServerOrRoot = path.length <= 2 && (isTable(value) || path.length === 1);
    if (table && !isServerOrRoot) {
      const key = path.slice(lastOf.get(table)?.table.length).map(keyOf).join('.');
      append(newKeys, table, `${key} = ${inline(value)}\n`);
    } else newTables.push(asTables(path, value));
  }
  // A table that was there only through those inside it needs a header once they are gone.
  for (const [key, value] of Object.entries(after)) {
    const id = idOf([key]);
    if (same(value, {}) && key in before && !keys.has(id) && !lastOf.has(id)) newTables.push(asTables([key], value));
  }

  const edited = statements.map((statement) => {
    const { text, table, path = [], key, comments } = statement;
    const added = lastOf.get(idOf(table)) === statement ? (newKeys.get(idOf(table)) ?? []) : [];
    const lines = comments.map((comment) => `${comment}\n`);
    if (isGone(statement)) return lines.join('');
    if (!key || !touched.has(idOf(path))) return text + added.join('');
    const ending = comments.length > 0 && text.endsWith(lines.at(-1) ?? '') ? ` ${lines.pop()}` : '\n';
    return [...lines, `${key} ${inline(valueAt(after, path))}${ending}`, ...added].join('');
  });
  return [edited.join(''), ...newTables].filter(Boolean).join('\n');
}

function statementsOf(text: string): Statement[] {
  const statements: Statement[] = [];
  let [start, depth] = [0, 0];
  let table: string[] = [];
  let key: string | undefined;
  let comments: string[] = [];
  for (const { 0: token, index } of text.matchAll(TOKEN)) {
    if (token.startsWith('#')) comments.push(token);
    else if (token === '[' || token === '{') depth++;
    else if (token === ']' || token === '}') depth--;
    else if (token === '=') key ??= text.slice(start, index + 1);
    if (token !== '\n' || depth > 0) continue;
    const own = text.slice(start, index + 1);
    const isHeader = !key && own.trimStart().startsWith('[');
    if (isHeader) table = pathOf(own);
    statements.push({
      text: own,
      table,
      key,
      comments,
      path: key ? [...table, ...pathOf(`${key} 0`)] : isHeader ? table : undefined,
    });
    [start, key, comments] = [index + 1, undefined, []];
  }
  return statements;
}

function pathOf(statement: string): string[] {
  const path: string[] = [];
  for (let node: unknown = parse(statement); isTable(node); node = Object.values(node)[0]) {
    path.push(...Object.keys(node));
  }
  return path;
}

function asTables(path: string[], value: unknown): string {
  const tree = path.reduceRight((node, key) => ({ [key]: node }), value);
  return `${unmark(stringify(mapLeaves(tree, (leaf) => (leaf instanceof Literal ? leaf.toJSON() : leaf)))).trimEnd()}\n`;
}

function inline(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(inline).join(', ')}]`;
  if (!isTable(value)) return asTables(['v'], value).slice('v = '.length, -1);
  return `{ ${Object.entries(value)
    .map(([key, inner]) => `${keyOf(key)} = ${inline(inner)}`)
    .join(', ')} }`;
}

function keyOf(key: string): string {
  return /^[\w-]+$/.test(key) ? key : inline(key);
}
