import { matches } from './matching.js';

/** The tool's own name wins, and else the first pattern that fits. One with `__` may name the server too. */
export function toolTimeoutOf(timeouts: Readonly<Record<string, number>>, tool: string, server: string) {
  const fits = (pattern: string) =>
    matches(pattern, tool) || (pattern.includes('__') && matches(pattern, `${server}__${tool}`));
  const fitting = Object.keys(timeouts).filter(fits);
  const chosen = fitting.find((pattern) => !pattern.includes('*')) ?? fitting[0];
  return chosen === undefined ? undefined : timeouts[chosen];
}
