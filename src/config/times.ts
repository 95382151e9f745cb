// The times of an entry, in ms.
import { isObject, mapValues } from '../support/objects.js';
import type { Entry, Field } from './entry.js';
import { type FieldName, unlessFault } from './fields.js';
import type { Host, Scale } from './hosts/table.js';
import { foldKey } from './tree.js';

const UNITS: [RegExp, number][] = [
  [/^(ms|millis(econds?)?)$/, 1],
  [/^(s|sec(ond)?s?)$/, 1000],
  [/^(m|min(ute)?s?)$/, 60_000],
  [/^(h|hours?)$/, 3_600_000],
  [/^(d|days?)$/, 86_400_000],
];
const AMOUNT = /(?<!\d)(\d+(?:\.\d+)?) *([a-z]+) */g;

/** In ms. Under a key that the host ignores: with a known unit, and with a guessed one. Under its own: without a warning. */
const LEAST_TIME = { known: 1000, guessed: 10_000, plausible: 200 };

export function readTime(entry: Entry, name: FieldName): number | undefined {
  const host = entry.reading.scope?.host;
  const field = entry.find(name);
  // Under this library's own name, a time means the same in every file.
  if (!host || field?.key === name) {
    return field?.settled(() => {
      const { unit, most = Infinity } = scaleOf(field.key, entry.likelyHost);
      return timeOf(field, field.number() > most ? undefined : unit);
    });
  }
  // A time that the host would pass over must not fail every call.
  const lenient = (each: Field | undefined, isHostsKey = true) =>
    each?.settled(() =>
      unlessFault<number | undefined>(
        () => timeForHost(each, host, isHostsKey),
        ({ message }) => each.warn(`${message}, so it was passed over`),
      ),
    );
  return lenient(field, field && entry.isHosts(name, field.key)) ?? lenient(entry.defaults(name)[0]);
}

export function readToolTimeouts(field: Field | undefined): Record<string, number> | undefined {
  if (!field) return undefined;
  const times = isObject(field.value) ? field.value : field.fail('must be an object of tool names and times');
  return mapValues(times, (time, tool) => field.with(time, `.${tool}`).settled((each) => timeOf(each, 1)));
}

export function scaleOf(key: string, host?: Host): Scale {
  if (foldKey(key) === 'timeout') return host?.timeout ?? {};
  return { unit: foldKey(key).endsWith('sec') ? 1000 : 1 };
}

function timeForHost(field: Field, host: Host, isHostsKey: boolean): number {
  const { unit, least = 0, most = Infinity } = scaleOf(field.key, host);
  const amount = field.number();
  // A guess is told only of a time that is used.
  const ms = timeOf(field, unit ?? guessedUnit(amount));
  if (!(amount > 0)) return ms;
  if (!isHostsKey && ms < LEAST_TIME[unit ? 'known' : 'guessed'])
    field.fail(`is very short and no key of ${host.name}`);
  if (amount < least) field.fail(`is below ${least}, the least that ${host.name} takes`);
  if (ms < LEAST_TIME.plausible) field.warn(`is in milliseconds for ${host.name}, and very short`);
  if (amount <= most) return timeOf(field, unit);
  field.warn(`is above ${most}, the most that ${host.name} takes, so that was used`);
  return timeOf(field.with(most), unit);
}

function guessedUnit(amount: number): number {
  return amount < 1000 ? 1000 : 1;
}

/** From `20s`, `1m 30s`, `PT20S`, or a number of units that are each `unit` ms. */
function timeOf(field: Field, unit: number | undefined): number {
  const amount = field.number();
  if (!unit && amount > 0) {
    unit = guessedUnit(amount);
    const assumed = unit === 1 ? 'milliseconds' : 'seconds';
    field.warn(`is ${amount}, which was assumed to be ${assumed}; write "${amount}s" or "${amount}ms" to be sure`);
  }
  if (amount >= 0) return Math.ceil(Number((amount * (unit ?? 1)).toFixed(3)));
  let total = 0;
  const text = field
    .text()
    .trim()
    .toLowerCase()
    .replace(/^pt(?=\d)/, '');
  const rest = text.replace(AMOUNT, (_, count: string, name: string) => {
    total += Number(count) * (UNITS.find(([pattern]) => pattern.test(name))?.[1] ?? NaN);
    return '';
  });
  return text && !rest && total >= 0
    ? Math.round(total)
    : field.fail('must be a time that is not negative, such as "30s" or "500ms"');
}
