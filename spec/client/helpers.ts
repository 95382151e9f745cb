import { setTimeout as sleep } from 'node:timers/promises';
import { McpError } from 'rx-mcp';
import { firstValueFrom, lastValueFrom, toArray } from 'rxjs';

export { firstValueFrom as get, sleep };

export const all = (source) => lastValueFrom(source.pipe(toArray()));
export const text = (value) => ({ content: [{ type: 'text', text: String(value) }] });
export const textOf = (result) => result.content[0].text;
export const names = (entries) => entries.map(({ name }) => name);
export const echo = { run: (args) => text(args?.text) };

export async function failure(source) {
  const outcome = await firstValueFrom(source).catch((error) => error);
  expect(outcome).toBeInstanceOf(McpError);
  return outcome;
}

/** Subscribes, and keeps all that happens. */
export function record(source) {
  const log = { values: [], error: undefined, completed: false, stop: () => subscription.unsubscribe() };
  const subscription = source.subscribe({
    next: (value) => log.values.push(value),
    error: (error) => (log.error = error),
    complete: () => (log.completed = true),
  });
  return log;
}

/** Waits until the expectations in `check` hold. */
export async function eventually(check) {
  for (let tries = 0; ; tries++) {
    try {
      return await check();
    } catch (error) {
      if (tries === 1000) throw error;
      await sleep(10);
    }
  }
}

/** A tool or handler that never answers. `signals` has the abort signal of each run. */
export function hanging() {
  const signals = [];
  return {
    signals,
    run: (_params, { signal }) => {
      signals.push(signal);
      return new Promise(() => {});
    },
  };
}

export function progressOf(context, progress, more = {}) {
  const params = { progressToken: context._meta.progressToken, progress, ...more };
  return context.notify({ method: 'notifications/progress', params });
}
