// npm run bench [-- --rounds N] [speed] [interfaces] [trips] [scale] [hub] [config] [search] [size] [ROW…]
// docs/performance.md explains the method.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpus } from 'node:os';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { bundle, ENTRIES } from './size.mjs';

const PEERS = ['client 2.x', 'sdk 1.x', '@ai-sdk/mcp'];
const WORKLOADS = [
  'stdio-serial',
  'stdio-parallel',
  'stateless-parallel',
  'stdio-flood',
  'http-serial',
  'http-parallel',
  'sse-parallel',
  'stdio-blob',
  'sse-blob',
  'stdio-cold',
];
/** `@ai-sdk/mcp` has no way to hear notifications. On their defaults, the others do not speak 2026-07-28. */
const UNABLE = { 'stdio-flood': ['@ai-sdk/mcp'], 'stateless-parallel': ['client 2.x', 'sdk 1.x', 'floor'] };
/** Factors of the usual size. Ten times the usual blob would be over the message limit. */
const GROWTH = {
  'stdio-serial': 1,
  'stdio-parallel': 1,
  'stdio-flood': 1,
  'http-serial': 1,
  'http-parallel': 1,
  'sse-parallel': 1,
  'stdio-blob': 0.5,
  'sse-blob': 0.5,
};
const BY_ORDERS = { counted: 'records', sizes: [1, 500] };
const BY_TOOLS = { counted: 'tools', sizes: [50, 5000] };
/** Each with the peers that do the same work. */
const INTERFACES = {
  promises: { ...BY_ORDERS, peers: ['sdk 1.x', '@ai-sdk/mcp'] },
  'output-schema': { ...BY_ORDERS, peers: ['sdk 1.x', 'client 2.x'] },
  'output-pattern': { ...BY_ORDERS, peers: ['sdk 1.x'] },
  hub: { ...BY_TOOLS, peers: ['sdk 1.x'] },
  blocking: { ...BY_ORDERS, peers: ['sdk 1.x'] },
  context: { counted: 'users', sizes: [1, 500], peers: ['sdk 1.x'] },
  'list-tools': { ...BY_TOOLS, peers: ['sdk 1.x', '@ai-sdk/mcp'] },
  'ai-sdk-tools': { ...BY_TOOLS, peers: ['@ai-sdk/mcp'] },
  'ai-sdk-call': { ...BY_ORDERS, peers: ['@ai-sdk/mcp'] },
  'langchain-tools': { ...BY_TOOLS, peers: ['@langchain/mcp-adapters'] },
  'langchain-call': { ...BY_ORDERS, peers: ['@langchain/mcp-adapters'] },
  'agents-tools': { ...BY_TOOLS, peers: ['@openai/agents'] },
  'agents-call': { ...BY_ORDERS, peers: ['@openai/agents'] },
  'server-everything': { counted: 'links', sizes: [1, 10], peers: PEERS },
  'server-filesystem': { ...BY_ORDERS, peers: PEERS },
  'provider-call': { ...BY_TOOLS, peers: [] },
  cold: { ...BY_TOOLS, peers: ['@ai-sdk/mcp'] },
  command: { ...BY_TOOLS, peers: ['@ai-sdk/mcp'] },
};
const NO_PEER = ['none', 'n/a', 'n/a'];
const TRIAL_LIMIT = 60_000;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { rounds: { type: 'string', default: '5' } },
});
const wanted = (part) => positionals.length === 0 || positionals.includes(part);
const script = (name) => fileURLToPath(new URL(name, import.meta.url));
const median = (numbers) => numbers.toSorted((a, b) => a - b)[Math.floor(numbers.length / 2)];
const row = (...cells) => console.log(`| ${cells.join(' | ')} |`);
const table = (...titles) => {
  console.log();
  row(...titles);
  row(...titles.map(() => '---'));
};

const server = spawn(process.execPath, [script('server.mjs'), 'http'], { stdio: ['pipe', 'pipe', 'inherit'] });
const port = String(await once(server.stdout, 'data')).trim();

/** A wrong result or a crash ends the whole run. Only a peer may be too slow to finish. */
function trial(file, ...args) {
  try {
    const output = execFileSync(process.execPath, ['--expose-gc', '--no-warnings', script(file), ...args], {
      timeout: TRIAL_LIMIT,
      encoding: 'utf8',
      // The peers pass on what a server prints. If a trial fails, the error has it.
      stdio: 'pipe',
    });
    // The command prints its result before the figure.
    return JSON.parse(output.trim().split('\n').at(-1));
  } catch (error) {
    if (error.code === 'ETIMEDOUT' && PEERS.includes(args[0])) return Infinity;
    throw error;
  }
}

/** The median for each of `trials`. They take turns, so that a noisy moment hits all alike. */
function medians(trials) {
  const rounds = Array.from({ length: Number(values.rounds) }, () => trials.map((args) => trial(...args)));
  return trials.map((_, column) => median(rounds.map((round) => round[column])));
}

const interleave = (trials) =>
  medians(trials.map(([name, workload, factor = 1]) => ['trial.mjs', name, workload, port, factor]));

