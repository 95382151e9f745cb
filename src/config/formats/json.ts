import { parseTree, printParseErrorCode, type Node, type ParseError } from 'jsonc-parser';
import { isSameJson } from '../../support/objects.js';
import { isAlike, movesOf } from '../moves.js';
import { literalOf, put, unmark } from '../tree.js';
import { type Format, positionOf, SyntaxFault } from './format.js';

const LENIENT = { allowTrailingComma: true, allowEmptyContent: true };
const COMMENT_OR_COMMA = /(\/\/.*|\/\*[^]*?\*\/)|,/g;
const REST_OF_LINE = /^(?:[ \t]*(?:\/\/.*|\/\*[^]*?\*\/))*(?:[ \t]*\n)?/;

const endOf = ({ offset, length }: Node) => offset + length;

export const json: Format = {
  parse(text, onRepeat) {
    const errors: ParseError[] = [];
    const root = parseTree(text, errors, LENIENT);
    if (errors[0]) throw new SyntaxFault(describe(errors[0], text));

    function read(node: Node): unknown {
      const { type, children = [] } = node;
      if (type === 'number') return literalOf(text.slice(node.offset, endOf(node)));
      if (type === 'array') return children.map(read);
      if (type !== 'object') return node.value;
      const table = {};
      for (const property of children) {
        const [key, value] = property.children as [Node, Node];
        if (Object.hasOwn(table, key.value)) onRepeat(key.value, key.offset);
        put(table, key.value, read(value));
      }
      return table;
    }
    return [{ text, tree: root && read(root) }];
  },

  // The library's `modify` drops the comments around what it removes, and parses the whole text for each change.
  edit(text, tree, changed) {
    const unit = /^( +|\t)"/m.exec(text)?.[1] ?? '  ';
    const fresh = (value: unknown, indent: string) =>
      unmark(JSON.stringify(value, null, unit)).replaceAll('\n', `\n${indent}`);

    function rewrite(node: Node, before: unknown, after: unknown, outer: string): string {
      const source = text.slice(node.offset, endOf(node));
      const { children = [] } = node;
      if (isSameJson(before, after)) return source;
      if (!isAlike(before, after)) return fresh(after, outer);
      if (children.length === 0) return source.slice(0, -1).trimEnd() + fresh(after, outer).slice(1);

      const gaps = [node.offset + 1, ...children.map(endOf)].map((start, index) =>
        gapOf(text.slice(start, children[index]?.offset ?? endOf(node) - 1)),
      );
      const [first, last] = [gaps[0], gaps.at(-1)] as [Gap, Gap];
      const isOneLine = !source.includes('\n');
      const indent = first.tail.endsWith('\n') ? indentationOf(first.lead) : outer + unit;
      const keys = children.map((child, index) => (node.type === 'array' ? `${index}` : child.children?.[0]?.value));
      const moves = movesOf(before, after as object, keys);
      const final = moves.findLast(({ now }) => now !== undefined);

      const members = moves.map((move) => {
        const { key, place, was, now } = move;
        const comma = move === final && !last.hasComma ? '' : ',';
        const name = node.type === 'array' ? '' : `${JSON.stringify(key)}: `;
        const child = children[place];
        if (!child)
          return isOneLine
            ? ` ${name}${fresh(now, indent)}${comma}`
            : `${indent}${name}${fresh(now, indent)}${comma}\n`;
        const [{ lead }, { tail }] = gaps.slice(place, place + 2) as [Gap, Gap];
        // The lines of comment above a member that is gone stay, since they may be about another.
        if (now === undefined) return lead.slice(0, lead.length - indentationOf(lead).length);
        const value = (name && child.children?.[1]) || child;
        const head = key === keys[place] ? text.slice(child.offset, value.offset) : name;
        return lead + head + rewrite(value, was, now, indent) + comma + tail;
      });
      return [source[0], first.tail, ...members, last.lead, source.at(-1)].join('');
    }

    const root = parseTree(text, [], LENIENT);
    if (!root) return `${text.trimEnd()}\n${fresh(changed, '')}\n`.trimStart();
    return text.slice(0, root.offset) + rewrite(root, tree, changed, '') + text.slice(endOf(root));
  },
};

type Gap = ReturnType<typeof gapOf>;

/** Between two members, the rest of the line is the `tail` of the first, and what follows is the `lead` of the second. */
function gapOf(text: string) {
  const bare = text.replace(COMMENT_OR_COMMA, '$1');
  const lead = bare.replace(REST_OF_LINE, '');
  return { tail: bare.slice(0, bare.length - lead.length), lead, hasComma: bare !== text };
}

function indentationOf(lead: string): string {
  return lead.slice(lead.trimEnd().length).replace(/[^]*\n/, '');
}

function describe({ error, offset }: ParseError, text: string): string {
  const code = printParseErrorCode(error);
  const fault = `${code.replace(/\B[A-Z]/g, ' $&').toLowerCase()} at ${positionOf(text, offset)}`;
  if (/^Invalid(Escape|Unicode)/.test(code)) return `${fault} (write each backslash twice)`;
  return /['‘’“”„]/.test(text.charAt(offset)) ? `${fault} (JSON needs straight double quotes)` : fault;
}
