// The server scenarios that each revision requires, through `serve`.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { McpAsyncClient } from 'rx-mcp';
import { serve } from 'rx-mcp/server';
import { refusingWithoutSampling, upstream } from '../conformance/upstream.mjs';

const SUITE = 'node_modules/@modelcontextprotocol/conformance/dist/index.js';

/** docs/serving.md says why these cannot apply. */
const NOT_APPLICABLE = {
  '2025-11-25': ['dns-rebinding-protection', 'logging-set-level', 'server-sse-polling', 'tools-call-with-logging'],
  '2026-07-28': [
    'dns-rebinding-protection',
    'http-custom-header-server-validation',
    'input-required-result-basic-elicitation',
    'input-required-result-basic-list-roots',
    'input-required-result-ignore-extra-params',
    'input-required-result-multiple-input-requests',
  ],
};

let served, server;
beforeAll(async () => {
  served = serve(new McpAsyncClient(upstream, { interceptors: [refusingWithoutSampling] }));
  server = createServer(toNodeHandler({ fetch: (request) => served.fetch(request) }));
  await once(server.listen(0, '127.0.0.1'), 'listening');
});
afterAll(async () => {
  await served.close();
  server.close().closeAllConnections();
});

test.each(Object.keys(NOT_APPLICABLE))(
  '%s',
  async (revision) => {
    const folder = mkdtempSync(join(tmpdir(), 'rx-mcp-conformance-'));
    const url = `http://127.0.0.1:${server.address().port}/mcp`;
    const args = [SUITE, 'server', '--url', url, '--requirements', revision, '--output-dir', folder];
    await once(execFile(process.env.NODE_22 ?? process.execPath, args, { maxBuffer: 2 ** 28 }), 'close');
    const results = readdirSync(folder).map((name) => ({
      scenario: name.replace(/^server-|-\d{4}-\d\d-\d\dT.*$/g, ''),
      checks: JSON.parse(readFileSync(join(folder, name, 'checks.json'), 'utf8')),
    }));
    rmSync(folder, { recursive: true });
    const hasPassed = ({ checks }) =>
      checks.some(({ status }) => status === 'SUCCESS') && !checks.some(({ status }) => /FAILURE|WARNING/.test(status));
    const judged = results.filter(({ scenario }) => !scenario.startsWith('tasks-'));
    const failed = judged.filter((result) => !hasPassed(result)).map(({ scenario }) => scenario);
    expect(failed.sort()).toEqual(NOT_APPLICABLE[revision]);
    expect(judged).toHaveLength(revision === '2025-11-25' ? 33 : 40);
  },
  100_000,
);
