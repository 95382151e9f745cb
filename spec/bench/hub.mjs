// A hub of in-memory servers with 100 tools each: hub.mjs SERVERS. Prints its times in ms, and the requests of a change.
import { strictEqual } from 'node:assert';
import { setTimeout as sleep } from 'node:timers/promises';
import { filter, firstValueFrom, shareReplay } from 'rxjs';
import { McpHub } from 'rx-mcp/hub';
import { FakeServer } from 'rx-mcp/testing';

const TOOLS = 100;
const CHANGES = 9;
const tools = (count) => Object.fromEntries(Array.from({ length: count }, (_, n) => [`tool${n}`, () => 'done']));
const servers = Array.from({ length: Number(process.argv[2]) }, () => new FakeServer({ tools: tools(TOOLS) }));
const requests = () => servers.reduce((sum, server) => sum + server.received().length, 0);

const start = performance.now();
const mcpServers = Object.fromEntries(servers.map((transport, n) => [`server${n}`, { transport }]));
const hub = new McpHub({ mcpServers });
const followed$ = hub.tools$.pipe(shareReplay(1));
const listed = (more, tools$ = followed$) =>
  firstValueFrom(tools$.pipe(filter(({ length }) => length === servers.length * TOOLS + more)));
await listed(0);
const connect = performance.now() - start;

await sleep(1000);
const before = requests();
const times = [];
for (let more = 1; more <= CHANGES; more++) {
  // The time that the process is busy, because most of the wait is the pause that coalesces bursts.
  const mark = performance.eventLoopUtilization();
  servers[0].update({ tools: tools(TOOLS + more) });
  await listed(more);
  times.push(performance.eventLoopUtilization(mark).active);
}
const perChange = (requests() - before) / CHANGES;

const joining = performance.now();
await listed(CHANGES, hub.tools$);
const join = performance.now() - joining;

strictEqual((await firstValueFrom(hub.callTool({ name: `server0__tool${TOOLS}` }))).content[0].text, 'done');
console.log(JSON.stringify({ connect, join, change: times.sort((a, b) => a - b)[CHANGES >> 1], requests: perChange }));
await firstValueFrom(hub.closeGracefully());
