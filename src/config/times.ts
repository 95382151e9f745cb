import { FieldFault, foldKey, type Field } from './fields.js';
import type { Host } from './hosts/host.js';
import type { ValueReader } from './value-reader.js';

/** In ms. Under a key that the host ignores: with a known unit, and with a guessed one. Under its own: without a warning. */
const LEAST = { known: 1000, guessed: 10_000, plausible: 200 };

/** Milliseconds to a unit of the time under `key`; undefined where nothing settles it. */
export function unitOf(key: string, host: Host | undefined): number | undefined {
  if (foldKey(key) === 'timeout') return host?.timeout?.unit;
  return foldKey(key).endsWith('sec') ? 1000 : 1;
}

/** A time in the file of a known host, in ms. One that the host would pass over must not fail every call. */
export function timeForHost(field: Field, values: ValueReader, host: Host, isHostsKey: boolean): number | undefined {
  const passOver = (why: string) => void values.warn(field.key, `${why}, so it was passed over`);
  try {
    const amount = values.number(field);
    if (!(amount > 0)) return values.duration(field, 1);
    const unit = unitOf(field.key, host);
    if (!isHostsKey) {
      const isShort = unit ? amount * unit < LEAST.known : guess(amount) < LEAST.guessed;
      return isShort ? passOver(`is very short and no key of ${host.name}`) : timeOf(field, values, undefined);
    }
    const { least = 0, most = Infinity } = (foldKey(field.key) === 'timeout' && host.timeout) || {};
    if (amount < least) return passOver(`is below ${least}, the least that ${host.name} takes`);
    if (amount * (unit ?? 1) < LEAST.plausible)
      values.warn(field.key, `is in milliseconds for ${host.name}, and very short`);
    if (amount <= most) return values.duration(field, unit ?? 1);
    values.warn(field.key, `is above ${most}, the most that ${host.name} takes, so that was used`);
    return most * (unit ?? 1);
  } catch (fault) {
    if (!(fault instanceof FieldFault)) throw fault;
    return passOver(fault.message);
  }
}

/** A time in ms, where the keys beside it point to a host at most. */
export function timeOf(field: Field, values: ValueReader, likely: Host | undefined): number {
  const amount = values.number(field);
  const unit = unitOf(field.key, amount > (likely?.timeout?.most ?? Infinity) ? undefined : likely);
  if (unit || !(amount > 0)) return values.duration(field, unit ?? 1);
  const assumed = guess(amount) === amount ? 'milliseconds' : 'seconds';
  values.warn(
    field.key,
    `is ${amount}, which was assumed to be ${assumed}; write "${amount}s" or "${amount}ms" to be sure`,
  );
  return Math.ceil(guess(amount));
}

function guess(amount: number): number {
  return amount < 1000 ? amount * 1000 : amount;
}
