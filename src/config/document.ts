import { configError } from '../protocol/errors.js';
import { attempt, noop, type JsonObject } from '../support/objects.js';
import { SyntaxFault, type Format, type Part } from './formats/format.js';
import { json } from './formats/json.js';
import { toml } from './formats/toml.js';
import { yaml } from './formats/yaml.js';
import { unwrap, withPlainSpaces } from './tidy.js';
import { isTable, same, tableOf, valueOf } from './tree.js';
import type { ConfigFormat } from './types.js';

const FORMATS: Record<ConfigFormat, Format> = { json, yaml, toml };

/** A text of any format, and what it holds. */
export interface ConfigDocument {
  format: ConfigFormat;
  eol: string;
  /** Without BOM, and with LF. */
  parts: { text: string; tree: JsonObject }[];
}

export function formatOfFile(file = ''): ConfigFormat | undefined {
  if (/\.(json[c5]?|code-workspace)$/i.test(file)) return 'json';
  if (/\.ya?ml$/i.test(file)) return 'yaml';
  return /\.toml$/i.test(file) ? 'toml' : undefined;
}

function formatOfText(text: string): ConfigFormat {
  const first = /^[ \t]*([^\s#].*)/m.exec(text)?.[1] ?? (text.trim() ? '#' : '{');
  if (/^(\{|\/[/*]|\[\s*($|[{\]]))/.test(first)) return 'json';
  return /^(\[|[\w."' -]+=)/.test(first) ? 'toml' : 'yaml';
}

export function readDocument(
  source: string,
  label: string,
  wanted: ConfigFormat | undefined,
  warn: (message: string) => void = noop,
): ConfigDocument {
  if (!wanted && /\.properties$/i.test(label)) {
    throw configError(`${label} is in the format of Java properties, which is not read.`);
  }
  const body = unwrap(source);
  const format = wanted ?? formatOfText(body);
  let parts: Part[];
  try {
    parts = FORMATS[format].parse(withPlainSpaces(body, format), warn);
  } catch (error) {
    const reason = error instanceof SyntaxFault ? error.message : 'it is nested too deeply';

    throw configError(`${label} is not valid ${format.toUpperCase()}: ${reason}.`);
  }
  if (!parts.some(({ tree }) => isTable(valueOf(tree) ?? {}))) {
    throw configError(`${label} must hold an object with a key such as "mcpServers".`);
  }
  return {
    format,
    eol: /\r\n?|\n/.exec(source)?.[0] ?? '\n',
    parts: parts.map(({ text, tree }) => ({ text, tree: tableOf(tree) })),
  };
}

/** The text of `document`, changed to hold `trees`: one for each part. */
export function writeDocument({ format, eol, parts }: ConfigDocument, trees: JsonObject[], label: string): string {
  const texts = parts.map(({ text, tree }, index) => rewrite(FORMATS[format], text, tree, trees[index] ?? tree));
  if (!texts.includes(undefined)) return texts.join('').replaceAll('\n', eol);
  const reason = `the change cannot be made in this ${format.toUpperCase()} with the rest of it left as it is`;
  throw configError(`${label} was not saved: ${reason}.`);
}

/** Undefined where the text would not read back right. */
function rewrite(format: Format, text: string, before: JsonObject, after: JsonObject): string | undefined {
  if (same(before, after)) return text;
  return attempt(() => {
    const written = format.edit(text, before, after);
    return same(format.parse(written, noop)[0]?.tree, after) ? written : undefined;
  });
}
