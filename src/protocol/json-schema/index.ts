// The project's own, because it needs no `eval` and passes more of the official test suite than those that don't.
import { isLongInteger } from '../../support/json.js';
import { fieldsOf, isContainer, isObject, itemsOf, remembered, type JsonObject } from '../../support/objects.js';
import { LIMITS } from '../limits.js';
import { itemSchema, jsonTypeOf } from '../subschemas.js';
import type { JsonSchema } from '../types.js';
import {
  assertionsOf,
  ENTRIES_PER_STEP,
  fault,
  limit,
  NEEDS_TIME_LIMIT,
  patternCheck,
  requiredCheck,
  Run,
  weigh,
  type Check,
  type Fault,
} from './assertions.js';
import { SchemaDocument } from './document.js';
import { withTimeLimit } from './time-limit.js';

/** A time limit costs more than most checks, so patterns run without one while their worst case stays below this. */
const UNTIMED_PATTERN_STEPS = 1e8;
const TIME_LIMIT = { base: 500, perValue: 0.05 };

const checks = new WeakMap<JsonSchema, Check>();

/** Throws if the schema cannot be applied: an unknown dialect, a remote `$ref`, or too high a cost. */
export function validateJson(schema: JsonSchema, value: unknown, { wasReceived = false } = {}) {
  const check = remembered(checks, schema, () => {
    if (weigh(schema) > LIMITS.schemaNodes) throw new Error(`it is over the limit of ${LIMITS.schemaNodes} nodes`);
    return compile(schema);
  });
  const verdictWithin = (patternSteps: number) => {
    const found = check(value, new Run(value, wasReceived, patternSteps));
    const errorMessage = found ? `at ${['#', ...found.path.reverse()].join('/')}: ${found.reason}` : undefined;
    return { valid: !found, errorMessage };
  };
  try {
    return verdictWithin(UNTIMED_PATTERN_STEPS);
  } catch (error) {
    if (error !== NEEDS_TIME_LIMIT) throw error;
    return withTimeLimit(TIME_LIMIT.base + TIME_LIMIT.perValue * weigh(value), () => verdictWithin(Infinity));
  }
}

// Turns a schema into closures. Each subschema is compiled when a value of some type first meets it, and has no check
// that a value of that type could not fail.

type Verdict = ReturnType<Check>;

