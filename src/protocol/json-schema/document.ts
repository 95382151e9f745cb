import { eachSubschema, pointerOf } from '../subschemas.js';
import { asText, fieldsOf, isObject, valueAt, type JsonObject } from '../../support/objects.js';

/** Only a base for relative ids. Nothing is ever fetched. */
const ROOT = 'https://schema.invalid/';
const REFERENCES: [keyword: string, anchor?: string][] = [
  ['$ref'],
  ['$dynamicRef', '$dynamicAnchor'],
  ['$recursiveRef', '$recursiveAnchor'],
];

/** A schema with its ids and anchors, so that references within it can be followed. It is never changed. */
export class SchemaDocument {
  /** Drafts 4 to 7, in which a `$ref` hides the keywords beside it. */
  readonly isDraft: boolean;
  readonly #named = new Map<string, JsonObject>();
  readonly #bases = new Map<JsonObject, string>();

  constructor(root: JsonObject) {
    const dialect = asText(root.$schema ?? '2020-12');
    this.isDraft = /draft-0[467]/.test(dialect);
    if (!this.isDraft && !/2020-12|2019-09|json-schema\.org\/schema/.test(dialect))
      throw new Error(`the dialect ${dialect} is not supported`);
    this.#named.set(ROOT, root);
    this.#index(root, ROOT);
    // The loop also reaches the schemas that it adds.
    for (const [schema, base] of this.#bases) this.#indexTarget(schema.$ref, base);
  }

  baseOf(schema: JsonObject): string {
    return this.#bases.get(schema) ?? ROOT;
  }

  /** For each reference of `schema`: what it leads to, given the bases passed on the way here, the outermost first. */
  referencesOf(schema: JsonObject): ((entered: string[]) => unknown)[] {
    return REFERENCES.filter(([keyword]) => typeof schema[keyword] === 'string').map(([keyword, anchor]) => {
      const reference = schema[keyword] as string;
      const target = this.#find(new URL(reference, this.baseOf(schema)).href);
      if (target === undefined) throw new Error(`the $ref ${reference} is not within the schema`);
      const mark = anchor && fieldsOf(target)[anchor];
      if (!mark) return () => target;
      const fragment = /#.+/.exec(reference)?.[0] ?? '';
      return (entered) =>
        entered.map((base) => this.#named.get(base + fragment)).find((each) => each?.[anchor] === mark) ?? target;
    });
  }

  #index(schema: JsonObject, base: string): void {
    const id = this.isDraft && schema.$ref ? undefined : (schema.$id ?? (this.isDraft && schema.id));
    if (typeof id === 'string') {
      const { href } = new URL(id, base);
      this.#named.set(href.replace(/#$/, ''), schema);
      base = href.replace(/#.*/, '');
    }
    for (const anchor of [schema.$anchor, schema.$dynamicAnchor])
      if (typeof anchor === 'string') this.#named.set(`${base}#${anchor}`, schema);
    this.#bases.set(schema, base);
    eachSubschema(schema, (child) => this.#index(child, base));
  }

  /** What stands under an unknown keyword, such as OpenAPI's `components`, is a schema once a reference leads there. */
  #indexTarget(reference: unknown, base: string): void {
    if (typeof reference !== 'string' || !URL.canParse(reference, base)) return;
    const { href } = new URL(reference, base);
    const target = this.#find(href);
    if (isObject(target) && !this.#bases.has(target)) this.#index(target, href.replace(/#.*/, ''));
  }

  #find(href: string): unknown {
    const [name, pointer = ''] = href.replace(/#$/, '').split(/#(?=\/)/) as [string, string?];
    const steps = pointerOf(`#${pointer}`);
    return steps && valueAt(this.#named.get(name), steps);
  }
}
