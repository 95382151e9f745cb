const listenersOf = new WeakMap<AbortSignal, Set<() => void>>();

/**
 * Calls `listener` when `signal` aborts, and returns the way to stop listening.
 * All callers share one real listener, because Node prints a warning from the eleventh on.
 */
export function onAbort(signal: AbortSignal, listener: () => void): () => void {
  const listeners = listenersOf.get(signal) ?? new Set();
  listenersOf.set(signal, listeners.add(listener));
  signal.addEventListener('abort', dispatch);
  return () => {
    listeners.delete(listener);
    if (listeners.size === 0) signal.removeEventListener('abort', dispatch);
  };
}

function dispatch(this: AbortSignal): void {
  for (const listener of [...(listenersOf.get(this) ?? [])]) listener();
}
