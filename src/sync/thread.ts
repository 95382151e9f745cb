import type { Script } from 'node:vm';
import type { MessagePort, Worker } from 'node:worker_threads';
import { noop } from '../support/objects.js';
import { CALLER_BELL, ring, WORKER_BELL, type ToCaller, type ToWorker } from './messages.js';

/**
 * A blocked thread hears no event, so it would never learn that its worker failed to load or ran out of memory.
 * This small thread starts the worker, and listens in its stead. Being text, it cannot go missing from a bundle.
 */
const MINDER = `
const { Worker, SHARE_ENV, workerData: { url, port, obituaries, bells } } = process.getBuiltinModule('node:worker_threads');
function announce(reason) {
  obituaries.postMessage({ type: 'died', reason });
  Atomics.add(bells, ${CALLER_BELL}, 1);
  Atomics.notify(bells, ${CALLER_BELL});
}
try {
  new Worker(new URL(url), { workerData: { port, bells }, transferList: [port], env: SHARE_ENV, execArgv: [] })
    .on('error', (error) => announce(String(error?.message ?? error)))
    .on('exit', (code) => announce('it exited with code ' + code));
} catch (error) {
  announce(error.message);
}`;

/** Most waits are shorter than this many ms, and are spared the cost of watching for Ctrl-C. */
const BRIEF = 10;

/** The worker, as the calling thread sees it. It never keeps the process alive. */
export class Thread {
  // Loaded here, so that importing the package does not pay for it.
  private readonly threads = process.getBuiltinModule('node:worker_threads');
  private readonly bells = new Int32Array(new SharedArrayBuffer(8));
  private readonly port: MessagePort;
  private readonly obituaries: MessagePort;
  private readonly minder: Worker;
  /** How many messages have been taken. While the bell has rung as often, no other has come. */
  private taken = 0;

  /** `onIdleMessage` gets what arrives while the thread is not blocked. */
  constructor(onIdleMessage: (message: ToCaller) => void) {
    const { MessageChannel, Worker } = this.threads;
    const talk = new MessageChannel();
    const deaths = new MessageChannel();
    this.port = talk.port1;
    this.obituaries = deaths.port1;
    const url = new URL('./sync-worker.js', import.meta.url).href;
    this.minder = new Worker(MINDER, {
      eval: true,
      workerData: { url, port: talk.port2, obituaries: deaths.port2, bells: this.bells },
      transferList: [talk.port2, deaths.port2],
      env: this.threads.SHARE_ENV,
      // Flags such as --input-type and --inspect-brk are meant for the main thread.
      execArgv: [],
    });
    this.minder.on('error', noop).unref();
    this.port.on('message', (message) => {
      this.taken++;
      onIdleMessage(message);
    });
    this.port.unref();
  }

  post(message: ToWorker): void {
    this.port.postMessage(message);
    // A worker that is blocked takes no questions.
    if (message.type !== 'call') ring(this.bells, WORKER_BELL);
  }

  /** A message that has come already, if there is one. */
  poll(port = this.port): ToCaller | undefined {
    const message = this.threads.receiveMessageOnPort(port)?.message;
    if (message) this.taken++;
    return message;
  }

  /** Blocks until there is a message, or says why there is none. `deadline` is a time of `performance.now()`. */
  receive(deadline: number): ToCaller | { type: 'died'; reason: string } | 'interrupted' | 'silent' {
    const wait = (timeout = deadline - performance.now()) => Atomics.wait(this.bells, CALLER_BELL, this.taken, timeout);
    for (;;) {
      if (wait(BRIEF) === 'timed-out') {
        if (performance.now() >= deadline) return 'silent';
        if (isInterrupted(wait)) return 'interrupted';
      }
      const message = this.poll() ?? this.poll(this.obituaries);
      if (message) return message;
    }
  }

  /** Lets the worker end by itself. */
  release(): void {
    this.post({ type: 'exit' });
    this.port.close();
    this.obituaries.close();
  }

  kill(): void {
    this.release();
    void this.minder.terminate();
  }
}

/** Made once, since a context is costly. */
let watch: { script: Script; context: { wait?: () => void } } | undefined;

/**
 * Runs `wait`, and tells whether Ctrl-C broke into it. That ends a blocked process by itself, unless something listens
 * for SIGINT: Node then leaves the signal to the event loop, which is not running. Only `vm` can break into a wait.
 */
function isInterrupted(wait: () => void): boolean {
  if (process.listenerCount('SIGINT') === 0) {
    wait();
    return false;
  }
  const vm = process.getBuiltinModule('node:vm');
  watch ??= { script: new vm.Script('wait()'), context: vm.createContext() };
  watch.context.wait = wait;
  try {
    watch.script.runInContext(watch.context, { breakOnSigint: true });
    return false;
  } catch {
    // The signal was taken from the listeners, so they get it now.
    process.emit('SIGINT', 'SIGINT');
    return true;
  }
}
