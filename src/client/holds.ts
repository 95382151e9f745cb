// Work that goes on between calls, until a later call names it again: a resource's subscription, or a detached task.
import type { Observable, Subscription } from 'rxjs';
import { remembered } from '../support/objects.js';

const holds = new WeakMap<object, Map<string, Subscription>>();

/** Stays subscribed to `work$`, unless `holder` has some work of this name already. */
export function hold(holder: object, name: string, work$: Observable<unknown>, error?: (error: Error) => void): void {
  const held = remembered(holds, holder, () => new Map());
  if (held.has(name)) return;
  const holding = work$.subscribe({ error });
  held.set(name, holding);
  holding.add(() => held.delete(name));
}

export function release(holder: object, name: string): void {
  holds.get(holder)?.get(name)?.unsubscribe();
}
