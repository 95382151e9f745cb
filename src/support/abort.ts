import { remembered } from './objects.js';

interface Audience {
  listeners: Set<() => void>;
  dispatch(): void;
}

const audiences = new WeakMap<AbortSignal, Audience>();

/**
 * Calls `listener` when `signal` aborts, and returns the way to stop listening.
 * All callers share one real listener, because Node prints a warning from the eleventh on.
 */
export function onAbort(signal: AbortSignal, listener: () => void): () => void {
  const { listeners, dispatch } = remembered(audiences, signal, newAudience);
  listeners.add(listener);
  signal.addEventListener('abort', dispatch);
  return () => {
    listeners.delete(listener);
    if (listeners.size === 0) signal.removeEventListener('abort', dispatch);
  };
}

/** Each signal has a `dispatch` of its own, because workerd does not call a listener with the signal as `this`. */
function newAudience(): Audience {
  const listeners = new Set<() => void>();
  return { listeners, dispatch: () => [...listeners].forEach((listener) => listener()) };
}
