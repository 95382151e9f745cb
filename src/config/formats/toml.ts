import { parse, stringify, TomlError } from 'smol-toml';
import { isObject, isSameJson, type JsonObject, valueAt } from '../../support/objects.js';
import { diff, literalOf, own, unmark } from '../tree.js';
import { type Format, SyntaxFault } from './format.js';

const STRING_OR_COMMENT = /"""(?:\\[^]|[^\\])*?"{3,5}|'''[^]*?'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|#.*/.source;
const TOKEN = new RegExp(`${STRING_OR_COMMENT}|[[\\]{}=\\n]`, 'g');
/** Captures a number or a date that is a value, and so stands in no string, comment, header or key. */
const NUMBER = new RegExp(
  `${STRING_OR_COMMENT}|^[ \\t]*\\[+ *[\\w.-]+|(?<=[=,[\\s])([+-]?\\d[\\w:.+-]*(?: \\d\\d:[\\w:.+-]+)?)(?=[ \\t]*(?:[,\\]}#]|$))`,
  'gm',
);

export const toml: Format = {
  parse: (text) => [{ text, tree: treeOf(text) }],

  // The library keeps no comments, so only the statements whose values have changed are written anew.
  edit(text, before, after) {
    const statements = statementsOf(text.replace(/[^\n]$/, '$&\n'));
    return withAdditions(statements.map((statement) => updated(statement, before, after)).join(''), after);
  },
};

function treeOf(text: string): JsonObject {
  // The library does not give the text of a number.
  const marked = text.replace(NUMBER, (match, number?: string) => (number ? JSON.stringify(literalOf(number)) : match));
  try {
    return parse(marked);
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    throw new SyntaxFault(`${error.message.replace(/^Invalid TOML document: |\n[^]*/g, '')} at line ${error.line}`);
  }
}

/** A header, a key with its value, or a line with neither. */
interface Statement {
  text: string;
  /** The path of the table that it opens or stands in. */
  table: string[];
  /** With its key, if it has one. A line of neither kind has none. */
  path?: string[];
  /** Up to and with the `=`. */
  key?: string;
  /** Those within it and the one that ends it, each as a line. */
  comments: string[];
}

function statementsOf(whole: string): Statement[] {
  const statements: Statement[] = [];
  let [start, depth] = [0, 0];
  let next: Statement = { text: '', table: [], comments: [] };
  for (const { 0: token, index } of whole.matchAll(TOKEN)) {
    if (token.startsWith('#')) next.comments.push(`${token}\n`);
    else if ('[{'.includes(token)) depth++;
    else if (']}'.includes(token)) depth--;
    else if (token === '=') next.key ??= whole.slice(start, index + 1);
    if (token !== '\n' || depth > 0) continue;
    next.text = whole.slice(start, index + 1);
    if (/^\s*\[/.test(next.text)) next.table = pathOf(next.text);
    if (/^\s*[^\s#]/.test(next.text)) next.path = [...next.table, ...pathOf(next.key ? `${next.key} 0` : '')];
    statements.push(next);
    [start, next] = [index + 1, { text: '', table: next.table, comments: [] }];
  }
  return statements;
}

function pathOf(statement: string): string[] {
  const path: string[] = [];
  for (let node: unknown = parse(statement); isObject(node); node = Object.values(node)[0])
    path.push(...Object.keys(node));
  return path;
}

/** Of a statement that is gone, the comments stay. */
function updated({ text, path = [], key, comments }: Statement, before: JsonObject, after: JsonObject): string {
  const value = key && valueAt(after, path);
  if (value === undefined) return stays(before, after, path) ? text : comments.join('');
  if (isSameJson(valueAt(before, path), value)) return text;
  const ending = text.endsWith(comments.at(-1) ?? '#') ? ` ${comments.pop()}` : '\n';
  return `${comments.join('')}${key} ${inline(value)}${ending}`;
}

/** Whether the path leads to a table that is still one, or into a list of tables that is as it was. */
function stays(before: unknown, after: unknown, [step, ...rest]: string[]): boolean {
  if (!isObject(before) || !isObject(after)) return isSameJson(before, after);
  return step === undefined || stays(own(before, step), own(after, step), rest);
}

/** A new key follows the last statement of the nearest table above it. A new server gets a table at the end. */
function withAdditions(text: string, after: JsonObject): string {
  const statements = statementsOf(text);
  const lastOfTable = new Map(statements.filter(({ path }) => path).map((each) => [JSON.stringify(each.table), each]));
  const tables: string[] = [];
  for (const { path, value } of diff(treeOf(text), after)) {
    const last = path.map((_, depth) => lastOfTable.get(JSON.stringify(path.slice(0, depth)))).findLast(Boolean);
    if (!last || (path.length <= 2 && isObject(value))) tables.push(withHeaders(path, value));
    else last.text += `${path.slice(last.table.length).map(keyOf).join('.')} = ${inline(value)}\n`;
  }
  return [statements.map((each) => each.text).join(''), ...tables].filter(Boolean).join('\n');
}

function withHeaders(path: string[], value: unknown): string {
  return `${unmark(stringify(path.reduceRight((node, key) => ({ [key]: node }), value))).trimEnd()}\n`;
}

function inline(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(inline).join(', ')}]`;
  if (!isObject(value)) return withHeaders(['v'], value).slice('v = '.length, -1);
  const members = Object.entries(value).map(([key, inner]) => `${keyOf(key)} = ${inline(inner)}`);
  return `{ ${members.join(', ')} }`;
}

function keyOf(key: string): string {
  return /^[\w-]+$/.test(key) ? key : inline(key);
}
