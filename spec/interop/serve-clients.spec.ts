// Other people's clients, with server-everything behind `serve`.
import { execFile } from 'node:child_process';
import { resolve } from 'node:path';
import { promisify } from 'node:util';
import { mcpToTool } from '@google/genai';
import { loadMcpTools, MultiServerMCPClient } from '@langchain/mcp-adapters';
import { McpHub } from 'rx-mcp/hub';
import { serve } from 'rx-mcp/server';
import { shell } from '../cli/shell.js';
import { closing, official } from '../serve/support.js';
import { everythingOverStdio as demo } from '../support/everything.js';
import { findProgram } from './programs.js';

const SUM = 'The sum of 19 and 23 is 42.';
const ARGUMENTS = { a: 19, b: 23 };
const python = findProgram(
  'FASTMCP_PYTHON',
  ['python3', 'python'],
  ['-c', 'import mcp'],
  'No Python with mcp was found. Install one with "micromamba create -n fastmcp -c conda-forge fastmcp"',
);

const inMemory = async (kind) =>
  (await official(kind, closing(serve(new McpHub({ mcpServers: { demo } }))).transport())).client;
const serveCommand = (rx) => [resolve('dist/cli/rx-mcp.js'), 'serve', '--config', rx.path(rx.config({ demo })[1])];
const sumBy = async (tools) =>
  JSON.stringify(await tools.find(({ name }) => name.endsWith('demo__get-sum')).invoke(ARGUMENTS));

test("Gemini's mcpToTool declares and calls the tools", async () => {
  const callable = mcpToTool(await inMemory('1'));
  expect((await callable.tool()).functionDeclarations.map(({ name }) => name)).toContain('demo__get-sum');
  const [{ functionResponse }] = await callable.callTool([{ name: 'demo__get-sum', args: ARGUMENTS }]);
  expect(functionResponse.response.content[0].text).toBe(SUM);
});

test("LangChain's adapters take a client in memory, and start the command", async () => {
  expect(await sumBy(await loadMcpTools('hub', await inMemory('2, modern')))).toContain(SUM);
  const hub = { transport: 'stdio', command: process.execPath, args: serveCommand(shell()), stderr: 'ignore' };
  expect(await sumBy(await closing(new MultiServerMCPClient({ mcpServers: { hub } })).getTools())).toContain(SUM);
});

test.each(['stdio', 'HTTP'])("Python's mcp lists, calls, reads and is asked, over %s", async (way) => {
  const rx = shell({ RX_MCP_SERVE_TOKEN: 'chosen' });
  let target = [process.execPath, ...serveCommand(rx)];
  if (way === 'HTTP') {
    const serving = rx.start(...target.slice(2), '--http', '0');
    await serving.shows('/mcp');
    target = [/http:\S+/.exec(serving.seen.stderr)[0], 'chosen'];
  }
  const { stdout } = await promisify(execFile)(python, ['spec/interop/fixtures/mcp_client.py', ...target]);
  expect(JSON.parse(stdout)).toEqual({
    tools: expect.arrayContaining(['demo__echo']),
    sum: SUM,
    asked: expect.stringContaining('declined'),
    contents: 1,
  });
});
