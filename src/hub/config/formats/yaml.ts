import { Document, isScalar, parseAllDocuments, parseDocument, visit } from 'yaml';
import { Literal, mapLeaves, unmark } from '../tree.js';
import { positionOf, repeatedKey, SyntaxFault, type Format } from './format.js';

const READING = { prettyErrors: false, uniqueKeys: false, merge: true, logLevel: 'error' } as const;
const WRITING = { lineWidth: 0, flowCollectionPadding: false } as const;

export const yaml: Format = {
  parse(text, warn) {
    const [document, ...others] = relevantDocuments(text);
    if (!document) return undefined;
    if (others.length > 0) warn('Several YAML documents mention servers; only the first is read.');
    visit(document, {
      Map(_, { items }) {
        const seen = new Set<string>();
        for (const { key } of items) {
          if (!isScalar(key) || typeof key.value === 'symbol') continue;
          const name = typeof key.value === 'string' ? key.value : (key.source ?? '');
          if (seen.has(name)) warn(repeatedKey(name, positionOf(text, key.range?.[0] ?? 0)));
          key.value = name;
          seen.add(name);
        }
      },
      Scalar(role, scalar) {
        if (role === 'key' || typeof scalar.value === 'string') return;
        scalar.value = new Literal(scalar.source ?? '', scalar.value);
      },
    });
    try {
      return mapLeaves(document.toJS());
    } catch {
      throw new SyntaxFault(
        'an alias that is unknown, circular or repeated too often (quote a value that starts with *)',
      );
    }
  },

  edit: (text, edits) =>
    replaceDocument(text, (source) => {
      // Under the failsafe schema every scalar is text, so `007` is written back as it was read.
      const document = parseDocument(source, { ...READING, schema: 'failsafe' });
      for (const { path, value } of edits) {
        if (value === undefined) document.deleteIn(path);
        else document.setIn(path, nodeFor(document, value));
      }
      return document;
    }),

  write: (tree, text) =>
    replaceDocument(text, (source) => {
      const document = new Document(undefined, { schema: 'failsafe' });
      document.contents = nodeFor(document, tree);
      if (/^---/m.test(source)) Object.assign(document.directives ?? {}, { docStart: true });
      return document;
    }),
};

/** A Spring file has a document for each profile, and the servers need not be in the first. */
function relevantDocuments(text: string): Document.Parsed[] {
  const documents = [...parseAllDocuments(text, READING)];
  const [error] = documents.flatMap(({ errors }) => errors);
  if (error) {
    const hint = /^(BAD_SCALAR_START|UNEXPECTED_TOKEN|MISSING_CHAR|BLOCK_AS_IMPLICIT_KEY)$/.test(error.code);
    const words = `${error.code.replaceAll('_', ' ').toLowerCase()} at ${positionOf(text, error.pos[0])}`;
    throw new SyntaxFault(hint ? `${words} (check the indentation, and quote values that hold @ { } or :)` : words);
  }
  const relevant = documents.filter(({ range }) =>
    /^[^#\n]*(mcp|servers)[\w.]*["']?\s*:/im.test(text.slice(range[0], range[2])),
  );
  return relevant.length > 0 ? relevant : documents.slice(0, 1);
}

function replaceDocument(text: string, change: (source: string) => Document): string {
  const isSeveral = parseAllDocuments(text, READING).length > 1;
  const [start, , end] = (isSeveral && relevantDocuments(text)[0]?.range) || [0, 0, text.length];
  const source = text.slice(start, end);
  const indent = /^( +)[^\s#-]/m.exec(source)?.[1]?.length ?? 2;
  return text.slice(0, start) + unmark(change(source).toString({ ...WRITING, indent })) + text.slice(end);
}

function nodeFor(document: Document, value: unknown) {
  const texts = mapLeaves(value, (leaf) =>
    typeof leaf === 'string' ? leaf : (leaf instanceof Literal ? leaf : new Literal(String(leaf), leaf)).toJSON(),
  );
  const node = document.createNode(texts, { aliasDuplicateObjects: false });
  visit(node, {
    // Other readers would take an unquoted `no` or `8080` for something else than text.
    Scalar(role, scalar) {
      if (role !== 'key' || !/^[a-z_][\w.-]*$/i.test(String(scalar.value))) scalar.type = 'QUOTE_DOUBLE';
    },
  });
  return node;
}
