import {
  Document,
  isAlias,
  isCollection,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  parseAllDocuments,
  parseDocument,
  visit,
  type Node,
  type Pair,
  type YAMLMap,
  type YAMLSeq,
} from 'yaml';
import { isObject, isSameJson, type JsonObject } from '../../support/objects.js';
import { isAlike, movesOf } from '../moves.js';
import { literalOf, mapLeaves, MARK, put, textOf, unmark } from '../tree.js';
import { type Format, positionOf, SyntaxFault } from './format.js';

/** A few lines of aliases can stand for billions of values. */
const MOST_ALIASED = 1_000_000;
const LENIENT = { prettyErrors: false, uniqueKeys: false, logLevel: 'error' } as const;
/** Under the failsafe schema every scalar is text, so `007` is written back as it was read. */
const VERBATIM = { ...LENIENT, schema: 'failsafe', aliasDuplicateObjects: false };

export const yaml: Format = {
  // The library's own conversion loses how a number was typed, and limits aliases by their count and not their size.
  parse(text, onRepeat) {
    const documents = [...parseAllDocuments(text, LENIENT)];
    const [error] = documents.flatMap(({ errors }) => errors);
    if (error) {
      const fault = `${error.code.replaceAll('_', ' ').toLowerCase()} at ${positionOf(text, error.pos[0])}`;
      throw new SyntaxFault(`${fault} (check the indentation, and quote values that hold @ { } or :)`);
    }
    const anchors = new Map<string, unknown>();
    let aliased = 0;

    /** `asText` is the way to write null that is meant as text in this place. */
    function read(node: unknown, asText = ''): unknown {
      if (!isNode(node)) return '';
      if (isAlias(node)) return follow(node.source, offsetOf(node));
      let value;
      if (isMap(node)) value = readTable(node);
      // Among arguments, a lone ~ is the home folder.
      else if (isSeq(node)) value = node.items.map((item) => read(item, '~'));
      else if (node.value === null) value = node.source === asText ? asText : null;
      else value = typeof node.value === 'string' ? node.value : literalOf(node.source ?? '');
      if (node.anchor) anchors.set(node.anchor, value);
      return value;
    }

    function follow(anchor: string, offset: number): unknown {
      if (!anchors.has(anchor)) {
        throw new SyntaxFault(
          `an alias at ${positionOf(text, offset)} is unknown or circular (quote a value that starts with *)`,
        );
      }
      return JSON.parse(JSON.stringify(anchors.get(anchor), counted));
    }

    function counted(_key: string, value: unknown): unknown {
      if (++aliased > MOST_ALIASED) throw new SyntaxFault('its aliases stand for more than a million values');
      return value;
    }

    function readTable({ items }: YAMLMap): JsonObject {
      const table = {};
      const merged: unknown[] = [];
      for (const pair of items) {
        const [key, value] = [isAlias(pair.key) ? textOf(read(pair.key)) : keyOf(pair), read(pair.value)];
        if (Object.hasOwn(table, key)) onRepeat(key, offsetOf(pair.key));
        if (isMerge(pair)) merged.push(value);
        else put(table, key, value);
      }
      for (const source of merged.flat()) {
        if (!isObject(source)) throw new SyntaxFault('a merge key (<<) names something else than a table');
        for (const [key, value] of Object.entries(source)) if (!Object.hasOwn(table, key)) put(table, key, value);
      }
      return table;
    }

    const starts = [0, ...documents.slice(1).map(({ range }) => range[0])];
    return starts.map((start, index) => ({
      text: text.slice(start, starts[index + 1]),
      tree: read(documents[index]?.contents),
    }));
  },

  edit(text, tree, changed) {
    const document: Document = parseDocument(text, VERBATIM);
    /** The anchors so far whose values are as they were. An alias of any other is written out. */
    const intact = new Set<string | undefined>();
    const holds = (node: unknown): boolean =>
      isSeq(node) ? node.items.every(holds) : !isAlias(node) || intact.has(node.source);

    function rewrite(node: unknown, before: unknown, after: unknown): unknown {
      const isSame = isSameJson(before, after);
      if (!isNode(node)) return isSame ? node : nodeFor(after);
      let result = node;
      if (isCollection(node) && isAlike(before, after)) rewriteMembers(node, before, after as JsonObject);
      else if (!isSame || !holds(node)) {
        const { comment, commentBefore, spaceBefore } = node;
        result = Object.assign(nodeFor(after), { comment, commentBefore, spaceBefore });
      }
      intact[isSame ? 'add' : 'delete'](node.anchor);
      return result;
    }

    function rewriteMembers(node: YAMLMap | YAMLSeq, before: JsonObject, after: JsonObject): void {
      const members: unknown[] = node.items;
      // What a merge key brings in cannot be taken out, so then the merge gives way to its values.
      const keepsMerge =
        members.filter(isMerge).every(({ value }) => holds(value)) && Object.keys(before).every((key) => key in after);
      const moves = movesOf(before, after, isMap(node) ? node.items.map(keyOf) : undefined);
      if (members.length === 0 && moves.length > 0) node.flow = false;

      node.items = moves.flatMap(({ key, place, was, now }) => {
        const member = members[place];
        if (isMerge(member) && keepsMerge) return member;
        if (now === undefined) {
          // The lines of comment above what is removed may be about something else.
          const { commentBefore } = (isPair(member) ? member.key : member) as Node;
          node.comment = [node.comment, commentBefore].filter(Boolean).join('\n');
          return [];
        }
        if (isSeq(node)) return rewrite(member, was, now);
        if (!isPair(member))
          return keepsMerge && isSameJson(was, now) ? [] : (nodeFor({ [key]: now }) as YAMLMap).items;
        return Object.assign(member, {
          key: Object.assign(member.key as Node, { value: key }),
          value: rewrite(member.value, was, now),
        });
      });
    }

    document.contents = rewrite(document.contents, tree, changed) as Node;
    const indent = /^( +)[^\s#-]/m.exec(text)?.[1]?.length ?? 2;
    return unmark(document.toString({ lineWidth: 0, flowCollectionPadding: false, indent }));
  },
};

function offsetOf(node: unknown): number {
  return (node as Node).range?.[0] ?? 0;
}

function keyOf({ key }: Pair): string {
  return String(isScalar(key) ? key.source : key);
}

function isMerge(member: unknown): member is Pair {
  return isPair(member) && isScalar(member.key) && member.key.type === 'PLAIN' && member.key.source === '<<';
}

function nodeFor(value: unknown): Node {
  const texts = mapLeaves(value, (leaf) => (typeof leaf === 'string' ? leaf : MARK + leaf));
  const node = new Document(texts, VERBATIM).contents as Node;
  visit(node, {
    // Other readers would take an unquoted `no` or `8080` for something else than text.
    Scalar(role, scalar) {
      if (role !== 'key' || !/^[a-z_][\w.-]*$/i.test(String(scalar.value))) scalar.type = 'QUOTE_DOUBLE';
    },
  });
  return node;
}
