import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import ts from 'typescript';
import { compile, problemsIn } from './typescript.js';

// Inside the package, so that `rx-mcp` resolves to its build.
const scratch = 'results/frameworks';
const SOURCE = `
import { Agent, setTracingDisabled } from '@openai/agents';
import { ToolLoopAgent } from 'ai';
import { createAgent } from 'langchain';
import * as aiSdk from 'rx-mcp/ai-sdk';
import { loadConfig, McpHub } from 'rx-mcp/hub';
import * as langchain from 'rx-mcp/langchain';
import { mcpServer } from 'rx-mcp/openai-agents';
import { tracing } from 'rx-mcp/otel';
import { searchable } from 'rx-mcp/search';

// Only type-checked.
export async function agents(hub: McpHub) {
  new ToolLoopAgent({ model: 'unused', tools: await aiSdk.mcpTools(hub) });
  const tools = await aiSdk.mcpTools(searchable(hub, { alwaysLoad: ['read'] }));
  new ToolLoopAgent({ model: 'unused', tools, toolApproval: { files__read: 'user-approval', call_tool: 'denied' } });
  // @ts-expect-error The model calls it as call_tool, so this rule would never be asked.
  new ToolLoopAgent({ model: 'unused', tools, toolApproval: { files__wipe: 'user-approval' } });
  // @ts-expect-error The same, where the compiler could infer the names from their use.
  new ToolLoopAgent({ model: 'unused', tools: await aiSdk.mcpTools(searchable(hub)), toolApproval: { wipe: 'denied' } });
  createAgent({ model: 'unused', tools: await langchain.mcpTools(hub), middleware: [await langchain.mcpMiddleware(hub)] });
  new Agent({ name: 'unused', mcpServers: [await mcpServer(hub)] });
}

async function main() {
  setTracingDisabled(true);
  const hub = new McpHub(await loadConfig('docs/examples/mcp.json'), { interceptors: [tracing()] });
  const name = 'everything__echo';
  console.log((await aiSdk.mcpTools(hub))[name].type);
  console.log(await (await langchain.mcpTools(hub)).find((tool) => tool.name === name)?.invoke({ message: 'one' }));
  console.log((await (await mcpServer(hub)).callTool(name, { message: 'two' }))[0].text);
  hub.close();
}
void main();
`;

beforeAll(() => mkdirSync(scratch, { recursive: true }));
afterAll(() => rmSync(scratch, { recursive: true }));

test('the adapters and tracing type-check and run from CommonJS', () => {
  writeFileSync(`${scratch}/main.cts`, SOURCE);
  const program = compile([`${scratch}/main.cts`], { module: ts.ModuleKind.NodeNext, types: ['node'], noEmit: false });
  expect(problemsIn(program)).toEqual([]);
  program.emit();
  const output = execFileSync(process.execPath, [`${scratch}/main.cjs`], { env: { PATH: process.env.PATH } });
  expect(String(output)).toBe('dynamic\nEcho: one\nEcho: two\n');
});
