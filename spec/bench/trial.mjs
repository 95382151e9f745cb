// One client on one workload, in a process of its own: trial.mjs CLIENT WIRE-JOB PORT [FACTOR]. Prints one number.
import { deepStrictEqual, strictEqual } from 'node:assert';
import { createRequire } from 'node:module';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { CLIENTS } from './clients.mjs';
import { cpuTime } from './cpu-time.mjs';

const [name, workload, port, factor = 1] = process.argv.slice(2);
const [wire, job] = workload.split('-');
const isLocal = wire === 'stdio' || wire === 'stateless';
const server = isLocal
  ? { command: process.execPath, args: [fileURLToPath(new URL('server.mjs', import.meta.url)), wire] }
  : { type: 'http', url: `http://127.0.0.1:${port}/${wire === 'sse' ? 'sse' : 'json'}` };
const usualCalls = isLocal ? 8000 : 1000;

// Node loads rxjs as CommonJS, so it would show here, also if it came with rx-mcp.
deepStrictEqual(Object.keys(createRequire(import.meta.url).cache), [], 'A package was loaded before the clock started');

let logs = 0;
let client;
const connecting = await cpuTime(async () => {
  client = await CLIENTS[name](server, job === 'flood' ? () => void logs++ : undefined);
});
const callForText = async (tool, args) => (await client.call({ name: tool, arguments: args })).content[0].text;

async function echo(count, lanes) {
  const lane = async (_, first) => {
    for (let n = first; n < count; n += lanes) strictEqual(await callForText('echo', { text: `n${n}` }), `n${n}`);
  };
  await Promise.all(Array.from({ length: lanes }, lane));
}

async function bytesHeld() {
  for (let round = 0; round < 3; round++) await sleep(50).then(() => globalThis.gc());
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}

const JOBS = {
  cold: () => cpuTime(() => echo(1, 1)).then((calling) => connecting + calling),
  serial: () => cpuTime(() => echo(usualCalls * factor, 1)),
  parallel: () => cpuTime(() => echo(2 * usualCalls * factor, 64)),
  blob: () =>
    cpuTime(async () => strictEqual((await callForText('blob', { size: 2e7 * factor })).length, 2e7 * factor)),
  flood: () =>
    cpuTime(async () => {
      await callForText('flood', { size: 1e5 * factor });
      for (let waits = 0; logs < 1e5 * factor && waits < 5000; waits++) await sleep(1);
      strictEqual(logs, 1e5 * factor);
    }),
  /** Heap and buffers per connected client that has made a call, in kB. */
  async memory() {
    const count = 1000 * factor;
    const before = await bytesHeld();
    const clients = [];
    while (clients.length < count) {
      clients.push(await CLIENTS[name](server));
      strictEqual((await clients.at(-1).call({ name: 'echo', arguments: { text: 'hi' } })).content[0].text, 'hi');
    }
    const perClient = ((await bytesHeld()) - before) / count / 1000;
    await Promise.all(clients.map((each) => each.close()));
    return perClient;
  },
};

if (job !== 'cold') await echo(usualCalls / 5, 4);
console.log(await JOBS[job]());
await client.close();
