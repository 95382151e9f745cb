import {
  Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  parseDocument,
  visit,
  type Node,
  type Pair,
  type YAMLMap,
} from 'yaml';
import type { JsonObject } from '../../support/objects.js';
import { formerPlaces, isTable, Literal, mapLeaves, own, renamedKeys, same, unmark } from '../tree.js';

/** Under the failsafe schema every scalar is text, so `007` is written back as it was read. */
const VERBATIM = { schema: 'failsafe', uniqueKeys: false, logLevel: 'error' } as const;

export function editYaml(text: string, tree: JsonObject, changed: JsonObject): string {
  const document: Document = parseDocument(text, VERBATIM);
  /** The anchors so far whose values are as they were. An alias of any other is written out. */
  const intact = new Set<string>();
  const holds = (node: unknown) => !isAlias(node) || intact.has(node.source);

  function rewrite(node: unknown, before: unknown, after: unknown): unknown {
    const isSame = same(before, after);
    let result = node;
    if (isMap(node) && isTable(before) && isTable(after)) rewriteMap(node, before, after);
    else if (isSeq(node) && Array.isArray(before) && Array.isArray(after)) {
      const places = formerPlaces(before, after);
      const staying = new Set(places);
      keepCommentsAbove(
        node,
        node.items.filter((_, place) => !staying.has(place)),
      );
      node.items = places.map((place, index) =>
        place === undefined ? nodeFor(after[index]) : rewrite(node.items[place], before[place], after[index]),
      );
    } else if (!isSame || !holds(node)) result = withCommentsOf(node, nodeFor(after));
    if (isNode(node) && !isAlias(node) && node.anchor) intact[isSame ? 'add' : 'delete'](node.anchor);
    return result;
  }

  function rewriteMap(map: YAMLMap, former: JsonObject, after: JsonObject): void {
    const renamed = renamedKeys(former, after);
    const before = Object.fromEntries(Object.entries(former).map(([key, value]) => [renamed.get(key) ?? key, value]));
    for (const { key } of map.items) if (isScalar(key)) key.value = renamed.get(String(key.value)) ?? key.value;
    const keyOf = ({ key }: Pair) => String(isScalar(key) ? key.value : key);
    const merged = map.items.filter((pair) => keyOf(pair) === '<<' && !Object.hasOwn(before, '<<'));
    // What a merge key brings in cannot be taken out, so then the merge gives way to its values.
    const keepsMerge =
      merged.every(({ value }) => (isSeq(value) ? value.items : [value]).every(holds)) &&
      Object.keys(before).every((key) => own(after, key) !== undefined);
    if (map.items.length === 0 && !same(before, after)) map.flow = false;
    const stays = (pair: Pair) => (merged.includes(pair) ? keepsMerge : own(after, keyOf(pair)) !== undefined);
    keepCommentsAbove(
      map,
      map.items.flatMap((pair) => (stays(pair) ? [] : pair.key)),
    );
    map.items = map.items.filter(stays);
    const written = new Set<string>();
    for (const pair of map.items.filter((each) => !merged.includes(each))) {
      pair.value = rewrite(pair.value, own(before, keyOf(pair)), own(after, keyOf(pair)));
      written.add(keyOf(pair));
    }
    const lacking = Object.entries(after).filter(
      ([key, value]) => !written.has(key) && !(keepsMerge && same(own(before, key), value)),
    );
    map.items = [...map.items, ...(nodeFor(Object.fromEntries(lacking)) as YAMLMap).items];
  }

  document.contents = rewrite(document.contents, tree, changed) as Node;
  return textOf(document, text);
}

function textOf(document: Document, former: string): string {
  const indent = /^( +)[^\s#-]/m.exec(former)?.[1]?.length ?? 2;
  return unmark(document.toString({ lineWidth: 0, flowCollectionPadding: false, indent }));
}

/** The lines of comment above what is removed may be about something else, so they go to the end of its holder. */
function keepCommentsAbove(holder: Node, removed: unknown[]): void {
  const comments = [...removed.map((node) => isNode(node) && node.commentBefore), holder.comment];
  holder.comment = comments.filter(Boolean).join('\n');
}

function withCommentsOf(former: unknown, node: Node): Node {
  if (!isNode(former)) return node;
  const { comment, commentBefore, spaceBefore } = former;
  return Object.assign(node, { comment, commentBefore, spaceBefore });
}

function nodeFor(value: unknown): Node {
  const texts = mapLeaves(value, (leaf) =>
    typeof leaf === 'string' ? leaf : (leaf instanceof Literal ? leaf : new Literal(String(leaf), leaf)).toJSON(),
  );
  const node = new Document(texts, { ...VERBATIM, aliasDuplicateObjects: false }).contents as Node;
  visit(node, {
    // Other readers would take an unquoted `no` or `8080` for something else than text.
    Scalar(role, scalar) {
      if (role !== 'key' || !/^[a-z_][\w.-]*$/i.test(String(scalar.value))) scalar.type = 'QUOTE_DOUBLE';
    },
  });
  return node;
}