function speed(workloads) {
  const names = ['rx-mcp', ...PEERS, 'floor'];
  table('Workload (CPU ms)', ...names, 'Fastest peer ÷ rx-mcp');
  for (const workload of workloads) {
    const entrants = names.filter((name) => !UNABLE[workload]?.includes(name));
    const times = Object.fromEntries(
      interleave(entrants.map((name) => [name, workload])).map((ms, at) => [entrants[at], ms]),
    );
    const fastestPeer = Math.min(...PEERS.map((name) => times[name] ?? Infinity));
    const cells = names.map((name) =>
      times[name] === Infinity ? `over ${TRIAL_LIMIT}` : (times[name]?.toFixed(0) ?? 'n/a'),
    );
    row(workload, ...cells, (fastestPeer / times['rx-mcp']).toFixed(2));
  }
}

function interfaces(kinds) {
  table('Interface (CPU µs)', 'Size', 'rx-mcp', 'Fastest peer', 'Its time', 'Peer ÷ rx-mcp');
  for (const kind of kinds) {
    const { counted, sizes, peers } = INTERFACES[kind];
    for (const size of sizes) {
      const [ours, ...theirs] = medians(['rx-mcp', ...peers].map((name) => ['interfaces.mjs', name, kind, size, port]));
      const best = Math.min(...theirs);
      const peer =
        peers.length > 0 ? [peers[theirs.indexOf(best)], best.toFixed(0), (best / ours).toFixed(2)] : NO_PEER;
      row(kind, `${counted}: ${size}`, ours.toFixed(0), ...peer);
    }
  }
}

function trips() {
  const starts = { unknown: 'first contact', met: 'met before by this process', saved: 'with a saved state' };
  table('Round trips', 'rx-mcp', 'its hub', ...PEERS);
  for (const era of ['2026-07-28', '2025-11-25']) {
    const counts = ['client', 'hub', ...PEERS].map((name) => trial('trips.mjs', name, era));
    for (const [start, words] of Object.entries(starts))
      row(`${era}, ${words}`, ...counts.map((count) => count[start] ?? 'n/a'));
  }
}

function scale() {
  const [ours, theirs, tenfold] = interleave([
    ['rx-mcp', 'http-memory'],
    ['client 2.x', 'http-memory'],
    ['rx-mcp', 'http-memory', 10],
  ]);
  table('Memory per HTTP client (kB)', 'rx-mcp', 'client 2.x', 'rx-mcp with 10,000');
  row('1,000 clients', ours.toFixed(1), theirs.toFixed(1), tenfold.toFixed(1));

  table('Workload (CPU ms)', 'Usual size', 'Ten times that', 'Ratio');
  for (const [workload, factor] of Object.entries(GROWTH)) {
    const [usual, large] = interleave([
      ['rx-mcp', workload, factor],
      ['rx-mcp', workload, factor * 10],
    ]);
    row(workload, usual.toFixed(0), large.toFixed(0), (large / usual).toFixed(1));
  }
}

function hub() {
  table('Hub, 100 tools a server', 'First catalogue (ms)', 'One change (ms)', 'Requests for it', 'New subscriber (ms)');
  for (const servers of [10, 100, 1000]) {
    const rounds = Array.from({ length: Number(values.rounds) }, () => trial('hub.mjs', String(servers)));
    const middle = (field) => median(rounds.map((round) => round[field]));
    row(
      `${servers} servers`,
      middle('connect').toFixed(0),
      middle('change').toFixed(1),
      middle('requests'),
      middle('join').toFixed(0),
    );
  }
}

function config() {
  table('Config file (ms)', 'Load', 'Save a change to one server', 'To all');
  for (const file of ['mcp.json', 'mcp.yaml', 'mcp.toml']) {
    for (const servers of [200, 2000]) {
      const rounds = Array.from({ length: Number(values.rounds) }, () => trial('config.mjs', file, String(servers)));
      const cells = ['load', 'one', 'all'].map((step) => median(rounds.map((round) => round[step])).toFixed(0));
      row(`${file}, ${servers} servers`, ...cells);
    }
  }
}

function search() {
  const rounds = Array.from({ length: Number(values.rounds) }, () => trial('search.mjs', '10000'));
  table('ToolIndex, 10,000 tools (ms)', 'Time', 'CPU time');
  for (const step of Object.keys(rounds[0]))
    row(step, ...['time', 'cpu'].map((kind) => median(rounds.map((round) => round[step][kind])).toFixed(2)));
}

async function size() {
  const [ours, theirs] = await Promise.all(Object.values(ENTRIES).map(bundle));
  table('Browser bundle (kB)', ...Object.keys(ENTRIES), 'Ratio');
  row(
    'minified and gzipped',
    (ours.bytes / 1000).toFixed(1),
    (theirs.bytes / 1000).toFixed(1),
    (ours.bytes / theirs.bytes).toFixed(2),
  );
}

try {
  console.log(`Node ${process.version}, ${cpus().length} × ${cpus()[0].model}, median of ${values.rounds} rounds`);
  const workloads = WORKLOADS.filter((name) => wanted('speed') || positionals.includes(name));
  if (workloads.length > 0) speed(workloads);
  const kinds = Object.keys(INTERFACES).filter((name) => wanted('interfaces') || positionals.includes(name));
  if (kinds.length > 0) interfaces(kinds);
  for (const part of [trips, scale, hub, config, search, size]) if (wanted(part.name)) await part();
} finally {
  server.stdin.end();
}
