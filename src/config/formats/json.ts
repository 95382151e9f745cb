import { parseTree, printParseErrorCode, type Node, type ParseError } from 'jsonc-parser';
import type { JsonObject } from '../../support/objects.js';
import { Literal, put } from '../tree.js';
import { positionsIn, repeatedKey, SyntaxFault, type Format } from './format.js';
import { editJson } from './json-edit.js';

export const json: Format = {
  parse(text, warn) {
    const errors: ParseError[] = [];
    const root = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
    if (errors[0]) throw new SyntaxFault(describe(errors[0], text));
    const positionOf = positionsIn(text);

    function convert(node: Node): unknown {
      if (node.type === 'string') return node.value;
      if (node.type === 'array') return node.children?.map(convert);
      if (node.type !== 'object') return new Literal(text.slice(node.offset, node.offset + node.length), node.value);
      const table: JsonObject = {};
      for (const property of node.children ?? []) {
        const [key, value] = property.children as [Node, Node];
        if (Object.hasOwn(table, key.value)) warn(repeatedKey(key.value, positionOf(key.offset)));
        put(table, key.value, convert(value));
      }
      return table;
    }
    return [{ text, tree: root && convert(root) }];
  },

  edit: editJson,
};

function describe({ error, offset }: ParseError, text: string): string {
  const code = printParseErrorCode(error);
  const words = code.replace(/\B[A-Z]/g, ' $&').toLowerCase();
  let hint = '';
  if (code === 'InvalidEscapeCharacter' || code === 'InvalidUnicode') hint = ' (write each backslash twice)';
  else if (/['‘’“”„]/.test(text.charAt(offset))) hint = ' (JSON needs straight double quotes)';
  return `${words} at ${positionsIn(text)(offset)}${hint}`;
}
