import type { HubTool } from '../../hub/index.js';
import { asText, fieldsOf, mapStrings } from '../../support/objects.js';
import { adviceFor, causeOf, type Fault, Status } from '../failure.js';
import { type Run, toolsOf } from '../run.js';
import { obstacleOf, type Server, Target } from '../servers/target.js';
import { oneLine, sizeOf } from '../terminal/printable.js';
import { print, printJson, redact } from '../terminal/streams.js';

/** What `doctor` has found out about one server. With `--json` it is printed as it is. */
interface Findings {
  name: string;
  state: 'ok' | 'failed' | 'not started';
  file?: string;
  /** The program without its arguments, or the URL's origin: the rest may hold a key. */
  address?: string;
  serverInfo?: { name: string; version: string };
  transport?: string;
  protocolVersion?: string;
  startupMs?: number;
  tools?: ReturnType<typeof sizeOfTools>;
  tolerated: string[];
  problem?: string;
  advice?: string;
  stderr?: string[];
}

const KEPT = { stderrLines: 10, oddities: 20 };
/** A rule of thumb for JSON in English. */
const BYTES_PER_TOKEN = 4;
const LABEL_WIDTH = 13;
const LAST_RESORT = 'Check its entry or URL. --verbose shows all that the server writes to stderr.';

export async function doctor(run: Run): Promise<number> {
  const target = await run.target(run.operands);
  if (target.servers.length === 0) target.assertStartable();
  const { warnings, unreadable } = target;
  const { json } = run.options;
  if (!json) for (const warning of warnings) print(`Tolerated: ${warning}\n\n`);

  // Each is printed as soon as it is known, so that a server that hangs holds up no other's report.
  const servers = await Promise.all(
    target.servers.map(async (server) => {
      const findings = await examine(run, server);
      if (!json) print(`${describe(findings)}\n\n`);
      return findings;
    }),
  );
  if (json) printJson({ servers, warnings, unreadable });
  if (servers.some(({ state }) => state === 'failed')) return Status.unavailable;
  return unreadable.length > 0 || target.startable.length === 0 ? Status.usage : Status.ok;
}

async function examine(run: Run, server: Server): Promise<Findings> {
  const { name, file, entry, warnings } = server;
  const known = { name, file, address: entry.url ? new URL(entry.url).origin : entry.command };
  const obstacle = obstacleOf(server);
  if (obstacle) return { ...known, state: 'not started', tolerated: warnings, problem: obstacle };

  // The warnings belong in the report, and not on stderr.
  const { hub } = run.connect(new Target([{ ...server, warnings: [] }]), { reconnect: false });
  const tolerated = new Set(warnings);
  const stderr: string[] = [];
  hub.diagnostics$.subscribe(({ message }) => tolerated.size < KEPT.oddities && tolerated.add(message));
  hub.stderr$.subscribe(({ line }) => stderr.push(redact(line)) > KEPT.stderrLines && stderr.shift());

  // A bad entry gets no client.
  const client = hub.getClient(name)?.promises;
  const start = performance.now();
  let refusal: Fault | undefined;
  const starting = client?.initialize().then(
    (result) => ({ ...result, startupMs: Math.round(performance.now() - start) }),
    (error) => {
      refusal = error;
    },
  );
  const [started, tools] = await Promise.all([starting, toolsOf(hub)]);
  const { serverInfo, protocolVersion, startupMs, capabilities } = started ?? {};
  const { state, lastError, transport } = hub.snapshot()[name] ?? {};
  const measured = { ...known, serverInfo: mapStrings(serverInfo, redact), protocolVersion, startupMs, transport };
  const fault: Fault | undefined = refusal ?? lastError;
  if (state !== 'connected' && fault) {
    // The last words of a process end the message too, and here have a row of their own.
    const lastWords = asText(fieldsOf(fault.data).stderr ?? '');
    return {
      ...measured,
      tolerated: [...tolerated],
      state: 'failed',
      problem: lastWords ? causeOf(fault).split('\n')[0] : causeOf(fault),
      advice: adviceFor(fault) ?? LAST_RESORT,
      stderr: lastWords ? lastWords.split('\n').slice(-KEPT.stderrLines) : stderr,
    };
  }

  // Its tools may work although these do not.
  const lists = [capabilities?.resources && client?.listResources(), capabilities?.prompts && client?.listPrompts()];
  await Promise.all(lists.map((list) => list?.catch((error) => tolerated.add(causeOf(error)))));
  return { ...measured, tools: sizeOfTools(tools), tolerated: [...tolerated], state: 'ok' };
}

/** Counts what a model is sent of each tool. */
function sizeOfTools(tools: HubTool[]) {
  const sizes = tools.map(({ originalName: name, description, inputSchema }) => ({
    name,
    bytes: Buffer.byteLength(JSON.stringify({ name, description, inputSchema })),
  }));
  const bytes = sizes.reduce((sum, size) => sum + size.bytes, 0);
  const [largest] = sizes.sort((one, other) => other.bytes - one.bytes);
  return { count: tools.length, bytes, tokens: Math.round(bytes / BYTES_PER_TOKEN), largest };
}

function describe(findings: Findings): string {
  const { state, serverInfo, startupMs, tools, tolerated } = findings;
  const rows = {
    config: findings.file,
    address: findings.address,
    server: serverInfo && `${serverInfo.name} ${serverInfo.version}`,
    transport: findings.transport,
    revision: findings.protocolVersion,
    'start-up': serverInfo && `${startupMs} ms`,
    tools: tools && describeTools(tools),
    tolerated: tolerated.join('\n') || (state === 'ok' && 'nothing'),
    [state === 'failed' ? 'problem' : 'reason']: findings.problem,
    stderr: findings.stderr?.join('\n'),
    'what to do': findings.advice,
  };
  const lines = Object.entries(rows).flatMap(([label, text]) =>
    text ? `${`  ${label}`.padEnd(LABEL_WIDTH)} ${text.replace(/\r?\n/g, '\n'.padEnd(LABEL_WIDTH + 2))}` : [],
  );
  return [`${oneLine(findings.name)}: ${state}`, ...lines].join('\n');
}

function describeTools({ count, bytes, tokens, largest }: NonNullable<Findings['tools']>): string {
  if (!largest) return 'none';
  return `${count} tool${count === 1 ? '' : 's'}, ${sizeOf(bytes)}, about ${tokens} tokens; the largest is ${largest.name}, ${sizeOf(largest.bytes)}`;
}
