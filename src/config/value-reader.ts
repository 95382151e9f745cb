import { FieldFault, mistyped, typedText, type Field } from './fields.js';
import { hasOddSpace, isBrokenPath } from './tidy.js';
import { isTable, Literal, valueOf } from './tree.js';
import type { Unexpanded } from './unexpanded.js';

const UNITS: [RegExp, number][] = [
  [/^(ms|millis(econds?)?)$/, 1],
  [/^(s|sec(ond)?s?)$/, 1000],
  [/^(m|min(ute)?s?)$/, 60_000],
  [/^(h|hours?)$/, 3_600_000],
  [/^(d|days?)$/, 86_400_000],
];
const AMOUNT = /(?<!\d)(\d+(?:\.\d+)?) *([a-z]+) */g;

/** Turns the values of an entry into their types, or throws a `FieldFault`. */
export class ValueReader {
  constructor(
    readonly warn: (field: string, message: string) => void,
    /** Left out where the text is final: in code, and in a file that is not expanded. */
    readonly variables?: Unexpanded,
    readonly isFromFile = false,
  ) {}

  text(field: Field): string {
    const text = typedText(field);
    if (this.isFromFile && isBrokenPath(text)) {
      throw new FieldFault(field.key, 'is a path in which a backslash began an escape: write each backslash twice');
    }
    if (this.isFromFile && hasOddSpace(text))
      this.warn(field.key, 'holds a no-break or invisible space, which was kept');
    return this.variables?.expand(text, field.key) ?? text;
  }

  list({ key, value }: Field): string[] {
    if (!Array.isArray(value)) throw mistyped({ key, value }, 'a list');
    return value.map((item: unknown, index) => {
      const field = { key: `${key}[${index}]`, value: item };
      // YAML takes a lone ~ for null, but here it is the home folder.
      if (valueOf(item) === null && (item as Literal | null)?.text !== '~') throw mistyped(field, 'text');
      return this.text(field);
    });
  }

  oneOrMore(field: Field): string[] {
    return Array.isArray(field.value) ? this.list(field) : [this.text(field)];
  }

  /** A null leaves its key out. */
  table({ key, value }: Field): Record<string, string | undefined> {
    if (Array.isArray(value) && value.length === 0) return {};
    if (!isTable(value)) throw mistyped({ key, value }, 'an object of names and values');
    return Object.fromEntries(
      Object.entries(value).map(([name, item]) => {
        if (item instanceof Literal && item.text === '') return [name.trim(), ''];
        const isNull = (valueOf(item) ?? null) === null;
        return [name.trim(), isNull ? undefined : this.text({ key: `${key}.${name}`, value: item })];
      }),
    );
  }

  flag(field: Field): boolean {
    const text = isTable(field.value) || Array.isArray(field.value) ? '' : this.text(field).trim();
    if (/^(true|yes|on|1)$/i.test(text)) return true;
    if (/^(false|no|off|0)$/i.test(text)) return false;
    throw new FieldFault(field.key, 'must be true or false');
  }

  count(field: Field): number {
    const count = this.number(field);
    if (count >= 1 && (Number.isInteger(count) || count === Infinity)) return count;
    throw new FieldFault(field.key, 'must be a whole number from 1 up');
  }

  /** In ms, from `20s`, `1m 30s`, `PT20S`, or a number of units that are each `unit` ms. */
  duration(field: Field, unit: number): number {
    const amount = this.number(field);
    if (amount >= 0) return Math.ceil(Number((amount * unit).toFixed(3)));
    let total = 0;
    const text = this.text(field)
      .trim()
      .toLowerCase()
      .replace(/^pt(?=\d)/, '');
    const rest = text.replace(AMOUNT, (_, count: string, name: string) => {
      total += Number(count) * (UNITS.find(([pattern]) => pattern.test(name))?.[1] ?? NaN);
      return '';
    });
    if (text && !rest && total >= 0) return Math.round(total);
    throw new FieldFault(field.key, 'must be a time that is not negative, such as "30s" or "500ms"');
  }

  /** NaN for text that is no number. */
  number(field: Field): number {
    const value = valueOf(field.value);
    if (typeof value === 'number') return value;
    if (typeof value !== 'string') throw mistyped(field, 'a number');
    const text = this.text(field).trim();
    return /^\+?\d[\d_]*(\.\d+)?$/.test(text) ? Number(text.replaceAll('_', '')) : NaN;
  }
}
