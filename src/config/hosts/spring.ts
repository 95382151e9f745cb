import type { JsonObject } from '../../support/objects.js';
import { foldKey } from '../fields.js';
import { replaceReferences } from '../references.js';
import { diff, isTable, Literal, own, put, putAt, valueAt } from '../tree.js';
import { SPRING } from './table.js';

const CLIENT = SPRING.split('.');
/** The steps up to a server's name: the client's, a transport, and `connections`. */
const FIXED = CLIENT.length + 2;

export function isSpring(tree: JsonObject): boolean {
  return Object.entries(tree).some(
    ([key, value]) => key.startsWith('spring.') || (key === 'spring' && isTable(value) && !value.command && !value.url),
  );
}

/** Every value of these documents as text, by its folded and dotted name. A later document wins. */
export function propertiesOf(trees: JsonObject[]): Map<string, string> {
  const properties = new Map<string, string>();
  function gather(value: unknown, name: string): void {
    if (isTable(value)) for (const [key, inner] of Object.entries(value)) gather(inner, name ? `${name}.${key}` : key);
    else
      properties.set(
        foldKey(name),
        [value]
          .flat()
          .map((item) => (item instanceof Literal ? item.text : typeof item === 'string' ? item : ''))
          .join(),
      );
  }
  for (const tree of trees) gather(tree, '');
  return properties;
}

/** The documents that count with the profiles that the environment, or else the file, makes active. */
export function activeDocuments(
  trees: JsonObject[],
  env: Record<string, string | undefined>,
  warn: (message: string) => void,
): JsonObject[] {
  const documents = trees.map((tree) => propertiesOf([tree]));
  const conditions = documents.map(conditionOf);
  const always = new Map(documents.flatMap((properties, index) => (conditions[index] ? [] : [...properties])));
  const listed = (name: string) => {
    const text = env[`SPRING_PROFILES_${name.toUpperCase()}`] ?? always.get(`spring.profiles.${name}`) ?? '';
    const filled = replaceReferences(text, ({ name: variable, fallback }) => own(env, variable) ?? fallback ?? '');
    return filled.match(/[^\s,]+/g) ?? [];
  };
  const chosen =
    [[...listed('include'), ...listed('active')], listed('default'), ['default']].find(({ length }) => length > 0) ??
    [];
  const profiles = chosen.flatMap((each) => [each, ...listed(`group.${foldKey(each)}`)]);
  return trees.filter((_, index) => {
    const condition = conditions[index];
    if (!condition || condition.holds(profiles)) return true;
    if (
      [...(documents[index]?.keys() ?? [])].some((name) => name.startsWith(SPRING) || name.startsWith('mcpservers'))
    ) {
      warn(
        `document ${index + 1} has MCP settings, but was passed over for its "${condition.key}"; SPRING_PROFILES_ACTIVE chooses the profiles.`,
      );
    }
    return false;
  });
}

/** What a document needs in order to count: profiles, as in `dev, !test`, or a platform. */
function conditionOf(properties: Map<string, string>): { key: string; holds(profiles: string[]): boolean } | undefined {
  const keys = ['spring.config.activate.on-cloud-platform', 'spring.config.activate.on-profile', 'spring.profiles'];
  const key = keys.find((each) => properties.has(foldKey(each)));
  if (!key) return undefined;
  const expression = key.includes('profile') ? (properties.get(foldKey(key)) ?? '') : '';
  const fits = (term: string, profiles: string[]) =>
    profiles.includes(term.replace('!', '').trim()) !== term.includes('!');
  return {
    key,
    holds: (profiles) =>
      !expression.includes('(') &&
      expression.split(/[,|]/).some((terms) => terms.split('&').every((term) => fits(term, profiles))),
  };
}

/** Where a value stands in a document. */
interface Slot {
  table: JsonObject;
  key: string;
  /** The length of the path to `table`. */
  depth: number;
  /** False for a key that goes on with more steps, or an index. */
  isExact: boolean;
}

/** The documents as Spring sees them: one tree, however they nest or join their keys, in which a later one wins. */
export class SpringLayers {
  readonly tree: JsonObject = {};
  /** By path: the keys that name it, and those that go on from it with dots. */
  private readonly slots = new Map<string, Slot[]>();

  constructor(private readonly documents: JsonObject[]) {
    for (const document of documents) this.unfold(document, [], new Map());
  }

  /** Changes the documents so that they give `after`. */
  apply(after: JsonObject): void {
    for (const { path, value } of diff(this.tree, after)) {
      const slots = this.slotsAt(path);
      const last = slots.at(-1);
      if (value !== undefined && last?.isExact && !isTable(last.table[last.key])) put(last.table, last.key, value);
      else {
        for (const { table, key } of slots) delete table[key];
        if (value !== undefined) this.insert(path, value);
      }
    }
  }

  /** Into the table of its parent or, where the parent is only a part of dotted keys, beside those. */
  private insert(path: string[], value: unknown): void {
    const parents = this.slotsAt(path.slice(0, -1));
    const parent = parents.find(({ table, key, isExact }) => isExact && isTable(table[key]));
    const { table, depth } = parent
      ? { table: parent.table[parent.key] as JsonObject, depth: path.length - 1 }
      : (parents[0] ?? { table: this.documents[0], depth: 0 });
    if (table) put(table, path.slice(depth).join('.'), value);
  }

  /** `lists` are those that this document gives item by item. Each replaces an earlier document's. */
  private unfold(table: JsonObject, base: string[], lists: Map<string, unknown[]>): void {
    for (const [key, value] of Object.entries(table)) {
      const [, name = key, index] =
        base.length > FIXED || key.includes('.') ? (/^(.*)\[(\d{1,4})\]$/.exec(key) ?? []) : [];
      const path = pathOf(base, name, value);
      for (let depth = base.length + 1; depth <= path.length; depth++) {
        this.slotsAt(path.slice(0, depth)).push({
          table,
          key,
          depth: base.length,
          isExact: depth === path.length && !index,
        });
      }
      const present = valueAt(this.tree, path);
      if (index) {
        const list = Object.assign(lists.get(path.join()) ?? [], { [index]: value });
        lists.set(path.join(), list);
        putAt(this.tree, path, Object.values(list));
      } else if (isTable(value)) {
        if (!isTable(present)) putAt(this.tree, path, {});
        this.unfold(value, path, lists);
      } else if (!isTable(present)) putAt(this.tree, path, value);
    }
  }

  private slotsAt(path: string[]): Slot[] {
    const id = JSON.stringify(path);
    const slots = this.slots.get(id) ?? [];
    this.slots.set(id, slots);
    return slots;
  }
}

/** A dot parts the steps on the way to a server's fields, but belongs to the name of a variable. */
function pathOf(base: string[], key: string, value: unknown): string[] {
  const steps = [...base, ...key.split('.')];
  if (!steps.slice(0, CLIENT.length).every((step, depth) => foldKey(step) === CLIENT[depth])) return [...base, key];
  const isDottedName = base.length === FIXED && isTable(value) && !key.endsWith('.env');
  if (isDottedName || base.length > FIXED + 1 || /^\[.*\]$/.test(key))
    return [...base, key.replace(/^\[(.*)\]$/, '$1')];
  const fixed = steps.slice(0, FIXED).map((step) => step.replace(/(?<=[a-z])_?(?=[A-Z])|_/g, '-').toLowerCase());
  const variable = steps.slice(FIXED + 2).join('.');
  return [...fixed, ...steps.slice(FIXED, FIXED + 2), ...(variable ? [variable] : [])];
}
