import { parse, TomlError } from 'smol-toml';
import { attempt } from '../../support/objects.js';
import { Literal, mapLeaves, MARK } from '../tree.js';
import { SyntaxFault, type Format } from './format.js';
import { editToml, TOKEN } from './toml-edit.js';

export const toml: Format = {
  parse(text) {
    try {
      const tree = mapLeaves(parse(marked(text)), (leaf) =>
        typeof leaf === 'string' && leaf.startsWith(MARK) ? literalOf(leaf.slice(MARK.length)) : leaf,
      );
      return [{ text, tree }];
    } catch (error) {
      if (!(error instanceof TomlError)) throw error;
      const reason = error.message.replace(/^Invalid TOML document: |\n[^]*/g, '');
      throw new SyntaxFault(`${reason} at line ${error.line}`);
    }
  },

  edit: editToml,
};

/** Quotes and marks the bare values, whose text the library does not give. */
function marked(text: string): string {
  const open: ('array' | 'other')[] = [];
  let previous = '';
  return text.replace(TOKEN, (token) => {
    if (token.startsWith('#')) return token;
    const isValue = previous === '=' || open.at(-1) === 'array';
    previous = token;
    if (token === '[' || token === '{') open.push(token === '[' && isValue ? 'array' : 'other');
    else if (token === ']' || token === '}') open.pop();
    else if (isValue && /^[\w+-]/.test(token) && literalOf(token)) return `"${MARK}${token}"`;
    return token;
  });
}

function literalOf(text: string): Literal | undefined {
  // TOML forbids a leading zero, but what was meant is plain.
  if (/^\d+$/.test(text)) return new Literal(text, Number(text));
  return attempt(() => {
    const { value } = parse(`value = ${text}`, { integersAsBigInt: 'asNeeded' });
    return new Literal(text, typeof value === 'object' ? text : value);
  });
}
