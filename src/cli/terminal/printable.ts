/** All control characters but tabs and line ends. A carriage return on its own would overwrite its line. */
const CONTROLS = /(?![\t\n]|\r\n)\p{Cc}/gu;
/** These reorder the text around them, or end a line in some viewers. */
const LAYOUT = /[\u2028-\u202e\u2066-\u2069]/g;
// eslint-disable-next-line no-control-regex
const COLOURS = /\x1b\[[\d;]*m/g;

/** As JSON writes it, so that JSON keeps its value. */
function escaped(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** For data that a person reads. */
export function printable(text: string): string {
  return text.replace(CONTROLS, escaped).replace(LAYOUT, escaped);
}

/** For logs, whose colours are not worth showing as escapes. */
export function withoutColours(text: string): string {
  return text.replace(COLOURS, '');
}

/** For a name or a summary, which must not pass for a line of its own. */
export function oneLine(text: string): string {
  return printable(text.replace(/\s+/g, ' ').trim());
}

export function indent(text: string, by = '  '): string {
  return text.replace(/^(?=.)/gm, by);
}
