import { isLongInteger } from '../../support/json.js';
import { fieldsOf, isContainer, isObject, itemsOf, type JsonObject } from '../../support/objects.js';
import { itemSchema } from '../subschemas.js';
import { assertionFault, lackFault, limit, matches } from './assertions.js';
import type { SchemaDocument } from './document.js';

export interface Fault {
  at: string;
  reason: string;
}

/** The properties or items of a value that some subschema has accepted. */
type Evaluated = Set<string | number>;

const CHARS_PER_STEP = 1000;
const ENTRIES_PER_STEP = 20;
const CHOICES_PER_STEP = 200;

/** The count of JSON values in `value`, in which a long string counts as several. */
export function weigh(value: unknown): number {
  if (!isContainer(value)) return 1 + (typeof value === 'string' ? value.length / CHARS_PER_STEP : 0);
  return Object.values(value).reduce((sum: number, child) => sum + weigh(child), 1);
}

/** One check of a value: the keywords that apply subschemas, under a budget of steps. */
export class Evaluation {
  private readonly entered: string[] = [];

  constructor(
    private readonly document: SchemaDocument,
    private stepsLeft: number,
    /** In what was received, a long string of digits may have been an integer. */
    private readonly wasReceived: boolean,
  ) {}

  /** The first fault. If there is none, what the schema evaluated is added to `outer`. */
  check(schema: unknown, value: unknown, at: string, outer?: Evaluated): Fault | undefined {
    if (!isObject(schema)) return schema === false ? { at, reason: 'it is not allowed' } : undefined;
    const comparesWhole = schema.uniqueItems === true || 'const' in schema || 'enum' in schema;
    this.stepsLeft -=
      (comparesWhole || !isContainer(value) ? weigh(value) : 1 + breadthOf(value) / ENTRIES_PER_STEP) +
      itemsOf(schema.enum).length / CHOICES_PER_STEP;
    if (this.stepsLeft < 0) throw new Error('checking against it takes more than the limit of steps');

    const isAsked = outer || 'unevaluatedProperties' in schema || 'unevaluatedItems' in schema;
    const evaluated: Evaluated | undefined = isAsked ? new Set() : undefined;
    this.entered.push(this.document.baseOf(schema));
    const fault = this.apply(schema, value, at, evaluated);
    this.entered.pop();
    if (fault && this.wasReceived && isLongInteger(value)) return this.check(schema, Number(value), at);
    if (!fault) evaluated?.forEach((key) => outer?.add(key));
    return fault;
  }

  private apply(schema: JsonObject, value: unknown, at: string, evaluated?: Evaluated): Fault | undefined {
    const inPlace = (subschema: unknown) => this.check(subschema, value, at, evaluated);
    const faultFor = (reason: string | undefined) => (reason === undefined ? undefined : { at, reason });
    const referenced = this.document.referencedBy(schema, this.entered);
    if (this.document.isDraft && referenced.length > 0) return inPlace(referenced[0]);
    const { allOf, anyOf, oneOf, not, if: condition } = schema;
    return (
      faultFor(assertionFault(schema, value)) ??
      first([...referenced, ...itemsOf(allOf)], inPlace) ??
      deepestIfAll(itemsOf(anyOf).map(inPlace)) ??
      exactlyOne(itemsOf(oneOf).map(inPlace), at) ??
      faultFor(not != null && !this.check(not, value, at) ? 'it fits a schema that it must not' : undefined) ??
      (condition == null ? undefined : inPlace(inPlace(condition) ? schema.else : schema.then)) ??
      (isObject(value) ? this.properties(schema, value, at, evaluated) : undefined) ??
      (Array.isArray(value) ? this.items(schema, value, at, evaluated) : undefined)
    );
  }

  private properties(schema: JsonObject, value: JsonObject, at: string, evaluated?: Evaluated): Fault | undefined {
    const dependents = [schema.dependencies, schema.dependentRequired, schema.dependentSchemas].flatMap(entries);
    const patterns = entries(schema.patternProperties);
    const declared = fieldsOf(schema.properties);
    // Plain values first: one of them rules out the wrong members of a union before anything below is walked.
    const names = Object.keys(value).sort((one, other) => +isContainer(value[one]) - +isContainer(value[other]));
    return (
      first(dependents, ([name, dependent]) => {
        if (!Object.hasOwn(value, name)) return undefined;
        const reason = lackFault(dependent, value);
        return reason ? { at, reason } : this.check(dependent, value, at, evaluated);
      }) ??
      first(names, (name) => {
        const own = patterns.filter(([pattern]) => matches(pattern, name)).map(([, subschema]) => subschema);
        if (Object.hasOwn(declared, name)) own.push(declared[name]);
        const rest = schema.additionalProperties ?? (evaluated?.has(name) ? undefined : schema.unevaluatedProperties);
        if (own.length === 0 && rest != null) own.push(rest);
        if (own.length > 0) evaluated?.add(name);
        const below = `${at}/${name}`;
        return (
          this.check(schema.propertyNames, name, below) ?? first(own, (each) => this.check(each, value[name], below))
        );
      })
    );
  }

  private items(schema: JsonObject, value: unknown[], at: string, evaluated?: Evaluated): Fault | undefined {
    const { contains } = schema;
    let contained = 0;
    const fault = first(value, (item, index) => {
      const below = `${at}/${index}`;
      if (contains != null && !this.check(contains, item, below) && ++contained) evaluated?.add(index);
      const own = itemSchema(schema, index) ?? (evaluated?.has(index) ? undefined : schema.unevaluatedItems);
      if (own != null) evaluated?.add(index);
      return this.check(own, item, below);
    });
    if (fault || contains == null) return fault;
    const isOff = contained < limit(schema.minContains ?? 1) || contained > limit(schema.maxContains);
    return isOff ? { at, reason: `${contained} of its items fit "contains"` } : undefined;
  }
}

function first<T>(all: T[], check: (each: T, index: number) => Fault | undefined): Fault | undefined {
  let fault: Fault | undefined;
  all.some((each, index) => (fault = check(each, index)));
  return fault;
}

/** If no alternative fits, the one that got furthest is likely the one that was meant. */
function deepestIfAll(faults: (Fault | undefined)[]): Fault | undefined {
  if (faults.includes(undefined)) return undefined;
  const depthOf = ({ at }: Fault) => at.split('/').length;
  return (faults as Fault[]).sort((one, other) => depthOf(other) - depthOf(one))[0];
}

function exactlyOne(faults: (Fault | undefined)[], at: string): Fault | undefined {
  const fitting = faults.filter((fault) => !fault).length;
  return fitting > 1 ? { at, reason: 'it fits more than one schema of "oneOf"' } : deepestIfAll(faults);
}

function breadthOf(value: object): number {
  return (Array.isArray(value) ? value : Object.keys(value)).length;
}

function entries(given: unknown): [string, unknown][] {
  return Object.entries(fieldsOf(given));
}
