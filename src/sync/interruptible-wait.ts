import type { Script } from 'node:vm';

/** Most waits are shorter than this, and are spared the cost of watching for Ctrl-C. */
const BRIEF = 10;

let watched: { script: Script; context: { wait?: () => void } } | undefined;

/**
 * Blocks while `shared[index]` is `value`, for at most `timeout`.
 * Ctrl-C ends a blocked process by itself, unless something listens for SIGINT: Node then leaves the signal to the
 * event loop, which is not running. Only `vm` can break into a wait.
 */
export function waitForChange(shared: Int32Array, index: number, value: number, timeout: number): 'interrupted' | void {
  if (Atomics.wait(shared, index, value, Math.min(timeout, BRIEF)) !== 'timed-out') return;
  const wait = () => void Atomics.wait(shared, index, value, timeout - BRIEF);
  if (process.listenerCount('SIGINT') === 0) return wait();
  const vm = process.getBuiltinModule('node:vm');
  watched ??= { script: new vm.Script('wait()'), context: vm.createContext() };
  watched.context.wait = wait;
  try {
    watched.script.runInContext(watched.context, { breakOnSigint: true });
  } catch (error) {
    if ((error as { code?: string }).code !== 'ERR_SCRIPT_EXECUTION_INTERRUPTED') throw error;
    // The signal was taken from the listeners, so they get it now.
    process.emit('SIGINT', 'SIGINT');
    return 'interrupted';
  }
}
