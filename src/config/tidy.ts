import type { ConfigFormat } from './types.js';

/** What a web page or a word processor leaves in place of a space. */
const ODD_SPACE = /[\u00a0\u2007\u202f\u200b\u2060\ufeff]/;
const ZERO_WIDTH = /[\u200b\u2060\ufeff]/g;
const OUTSIDE_STRINGS = new RegExp(`("(?:\\\\.|[^"\\\\\\n])*"?|'[^'\\n]*')|${ODD_SPACE.source}`, 'g');
/** A YAML value needs no quotes, so only indentation and the space after `key:` or `-` are surely not part of one. */
const YAML_LAYOUT = /^(?:[^\S\n]|[\u200b\u2060-])*(?:[\w."'-]+[^\S\n]*:[^\S\n]*)?/gm;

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
export function withPlainSpaces(text: string, format: ConfigFormat): string {
  if (!hasOddSpace(text)) return text;
  const plain = (part: string) => part.replace(ZERO_WIDTH, '').replace(new RegExp(ODD_SPACE, 'g'), ' ');
  if (format === 'yaml') return text.replace(YAML_LAYOUT, plain);
  return text.replace(OUTSIDE_STRINGS, (match, string?: string) => string ?? plain(match));
}

export function hasOddSpace(text: string): boolean {
  return ODD_SPACE.test(text);
}

/** A path of Windows in which a backslash began an escape, as in `C:\new`. */
export function isBrokenPath(text: string): boolean {
  return /^[a-z]:(\\.*)?[\b\t\n\f\r]/i.test(text);
}
