import type { HubTool } from '../../hub/index.js';
import { excerpt } from '../../support/objects.js';
import { Status } from '../failure.js';
import { schemaOfPrompt, signatureOf } from '../input/signature.js';
import { promptsOf, type Run, toolsOf } from '../run.js';
import type { Target } from '../servers/target.js';
import { indent, oneLine } from '../terminal/printable.js';
import { print, printJson, say } from '../terminal/streams.js';
import { describeTool, toolsType } from '../types/tools-type.js';

const SUMMARY_LENGTH = 110;

export async function list(run: Run): Promise<number | void> {
  const [name] = run.operands;
  const target = await run.target();
  if (name === undefined) return listAll(run, target);
  return target.isServerName(name) ? listAll(run, target.only([name])) : showTool(run, target, name);
}

async function listAll(run: Run, target: Target): Promise<number> {
  const { options } = run;
  const connection = run.connect(target, { reconnect: false });
  const { hub } = connection;
  const wantsAll = !options.tools && !options.resources && !options.prompts;
  const wantsResources = wantsAll || options.resources;
  const [tools, resources, resourceTemplates, prompts] = await Promise.all([
    (wantsAll || options.tools) && toolsOf(hub).then(connection.named),
    wantsResources && hub.promises.listResources().then((all) => all.resources),
    wantsResources && hub.promises.listResourceTemplates().then((all) => all.resourceTemplates),
    (wantsAll || options.prompts) && promptsOf(hub).then(connection.named),
  ]);
  const from = (server: string) => (target.sole ? '' : ` (${server})`);
  const sections = [
    section('Tools', tools, (tool) => signatureOf(tool.name, tool.inputSchema)),
    section('Resources', resources, ({ uri, server }) => uri + from(server)),
    section('Resource templates', resourceTemplates, ({ uriTemplate, server }) => uriTemplate + from(server)),
    section('Prompts', prompts, (prompt) => signatureOf(prompt.name, schemaOfPrompt(prompt))),
  ].filter(Boolean);

  if (options.json) printJson({ tools, resources, resourceTemplates, prompts });
  else if (sections.length > 0) print(sections.join('\n\n'));
  const status = connection.reportFailures();
  if (status === Status.ok && sections.length === 0) say('There is nothing to list.');
  return status;
}

function section<Item extends { title?: string; description?: string }>(
  heading: string,
  items: Item[] | undefined,
  headline: (item: Item) => string,
): string {
  const lines = (items ?? []).flatMap((item) => {
    const summary = excerpt((item.description ?? item.title ?? '').trim(), SUMMARY_LENGTH);
    return [`  ${oneLine(headline(item))}`, ...(summary ? [`      ${summary}`] : [])];
  });
  return lines.length > 0 ? [`${heading}:`, ...lines].join('\n') : '';
}

async function showTool(run: Run, target: Target, name: string): Promise<void> {
  const { connection, item } = await run.lookUp(target, 'tool', name, toolsOf);
  const [tool] = connection.named([item]) as [HubTool];
  const parts = [signatureOf(tool.name, tool.inputSchema), indent(tool.description?.trim() ?? ''), describeTool(tool)];
  if (run.options.json) printJson(tool);
  else print(parts.filter(Boolean).join('\n\n'));
}

export async function types(run: Run): Promise<number> {
  const connection = run.connect(await run.target(run.operands), { reconnect: false });
  await connection.assertAvailable();
  print(toolsType(connection.named(await toolsOf(connection.hub))));
  return connection.reportFailures();
}
