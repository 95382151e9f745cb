import { fieldsOf, isObject, type JsonObject, remembered, valueAt } from '../../support/objects.js';
import { replaceReferences } from '../references.js';
import { diff, foldKey, own, type Place, put, putAt, textOf } from '../tree.js';
import type { ConfigOptions } from '../types.js';
import { SPRING } from './table.js';

const CLIENT = SPRING.split('.');
/** The steps up to a server's name: the client's, a transport, and `connections`. */
const FIXED = CLIENT.length + 2;
const CONDITIONS = ['spring.config.activate.on-cloud-platform', 'spring.config.activate.on-profile', 'spring.profiles'];

export function isSpring(tree: JsonObject): boolean {
  const { spring } = tree;
  return (
    (isObject(spring) && !spring.command && !spring.url) || Object.keys(tree).some((key) => key.startsWith('spring.'))
  );
}

/** Where a value stands in a document, however that nests or joins its keys. */
interface Slot extends Place {
  path: string[];
  /** The length of the path to `table`. */
  depth: number;
  /** For a key such as `args[0]`. */
  index?: string;
}

function slotsOf(table: JsonObject, base: string[] = []): Slot[] {
  return Object.entries(table).flatMap(([key, value]) => {
    const [, name = key, index] = /^(.+)\[(\d{1,4})\]$/.exec(key) ?? [];
    const slot = { table, key, value, path: pathOf(base, name, value), depth: base.length, index };
    return isObject(value) && !index ? [slot, ...slotsOf(value, slot.path)] : slot;
  });
}

/** A dot parts the steps on the way to a server's fields, but belongs to the name of a variable. */
function pathOf(base: string[], key: string, value: unknown): string[] {
  const steps = [...base, ...key.split('.')];
  if (!steps.slice(0, CLIENT.length).every((step, depth) => foldKey(step) === CLIENT[depth])) return [...base, key];
  const isDottedName = base.length === FIXED && isObject(value) && !key.endsWith('.env');
  if (isDottedName || base.length > FIXED + 1 || /^\[.*\]$/.test(key))
    return [...base, key.replace(/^\[(.*)\]$/, '$1')];
  const fixed = steps.slice(0, FIXED).map((step) => step.replace(/(?<=[a-z])_?(?=[A-Z])|_/g, '-').toLowerCase());
  const variable = steps.slice(FIXED + 2).join('.');
  return [...fixed, ...steps.slice(FIXED, FIXED + 2), ...(variable ? [variable] : [])];
}

/** Every value of these documents as text, by its folded and dotted name. A later document wins. */
export function propertiesOf(documents: JsonObject[]): Map<string, string> {
  const slots = documents.flatMap((document) => slotsOf(document)).filter(({ value }) => !isObject(value));
  return new Map(slots.map(({ path, value }) => [foldKey(path.join('.')), [value].flat().map(textOf).join()]));
}

/** The documents that count with the profiles that the environment, or else the file, makes active. */
export function activeDocuments(
  documents: JsonObject[],
  env: ConfigOptions['env'],
  warn: (message: string) => void,
): JsonObject[] {
  const described = documents.map((document) => {
    const properties = propertiesOf([document]);
    return { properties, condition: CONDITIONS.find((key) => properties.has(foldKey(key))) };
  });
  const always = propertiesOf(documents.filter((_, index) => !described[index]?.condition));
  function listed(name: string): string[] | null {
    const text = env?.[`SPRING_PROFILES_${name.toUpperCase()}`] ?? always.get(`spring.profiles.${name}`) ?? '';
    return replaceReferences(text, (reference) => own(env, reference.name) ?? reference.fallback ?? '').match(
      /[^\s,]+/g,
    );
  }
  const chosen = [listed('include') ?? [], listed('active') ?? []].flat();
  const profiles = (chosen.length > 0 ? chosen : (listed('default') ?? ['default'])).flatMap((each) => [
    each,
    ...(listed(`group.${foldKey(each)}`) ?? []),
  ]);
  const fits = (term: string) => profiles.includes(term.replace('!', '').trim()) !== term.includes('!');

  return documents.filter((_, index) => {
    const { condition, properties } = described[index]!;
    if (!condition) return true;
    // As in `dev, !test`. A platform, or an expression with parentheses, never holds.
    const expression = (condition.includes('profile') && properties.get(foldKey(condition))) || '(';
    if (!expression.includes('(') && expression.split(/[,|]/).some((terms) => terms.split('&').every(fits)))
      return true;
    if ([...properties.keys()].some((name) => /^(spring\.ai\.mcp\.client|mcpservers)/.test(name))) {
      warn(
        `document ${index + 1} has MCP settings, but was passed over for its "${condition}"; SPRING_PROFILES_ACTIVE chooses the profiles.`,
      );
    }
    return false;
  });
}

/** The documents as Spring sees them: one tree, in which a later one wins. */
export function layered(documents: JsonObject[]): JsonObject {
  const tree = {};
  for (const document of documents) {
    /** A list that a document gives item by item replaces an earlier document's. */
    const lists = new Map<string, unknown[]>();
    for (const { path, value, index } of slotsOf(document)) {
      if (index) {
        const list = remembered(lists, path.join(), (): unknown[] => []);
        list[Number(index)] = value;
        putAt(tree, path, Object.values(list));
      } else if (!isObject(valueAt(tree, path))) putAt(tree, path, isObject(value) ? {} : value);
    }
  }
  return tree;
}

/** Changes the documents, each value where it stands, so that `layered` gives `after`. */
export function relayer(documents: JsonObject[], after: JsonObject): void {
  const slots = documents.flatMap((document) => slotsOf(document));
  const slotsFrom = (path: string[]) => slots.filter((slot) => path.every((step, depth) => slot.path[depth] === step));
  for (const { path, value } of diff(layered(documents), after)) {
    const present = slotsFrom(path);
    const last = present.at(-1);
    if (value !== undefined && last?.path.length === path.length && !last.index) {
      put(last.table, last.key, value);
      continue;
    }
    for (const { table, key } of present) delete table[key];
    // Into the table of its parent or, where the parent is only a part of dotted keys, beside those.
    const around = slotsFrom(path.slice(0, -1));
    const parent = around.find((slot) => slot.path.length < path.length && isObject(slot.value));
    const { table = {}, depth = 0 } = around[0] ?? { table: documents[0] };
    if (parent) put(fieldsOf(parent.value), path.slice(-1).join(), value);
    else put(table, path.slice(depth).join('.'), value);
  }
}
