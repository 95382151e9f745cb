import { McpError } from '../../protocol/errors.js';
import { noop, type JsonObject } from '../../support/objects.js';
import { SyntaxFault, type Format } from './formats/format.js';
import { json } from './formats/json.js';
import { toml } from './formats/toml.js';
import { yaml } from './formats/yaml.js';
import { unwrap, withPlainSpaces } from './tidy.js';
import { diff, isTable, same, valueOf } from './tree.js';
import type { ConfigFormat } from './types.js';

const FORMATS: Record<ConfigFormat, Format> = { json, yaml, toml };

/** A text of any format, and what it holds. */
export interface ConfigDocument {
  format: ConfigFormat;
  /** Without BOM, and with LF. */
  text: string;
  eol: string;
  tree: JsonObject;
}

export function formatOfFile(file = ''): ConfigFormat | undefined {
  if (/\.json[c5]?$/i.test(file)) return 'json';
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
  const body = unwrap(source);
  const format = wanted ?? formatOfText(body);
  const text = withPlainSpaces(body, format);
  let tree: unknown;
  try {
    tree = valueOf(FORMATS[format].parse(text, warn)) ?? {};
  } catch (error) {
    const reason = error instanceof SyntaxFault ? error.message : 'it is nested too deeply';
    throw new McpError('config', `${label} is not valid ${format.toUpperCase()}: ${reason}.`);
  }
  if (!isTable(tree)) throw new McpError('config', `${label} must hold an object with a key such as "mcpServers".`);
  return { format, text, eol: /\r\n?|\n/.exec(source)?.[0] ?? '\n', tree };
}

/** The text of `document` changed to hold `tree`. Where an edit in place would not read back right, comments give way. */
export function writeDocument(document: ConfigDocument, tree: JsonObject, label: string): string {
  const { text, eol } = document;
  const format = FORMATS[document.format];
  const edits = diff(document.tree, tree);
  const inPlace = () => (edits.length > 0 ? format.edit(text, edits, tree) : text);
  const afresh = () => format.write(tree, text);
  for (const attempt of text.trim() ? [inPlace, afresh] : [afresh]) {
    try {
      const written = attempt();
      if (same(format.parse(written, noop), tree)) return written.replaceAll('\n', eol);
    } catch {
      continue;
    }
  }
  throw new McpError(
    'config',
    `${label} was not saved: the config holds a value that ${document.format.toUpperCase()} cannot express.`,
  );
}
