import { matches } from '../support/matching.js';
import { isObject, noop } from '../support/objects.js';

type Patterns = readonly string[] | undefined;

/** Whether a name passes an include and an exclude list. An exclusion wins. */
export function passes(name: string, include: Patterns, exclude: Patterns): boolean {
  const fits = (pattern: string) => matches(pattern, name);
  return (include?.some(fits) ?? true) && !exclude?.some(fits);
}

/**
 * Only a pattern with `__` is tried on the full name, or `read*` would take in every tool of a server "reader".
 * That name counts with and without the digests that the hub may have added.
 */
export function toolPasses(
  tool: { name: string; server: string; originalName: string },
  include: Patterns,
  exclude: Patterns,
): boolean {
  const fullNames = [tool.name, `${tool.server}__${tool.originalName}`];
  const namesFor = (pattern: string) => [tool.originalName, ...(pattern.includes('__') ? fullNames : [])];
  const fits = (pattern: string) => namesFor(pattern).some((name) => matches(pattern, name));
  // Hosts and frameworks show `a.b` or `a-b` as `a_b`, and users bar a tool by the name that they see.
  const bars = (pattern: string) => namesFor(pattern).some((name) => matches(asShown(pattern), asShown(name)));
  return (include?.some(fits) ?? true) && !exclude?.some(bars);
}

/** What an application's filter has answered. A promise is truthy and would let everything through, so it is refused. */
export function verdictOf(answer: unknown): boolean {
  if (!isObject(answer) || typeof answer.then !== 'function') return Boolean(answer);
  answer.then(noop, noop);
  throw new Error('it must not be async');
}

function asShown(name: string): string {
  return name.replace(/[^\p{L}\p{N}*]/gu, '_');
}