function compile(root: JsonObject): Check {
  const document = new SchemaDocument(root);
  const compiled = new Map<unknown, Check>();
  const checkOf = (schema: unknown) => remembered(compiled, schema, () => schemaCheck(schema));
  const ifGiven = (schema: unknown) => (schema == null ? undefined : checkOf(schema));

  function schemaCheck(schema: unknown): Check {
    if (!isObject(schema)) return () => schema === false && fault('it is not allowed');
    const base = document.baseOf(schema);
    const asksWhatIsEvaluated = 'unevaluatedProperties' in schema || 'unevaluatedItems' in schema;
    const byType = new Map<string, Check>();
    return function check(value, run, outer?): Verdict {
      run.spend(1);
      const type = jsonTypeOf(value);
      let keywords = byType.get(type);
      if (!keywords) {
        keywords = allOf(keywordsOf(schema, type));
        byType.set(type, keywords);
      }
      const evaluated: typeof outer = outer || asksWhatIsEvaluated ? new Set() : undefined;
      run.entered.push(base);
      const found = keywords(value, run, evaluated);
      run.entered.pop();
      if (found) return run.wasReceived && isLongInteger(value) ? check(Number(value), run) : found;
      evaluated?.forEach((key) => outer?.add(key));
    };
  }

  function keywordsOf(schema: JsonObject, type: string): (Check<never> | false | undefined)[] {
    const references = document.referencesOf(schema).map(
      (targetFor): Check =>
        (value, run, evaluated) =>
          checkOf(targetFor(run.entered))(value, run, evaluated),
    );
    if (document.isDraft && references.length > 0) return references;
    const [not, condition, then, otherwise] = [schema.not, schema.if, schema.then, schema.else].map(ifGiven);
    return [
      ...assertionsOf(schema, type),
      ...references,
      ...itemsOf(schema.allOf).map(checkOf),
      unionCheck(schema.anyOf, Infinity),
      unionCheck(schema.oneOf, 1),
      not && ((value, run) => !not(value, run) && fault('it fits a schema that it must not')),
      condition && ((...given) => (condition(...given) ? otherwise : then)?.(...given)),
      ...(type === 'object' ? [...dependentChecks(schema), propertiesCheck(schema)] : []),
      type === 'array' && itemsCheck(schema),
    ];
  }

  /** If no alternative fits, the one that got furthest is likely the one that was meant. */
  function unionCheck(schemas: unknown, mostFitting: number): Check | false {
    const checks = itemsOf(schemas).map(checkOf);
    if (checks.length === 0) return false;
    return (value, run, evaluated) => {
      const faults = checks.map((check) => check(value, run, evaluated)).filter(Boolean) as Fault[];
      const fitting = checks.length - faults.length;
      if (fitting === 0) return faults.sort((one, other) => other.path.length - one.path.length)[0];
      return fitting > mostFitting && fault('it fits more than one schema of "oneOf"');
    };
  }

  function dependentChecks({ dependencies, dependentRequired, dependentSchemas }: JsonObject): Check<object>[] {
    return [dependencies, dependentRequired, dependentSchemas].flatMap(entriesOf).map(([name, dependent]) => {
      const check = Array.isArray(dependent) ? requiredCheck(dependent) : checkOf(dependent);
      return (value, run, evaluated) => Object.hasOwn(value, name) && check(value, run, evaluated);
    });
  }

  function propertiesCheck(schema: JsonObject): Check<JsonObject> {
    const declared = new Map(entriesOf(schema.properties).map(([name, each]) => [name, checkOf(each)]));
    const patterns = entriesOf(schema.patternProperties).map(([pattern, each]) => ({
      misses: patternCheck(pattern),
      check: checkOf(each),
    }));
    const additional = ifGiven(schema.additionalProperties);
    const unevaluated = ifGiven(schema.unevaluatedProperties);
    const nameCheck = ifGiven(schema.propertyNames);

    function checkProperty(name: string, value: unknown, run: Run, evaluated?: Set<unknown>): Verdict {
      let own = declared.get(name);
      for (const { misses, check } of patterns) if (!misses(name, run)) own = allOf([own, check]);
      own ??= additional ?? (evaluated?.has(name) ? undefined : unevaluated);
      if (own) evaluated?.add(name);
      return nameCheck?.(name, run) || own?.(value, run);
    }

    return (object, run, evaluated) => {
      const names = Object.keys(object);
      run.spend(names.length / ENTRIES_PER_STEP);
      // Plain values first: one of them rules out the wrong members of a union before anything below is walked.
      for (const takesContainers of [false, true]) {
        for (const name of names) {
          const value = object[name];
          const found = isContainer(value) === takesContainers && checkProperty(name, value, run, evaluated);
          if (found) return below(name, found);
        }
      }
    };
  }

  function itemsCheck(schema: JsonObject): Check<unknown[]> {
    const leading = itemsOf(Array.isArray(schema.items) ? schema.items : schema.prefixItems).map(checkOf);
    const rest = ifGiven(itemSchema(schema, Infinity));
    const unevaluated = ifGiven(schema.unevaluatedItems);
    const contains = ifGiven(schema.contains);
    return (items, run, evaluated) => {
      run.spend(items.length / ENTRIES_PER_STEP);
      let contained = 0;
      for (let index = 0; index < items.length; index++) {
        if (contains && !contains(items[index], run) && ++contained) evaluated?.add(index);
        const own = leading[index] ?? rest ?? (evaluated?.has(index) ? undefined : unevaluated);
        if (own) evaluated?.add(index);
        const found = own?.(items[index], run);
        if (found) return below(index, found);
      }
      const isOff = contains && (contained < limit(schema.minContains ?? 1) || contained > limit(schema.maxContains));
      return isOff && fault(`${contained} of its items fit "contains"`);
    };
  }

  return checkOf(root);
}

/** The first fault of these checks, each of which is for the type of the value. */
function allOf(given: (Check<never> | false | undefined)[]): Check {
  const checks = given.filter(Boolean) as Check[];
  return (value, run, evaluated) => {
    for (const check of checks) {
      const found = check(value, run, evaluated);
      if (found) return found;
    }
  };
}

function below(step: string | number, found: Fault): Fault {
  found.path.push(step);
  return found;
}

function entriesOf(given: unknown): [string, unknown][] {
  return Object.entries(fieldsOf(given));
}
