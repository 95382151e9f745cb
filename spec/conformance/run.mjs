// Runs the official conformance suite against client.mjs, and judges more strictly than the suite does:
// a warning, a scenario without a check, and a client that fails or hangs all fail the run.
// Arguments replace the usual three runs, as in `npm run conformance -- --scenario auth/dpop`.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const RUNS = [
  ['--requirements', '2025-11-25'],
  ['--requirements', '2026-07-28'],
  ['--suite', 'all'],
];

/** Scenarios whose servers misbehave, so that the right outcome is an error of kind `auth`. */
const MUST_REFUSE = new Set([
  'auth/scope-retry-limit',
  'auth/resource-mismatch',
  'auth/metadata-issuer-mismatch',
  'auth/iss-supported-missing',
  'auth/iss-wrong-issuer',
  'auth/iss-unexpected',
  'auth/iss-normalized',
]);

const manifest = createRequire(import.meta.url).resolve('@modelcontextprotocol/conformance/package.json');
const suite = join(dirname(manifest), 'dist/index.js');

function nodeForSuite() {
  if (parseInt(process.versions.node) >= 22) return process.execPath;
  const named = process.env.NODE_22;
  const version = named && spawnSync(named, ['-p', 'process.versions.node'], { encoding: 'utf8' }).stdout;
  if (parseInt(version) >= 22) return named;
  console.error(
    `The conformance suite needs Node 22 or later, and this is Node ${process.versions.node}.\n` +
      (named ? `NODE_22 is "${named}", which is no such Node.\n` : '') +
      'Install one, for example with `micromamba create -p ~/node22 -c conda-forge nodejs=22`,\n' +
      'and name its program: NODE_22=~/node22/bin/node npm run conformance',
  );
  process.exit(2);
}

/** The suite writes each scenario's results to a folder that is named for it and for the time. */
function readResults(folder) {
  const files = readdirSync(folder, { recursive: true }).filter((file) => file.endsWith('checks.json'));
  return new Map(
    files.map((file) => {
      const stderr = join(folder, dirname(file), 'stderr.txt');
      const scenario = dirname(file)
        .replaceAll('\\', '/')
        .replace(/-\d{4}-\d\d-\d\dT.*$/, '');
      const checks = JSON.parse(readFileSync(join(folder, file), 'utf8'));
      return [scenario, { checks, stderr: existsSync(stderr) ? readFileSync(stderr, 'utf8').trim() : '' }];
    }),
  );
}

function faultsOf(scenario, result) {
  if (!result) return ['left no results'];
  const { checks, stderr } = result;
  const faults = checks
    .filter(({ status }) => status === 'FAILURE' || status === 'WARNING')
    .map((check) => `${check.status} ${check.id}: ${check.errorMessage ?? check.description}`);
  if (!checks.some(({ status }) => status === 'SUCCESS')) faults.push('recorded no passing check');
  const asExpected = MUST_REFUSE.has(scenario) ? stderr.startsWith('McpError (auth)') : stderr === '';
  if (!asExpected) faults.push(`the client said: ${stderr || 'nothing, though it should have refused'}`);
  return faults;
}

function run(node, selection) {
  const folder = mkdtempSync(join(tmpdir(), 'rx-mcp-conformance-'));
  try {
    // The client runs on this Node, whichever the suite needs.
    const command = `"${process.execPath}" client.mjs`;
    const args = [suite, 'client', ...selection, '--command', command, '--timeout', '120000', '--output-dir', folder];
    const cwd = fileURLToPath(new URL('.', import.meta.url));
    const { status, stdout, stderr } = spawnSync(node, args, { cwd, encoding: 'utf8', maxBuffer: 2 ** 28 });
    const results = readResults(folder);
    const scenarios = [...stderr.matchAll(/^Starting scenario: (\S+)/gm)].map((match) => match[1]);
    const failed = scenarios.filter((scenario) => {
      const faults = faultsOf(scenario, results.get(scenario));
      for (const fault of faults) console.log(`  ✗ ${scenario}: ${fault}`);
      return faults.length > 0;
    });
    const checks = [...results.values()]
      .flatMap((result) => result.checks)
      .filter((check) => check.status === 'SUCCESS');
    const passed = scenarios.length - failed.length;
    console.log(`${selection.join(' ')}: ${passed} of ${scenarios.length} scenarios passed (${checks.length} checks)`);

    const announced = Number(/\((\d+) scenarios\)/.exec(stdout)?.[1] ?? 1);
    const troubled = status !== 0 || scenarios.length !== announced || stderr.includes('Client timed out');
    if (troubled && failed.length === 0) console.log(`The suite itself reports trouble:\n${stdout}\n${stderr}`);
    return !troubled && failed.length === 0;
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

const node = nodeForSuite();
const selections = process.argv.length > 2 ? [process.argv.slice(2)] : RUNS;
const outcomes = selections.map((selection) => run(node, selection));
process.exitCode = outcomes.every(Boolean) ? 0 : 1;
