import { configError } from '../../protocol/errors.js';
import { attempt, fieldsOf, isObject, isSameJson, type JsonObject, noop } from '../../support/objects.js';
import { mapLeaves } from '../tree.js';
import type { ConfigFormat } from '../types.js';
import { type Format, positionOf, SyntaxFault } from './format.js';
import { json } from './json.js';
import { toml } from './toml.js';
import { yaml } from './yaml.js';

const FORMATS: Record<ConfigFormat, Format> = { json, yaml, toml };

/** What a web page or a word processor leaves in place of a space. */
export const ODD_SPACE = /[\u00a0\u2007\u202f\u200b\u2060\ufeff]/;
/** A YAML value needs no quotes, so only indentation and the space after `key:` or `-` are surely not part of one. */
const YAML_LAYOUT = /^(?:[^\S\n]|[\u200b\u2060-])*(?:[\w."'-]+[^\S\n]*:[^\S\n]*)?/gm;
const STRING_OR_LAYOUT = /("(?:\\.|[^"\\\n])*"?|'[^'\n]*')|[^"']+/g;

/** A text of any format, and what it holds. */
export class ConfigDocument {
  readonly format: ConfigFormat;
  /** One for each of YAML's documents. */
  readonly trees: JsonObject[];
  private readonly texts: string[];
  private readonly eol: string;

  constructor(
    source: string,
    private readonly label: string,
    format: ConfigFormat | undefined,
    warn: (message: string) => void,
  ) {
    if (!format && /\.properties$/i.test(label)) {
      throw configError(`${label} is in the format of Java properties, which is not read.`);
    }
    const text = unwrap(source);
    this.format = format ?? formatOf(label, text);
    this.eol = /\r\n?|\n/.exec(source)?.[0] ?? '\n';
    let parts;
    try {
      parts = FORMATS[this.format].parse(withPlainSpaces(text, this.format), (key, offset) =>
        warn(`"${key}" appears a second time at ${positionOf(text, offset)}; the last one is used.`),
      );
    } catch (error) {
      const reason = error instanceof SyntaxFault ? error.message : 'it is nested too deeply';
      throw configError(`${label} is not valid ${this.format.toUpperCase()}: ${reason}.`);
    }
    if (!parts.some(({ tree }) => isObject(tree || {}))) {
      throw configError(`${label} must hold an object with a key such as "mcpServers".`);
    }
    this.texts = parts.map(({ text }) => text);
    this.trees = parts.map(({ tree }) => fieldsOf(tree));
  }

  /** The text, once `change` has changed `trees` in place. */
  textAfter(change: () => void): string {
    const { parse, edit } = FORMATS[this.format];
    const before = mapLeaves(this.trees);
    change();
    const texts = this.texts.map((text, index) => {
      const [was = {}, now = {}] = [before[index], this.trees[index]];
      if (isSameJson(was, now)) return text;
      const edited = attempt(() => edit(text, was, now)) ?? '';
      if (attempt(() => isSameJson(parse(edited, noop)[0]?.tree, now))) return edited;
      throw configError(`${this.label} was not saved: the change cannot be made with the rest of it left as it is.`);
    });
    return texts.join('').replaceAll('\n', this.eol);
  }
}

/** By the extension, or else by the first line that is no comment. */
function formatOf(file: string, text: string): ConfigFormat {
  if (/\.(json[c5]?|code-workspace)$/i.test(file)) return 'json';
  if (/\.ya?ml$/i.test(file)) return 'yaml';
  if (/\.toml$/i.test(file)) return 'toml';
  const first = /^[ \t]*([^\s#].*)/m.exec(text)?.[1] ?? (text.trim() ? '#' : '{');
  if (/^(\{|\/[/*]|\[\s*($|[{\]]))/.test(first)) return 'json';
  return /^(\[|[\w."' -]+=)/.test(first) ? 'toml' : 'yaml';
}

/** The text with LF, and without what came along with it: a BOM, a Markdown fence, a final ^Z or NULs. */
export function unwrap(source: string): string {
  const text = source
    .replace(/^(\ufeff|ï»¿)+/, '')
    .replace(/(?<!\r)\r+\n|\r/g, '\n')
    .replace(/(?<![^\P{Cc}\s])[^\P{Cc}\s]+\s*$/u, '');
  // The line of the fence stays, so that line numbers hold.
  return /^\s*```/.test(text) ? text.replace(/```.*/, '').replace(/```\s*$/, '') : text;
}

/** Makes ordinary spaces of the odd ones that stand between values. */
function withPlainSpaces(text: string, format: ConfigFormat): string {
  if (!ODD_SPACE.test(text)) return text;
  const plain = (part: string) => part.replace(/[\u200b\u2060\ufeff]/g, '').replace(/[\u00a0\u2007\u202f]/g, ' ');
  if (format === 'yaml') return text.replace(YAML_LAYOUT, plain);
  return text.replace(STRING_OR_LAYOUT, (part, string?: string) => string ?? plain(part));
}
