import { parseTree, type Node } from 'jsonc-parser';
import type { JsonObject } from '../../support/objects.js';
import { formerPlaces, isTable, own, renamedKeys, same, unmark } from '../tree.js';

const COMMENT_OR_COMMA = /(\/\/.*|\/\*[^]*?\*\/)|,/g;
const REST_OF_LINE = /^(?:[ \t]*(?:\/\/.*|\/\*[^]*?\*\/))*/;

/** A property or an item, with the space and comments before it and the comment that ends its line. */
interface Member {
  lead: string;
  body: string;
  tail: string;
}

function indentOf(text: string): string {
  return /^( +|\t)"/m.exec(text)?.[1] ?? '  ';
}

/** All changes in one pass: the library's `modify` parses the whole text again for each. */
export function editJson(text: string, tree: JsonObject, changed: JsonObject): string {
  const unit = indentOf(text);
  const sourceOf = ({ offset, length }: Node) => text.slice(offset, offset + length);
  const fresh = (value: unknown, indent: string) =>
    unmark(JSON.stringify(value, null, unit)).replaceAll('\n', `\n${indent}`);

  function rewrite(node: Node, before: unknown, after: unknown, indent: string): string {
    if (same(before, after)) return sourceOf(node);
    if (isTable(before) && isTable(after)) return rewriteTable(node, before, after, indent);
    if (Array.isArray(before) && Array.isArray(after)) return rewriteList(node, before, after, indent);
    return fresh(after, indent);
  }

  function rewriteTable(node: Node, before: JsonObject, after: JsonObject, indent: string): string {
    const layout = layoutOf(text, node, indent, unit);
    const staying = keysInOrder(before, after);
    const renamed = renamedKeys(before, after);
    const members = layout.members.map((member, index) => {
      const [key, value] = node.children?.[index]?.children as [Node, Node];
      const name = renamed.get(key.value);
      if (name !== undefined) return { ...member, body: `${JSON.stringify(name)}: ${sourceOf(value)}` };
      if (!staying.has(key.value)) return { ...member, body: '' };
      const rewritten = rewrite(value, own(before, key.value), own(after, key.value), layout.indent);
      return { ...member, body: text.slice(key.offset, value.offset) + rewritten };
    });
    const written = new Set([...staying, ...renamed.values()]);
    for (const [key, value] of Object.entries(after)) {
      if (!written.has(key)) members.push(layout.add(`${JSON.stringify(key)}: ${fresh(value, layout.indent)}`));
    }
    return layout.join(members);
  }

  function rewriteList(node: Node, before: unknown[], after: unknown[], indent: string): string {
    const layout = layoutOf(text, node, indent, unit);
    const places = formerPlaces(before, after);
    const members = places.map((place, index) => {
      if (place === undefined) return layout.add(fresh(after[index], layout.indent));
      const body = rewrite(node.children?.[place] as Node, before[place], after[index], layout.indent);
      return { ...(layout.members[place] as Member), body };
    });
    const staying = new Set(places);
    return layout.join([...members, ...layout.members.filter((_, place) => !staying.has(place))]);
  }

  const root = parseTree(text, [], { allowTrailingComma: true });
  if (!root) return `${text.trimEnd()}\n${fresh(changed, '')}\n`.trimStart();
  return text.slice(0, root.offset) + rewrite(root, tree, changed, '') + text.slice(root.offset + root.length);
}

/** The keys that can stay where they are. Order counts, as in opencode's rules, but an object keeps none for a number. */
function keysInOrder(before: JsonObject, after: JsonObject): Set<string> {
  const places = new Map(Object.keys(before).map((key, place) => [key, place]));
  let last = -1;
  const isInOrder = (key: string) => {
    if (/^\d+$/.test(key)) return places.has(key);
    const place = places.get(key) ?? Infinity;
    last = place > last ? place : Infinity;
    return last !== Infinity;
  };
  return new Set(Object.keys(after).filter(isInOrder));
}

/** Takes an object or a list apart, so that it can be joined again with other members. */
function layoutOf(text: string, { offset, length, children = [] }: Node, outer: string, unit: string) {
  const close = offset + length - 1;
  const ends = [offset + 1, ...children.map((child) => child.offset + child.length)];
  const gaps = ends.map((end, index) => splitGap(text.slice(end, children[index]?.offset ?? close)));
  const [first, last] = [gaps[0], gaps.at(-1)] as [Gap, Gap];
  const members = children.map((_, index): Member => {
    return { lead: (gaps[index] as Gap).lead, body: '', tail: (gaps[index + 1] as Gap).tail };
  });
  const indent = /\n([ \t]*)$/.exec(members[0]?.lead ?? '')?.[1] ?? outer + unit;
  const isOneLine = members.length > 0 && !gaps.some(({ lead }) => lead.includes('\n'));
  const ending = members.length > 0 ? last.lead : `${last.lead.trimEnd()}\n${outer}`;
  return {
    members,
    indent,
    add: (body: string): Member => ({ lead: isOneLine ? ' ' : `\n${indent}`, body, tail: '' }),
    /** A member without a body is gone. The lines of comment above it stay, since they may be about another. */
    join(all: Member[]): string {
      const final = last.hasComma ? -1 : all.findLastIndex(({ body }) => body !== '');
      const pieces = all.map(({ lead, body, tail }, index): Piece =>
        body ? [`${lead}${body}${index === final ? '' : ','}`, tail] : ['', lead.trimEnd()],
      );
      return joined([[text.charAt(offset), first.tail], ...pieces, [ending + text.charAt(close), '']]);
    },
  };
}

type Piece = [code: string, comments: string];

/** What follows a line comment must start a line. */
function joined(pieces: Piece[]): string {
  const present = pieces.filter((piece) => piece.join('') !== '');
  const texts = present.map((piece, index) => {
    const isCommentedOut = /\/\/.*$/.test(present[index - 1]?.[1] ?? '') && !/^[ \t]*\n/.test(piece.join(''));
    return (isCommentedOut ? '\n' : '') + piece.join('');
  });
  return texts.join('');
}

interface Gap extends Pick<Member, 'lead' | 'tail'> {
  hasComma: boolean;
}

function splitGap(gap: string): Gap {
  const bare = gap.replace(COMMENT_OR_COMMA, '$1');
  const tail = REST_OF_LINE.exec(bare)?.[0] ?? '';
  return { tail, lead: bare.slice(tail.length), hasComma: bare !== gap };
}
