// The keywords that look at one value and hold no subschema. One whose own value is of the wrong type is ignored.
import { asText, canonicalJson, isContainer, itemsOf, type JsonObject } from '../../support/objects.js';
import { LIMITS } from '../limits.js';

const TYPES = ['null', 'boolean', 'object', 'array', 'number', 'integer', 'string'];
/** How far from a whole number of times a computed float, such as 20 - 19.99, may be. */
const ROUNDING = 1e-9;
const STEPS_PER_VALUE = 100;
const CHARS_PER_STEP = 1000;
const CHOICES_PER_STEP = 200;
export const ENTRIES_PER_STEP = 20;

/** The word in the names of the keywords that limit the size of each type. */
const SIZES: Record<string, string> = { string: 'Length', array: 'Items', object: 'Properties' };

/** Thrown by a run whose patterns could take too long. */
export const NEEDS_TIME_LIMIT = Symbol();

/** One check of a value against a schema, with its budget. */
export class Run {
  /** The base of each schema on the way to the present one, the outermost first. */
  readonly entered: string[] = [];
  private steps = 0;
  private allowance?: number;

  constructor(
    private readonly value: unknown,
    /** In what was received, a long string of digits may have been an integer. */
    readonly wasReceived: boolean,
    private patternStepsLeft: number,
  ) {}

  spend(steps: number): void {
    this.steps += steps;
    if (this.steps < LIMITS.schemaSteps) return;
    this.allowance ??= LIMITS.schemaSteps + STEPS_PER_VALUE * weigh(this.value);
    if (this.steps > this.allowance) throw new Error('checking against it takes more than the limit of steps');
  }

  /** `steps` is the most that a pattern could need. */
  spendOnPattern(steps: number): void {
    if (steps > this.patternStepsLeft) throw NEEDS_TIME_LIMIT;
    this.patternStepsLeft -= steps;
  }
}

export interface Fault {
  /** From the value at fault outwards. */
  path: (string | number)[];
  reason: string;
}

/** It adds the properties or items that it has accepted to `evaluated`. */
export type Check<Value = unknown> = (
  value: Value,
  run: Run,
  evaluated?: Set<string | number>,
) => Fault | false | undefined;

export const fault = (reason: string): Fault => ({ path: [], reason });

/** The count of JSON values in `value`, in which a long string counts as several. */
export function weigh(value: unknown): number {
  if (!isContainer(value)) return 1 + (typeof value === 'string' ? value.length / CHARS_PER_STEP : 0);
  return Object.values(value).reduce((sum: number, child) => sum + weigh(child), 1);
}

/** The checks of a value of this JSON type. `format` is an annotation, which servers do not keep to. */
export function assertionsOf(schema: JsonObject, type: string): (Check<never> | false)[] {
  const { const: constant, enum: choices, pattern } = schema;
  return [
    typeCheck(schema, type),
    constant !== undefined && choiceCheck([constant], `it must be ${JSON.stringify(constant)}`),
    Array.isArray(choices) && choiceCheck(choices, 'it is not in the enum'),
    type === 'number' && numberCheck(schema),
    type === 'string' && typeof pattern === 'string' && patternCheck(pattern),
    type === 'array' && schema.uniqueItems === true && uniqueCheck,
    type === 'object' && requiredCheck(schema.required),
    sizeCheck(schema, SIZES[type]),
  ];
}

function typeCheck({ type, nullable }: JsonObject, actual: string): Check | false {
  const wanted = [type].flat().map(asText);
  // `nullable` is OpenAPI's, which servers made from such documents keep and their validators honour.
  if (type == null || wanted.includes(actual) || (actual === 'null' && nullable === true)) return false;
  if (!wanted.every((each) => TYPES.includes(each))) throw new Error(`the type ${wanted.join(', ')} is unknown`);
  const takesIntegers = wanted.includes('integer');
  const reason = `it must be of type ${wanted.join(' or ')}, not ${actual}`;
  return (value) => !(takesIntegers && Number.isInteger(value)) && fault(reason);
}

function choiceCheck(choices: unknown[], reason: string): Check {
  const containers = choices.filter(isContainer).map(canonicalJson);
  return (value, run) => {
    run.spend(choices.length / CHOICES_PER_STEP + weigh(value) - 1);
    return !(isContainer(value) ? containers.includes(canonicalJson(value)) : choices.includes(value)) && fault(reason);
  };
}

function numberCheck(schema: JsonObject): Check<number> {
  const { minimum, maximum, exclusiveMinimum, exclusiveMaximum } = schema;
  // In draft 4 and OpenAPI, the exclusive ones are flags on the others.
  const above = limit(exclusiveMinimum === true ? minimum : exclusiveMinimum);
  const below = limit(exclusiveMaximum === true ? maximum : exclusiveMaximum);
  const unit = limit(schema.multipleOf);
  return (value) => {
    if (value < limit(minimum) || value <= above) return fault(`${value} is too small`);
    if (value > limit(maximum) || value >= below) return fault(`${value} is too large`);
    const times = value / unit;
    const isOff = Math.abs(times - Math.round(times)) > ROUNDING * Math.max(1, Math.abs(times) / 1e6);
    return isOff && fault(`${value} is no multiple of ${unit}`);
  };
}

/** Throws for the syntax of other languages, but for their needless escapes, such as `\_`, which mean the same everywhere. */
export function patternCheck(pattern: string): Check<string> {
  const source = pattern.replace(/\\([^a-zA-Z\d])/gu, (_, sign: string) => `\\u{${sign.codePointAt(0)?.toString(16)}}`);
  const expression = new RegExp(source, 'u');
  // The most that backtracking can cost. Each `|` or `?` doubles the ways through the pattern, and each loop multiplies
  // them by the length of the text, as do the place to start and the walk itself. A group that is repeated has no bound.
  const syntax = pattern.replace(/\\./gs, '_');
  const forks = syntax.split(/\||(?<!\()\?/).length - 1;
  const loops = syntax.split(/[*+]|,\d*\}/).length - 1;
  const ways = /\)[*+{]/.test(syntax) ? Infinity : 2 ** forks;
  return (text, run) => {
    run.spendOnPattern(ways * pattern.length * (text.length + 1) ** (loops + 2));
    return !expression.test(text) && fault(`it does not match ${pattern}`);
  };
}

function uniqueCheck(items: unknown[], run: Run) {
  run.spend(weigh(items));
  return new Set(items.map(canonicalJson)).size < items.length && fault('its items must be unique');
}

export function requiredCheck(required: unknown): Check<object> {
  const names = itemsOf(required).map(asText);
  return (value) => {
    for (const name of names) if (!Object.hasOwn(value, name)) return fault(`the property "${name}" is missing`);
  };
}

function sizeCheck(schema: JsonObject, of?: string): Check<string | object> | false {
  const least = limit(schema[`min${of}`]);
  const most = limit(schema[`max${of}`]);
  if (!(least >= 0 || most >= 0)) return false;
  return (value, run) => {
    // A length counts code points.
    const { length } = typeof value === 'string' ? value.replace(/[\u{10000}-\u{10ffff}]/gu, ' ') : Object.keys(value);
    run.spend(length / (typeof value === 'string' ? CHARS_PER_STEP : ENTRIES_PER_STEP));
    if (length < least) return fault(`it is under its min${of} of ${least}`);
    return length > most && fault(`it is over its max${of} of ${most}`);
  };
}

/** NaN, which no value breaks, stands in for a limit that is not there. */
export function limit(given: unknown): number {
  return typeof given === 'number' ? given : NaN;
}
