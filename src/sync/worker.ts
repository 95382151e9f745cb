// The entry of the worker thread, built to sync-worker.js.
import { workerData, type MessagePort } from 'node:worker_threads';
import { Host } from './host/host.js';
import { BELL, EXIT, type ToWorker } from './messages.js';

/** Time to collect the exit of child processes, which would otherwise stay as zombies. */
const LINGER = 1000;

const { port, shared } = workerData as { port: MessagePort; shared: Int32Array };

const host = new Host((message) => {
  port.postMessage(message);
  Atomics.add(shared, BELL, 1);
  Atomics.notify(shared, BELL);
});

const exit = () => setTimeout(() => process.exit(), LINGER);

port.on('message', (message: ToWorker | typeof EXIT) => (message === EXIT ? exit() : host.accept(message)));
port.on('close', exit);
