import type { HubTool } from '../../hub/index.js';
import { McpError } from '../../index.js';
import { adviceFor, causeOf, type Fault } from '../advice.js';
import type { Run } from '../run.js';
import type { Connection } from './connection.js';
import { obstacleOf, Target, type Server } from './target.js';

/** What `doctor` has found out about one server. */
export interface Findings {
  name: string;
  state: 'ok' | 'failed' | 'not started';
  file?: string;
  /** The program without its arguments, or the URL's origin: the rest may hold a key. */
  address?: string;
  serverInfo?: { name: string; version: string };
  transport?: string;
  protocolVersion?: string;
  startupMs?: number;
  tools?: { count: number; bytes: number; tokens: number; largest?: { name: string; bytes: number } };
  tolerated: string[];
  problem?: string;
  advice?: string;
  stderr?: string[];
}

const KEPT = { stderrLines: 10, oddities: 20 };
/** A rule of thumb for JSON in English. */
const BYTES_PER_TOKEN = 4;
const LAST_RESORT = 'Check its entry or URL. --verbose shows all that the server writes to stderr.';

export async function examine(run: Run, server: Server): Promise<Findings> {
  const { name, file, entry, warnings } = server;
  const known = { name, file, address: entry.url ? new URL(entry.url).origin : entry.command };
  const obstacle = obstacleOf(server);
  if (obstacle) return { ...known, state: 'not started', tolerated: warnings, problem: obstacle };

  // The warnings belong in the report, and not on stderr.
  const connection = run.connect(new Target([{ ...server, warnings: [] }]), { reconnect: false });
  const tolerated = new Set(warnings);
  const stderr: string[] = [];
  connection.hub.diagnostics$.subscribe(({ message }) => {
    if (tolerated.size < KEPT.oddities) tolerated.add(message);
  });
  connection.hub.stderr$.subscribe(({ line }) => {
    if (stderr.push(line) > KEPT.stderrLines) stderr.shift();
  });
  const { fault, ...measured } = await measure(connection, name);
  if (!fault) for (const failure of await failedLists(connection, name)) tolerated.add(failure);

  const findings = { ...known, ...measured, tolerated: [...tolerated] };
  if (!fault) return { ...findings, state: 'ok' };
  const [problem = '', lastWords] = causeOf(fault).split(/\. Its stderr ended with:\n/);
  const advice = adviceFor(fault) ?? LAST_RESORT;
  return {
    ...findings,
    state: 'failed',
    problem,
    advice,
    stderr: lastWords?.split('\n').slice(-KEPT.stderrLines) ?? stderr,
  };
}

async function measure({ hub }: Connection, name: string): Promise<Partial<Findings> & { fault?: Fault }> {
  const start = performance.now();
  const client = hub.getClient(name);
  // A bad entry gets no client.
  if (!client) return { fault: hub.snapshot()[name]?.lastError };
  const measured: Partial<Findings> = {};
  try {
    const { serverInfo, protocolVersion } = await client.promises.initialize();
    const startupMs = Math.round(performance.now() - start);
    Object.assign(measured, { serverInfo, protocolVersion, startupMs, transport: hub.snapshot()[name]?.transport });
    const { tools } = await hub.promises.listTools();
    const { state, lastError } = hub.snapshot()[name] ?? {};
    return state === 'connected' ? { ...measured, tools: sizeOfTools(tools) } : { ...measured, fault: lastError };
  } catch (error) {
    if (error instanceof McpError && error.kind !== 'closed') return { ...measured, fault: error };
    throw error;
  }
}

/** Its tools may work although these do not. */
async function failedLists({ hub }: Connection, name: string): Promise<string[]> {
  const client = hub.getClient(name);
  const { resources, prompts } = client?.getServerCapabilities() ?? {};
  const lists = [resources && client?.promises.listResources(), prompts && client?.promises.listPrompts()];
  const outcomes = await Promise.allSettled(lists);
  return outcomes.flatMap((outcome) => (outcome.status === 'rejected' ? causeOf(outcome.reason as Fault) : []));
}

/** Counts what a model is sent of each tool. */
function sizeOfTools(tools: HubTool[]): Findings['tools'] {
  const sizes = tools.map(({ originalName: name, description, inputSchema }) => ({
    name,
    bytes: Buffer.byteLength(JSON.stringify({ name, description, inputSchema })),
  }));
  const bytes = sizes.reduce((sum, size) => sum + size.bytes, 0);
  const [largest] = sizes.sort((one, other) => other.bytes - one.bytes);
  return { count: tools.length, bytes, tokens: Math.round(bytes / BYTES_PER_TOKEN), largest };
}
