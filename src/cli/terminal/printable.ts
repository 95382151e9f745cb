/**
 * All control characters but tabs and line ends, since a carriage return on its own would overwrite its line. And those
 * that reorder the text around them, or end a line in some viewers.
 */
const UNPRINTABLE = /(?![\t\n]|\r\n)[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;

/** For data that a person reads. The escapes are JSON's, so that JSON keeps its value. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** For a name or a summary, which must not pass for a line of its own. */
export function oneLine(text: string): string {
  return printable(text.replace(/\s+/g, ' ').trim());
}

export function indent(text: string): string {
  return text.replace(/^(?=.)/gm, '  ');
}

export function sizeOf(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}
