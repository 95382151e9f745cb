import { filter, firstValueFrom, tap } from 'rxjs';
import type { HubTool } from '../../hub/index.js';
import { McpError, type CallToolResult, type ContentBlock, type ElicitUrlRequest } from '../../index.js';
import { requiredOf } from '../../providers/schema-parts.js';
import { fieldsOf, isObject, type JsonObject } from '../../support/objects.js';
import { redactData } from '../../support/secrets.js';
import { Status } from '../failure.js';
import { argumentsFor } from '../input/arguments.js';
import { parseOperands } from '../input/operands.js';
import type { Options } from '../invocation.js';
import { binaryIn, printResult, saveBlocks, textIn } from '../output/content.js';
import { prepareFolder } from '../output/save.js';
import { signatureOf } from '../output/signature.js';
import type { Run } from '../run.js';
import type { Connection } from '../servers/connection.js';
import { lookUp } from '../servers/look-up.js';
import { ask } from '../terminal/keyboard.js';
import { progressDisplay } from '../terminal/progress.js';
import { askToVisit } from '../terminal/questions.js';
import { redact, say } from '../terminal/stderr.js';
import { printJson } from '../terminal/stdout.js';

/** Revision 2025-11-25 refuses a call with this code until the user has visited some pages. */
const VISIT_REQUIRED = -32042;

export async function call(run: Run): Promise<number> {
  const [name = '', ...operands] = run.operands;
  const given = parseOperands(operands);
  const { connection, item: tool } = await lookUp(run, await run.target(), 'tool', name);
  const args = await argumentsFor(tool.inputSchema, given);
  prepareFolder(run.options.save);

  const result = await send(connection, tool, args).catch(async (error: unknown) => {
    if (await visitsPagesOf(error, { server: tool.server, signal: run.signal })) return send(connection, tool, args);
    throw error;
  });
  if (!result.isError) {
    printResult({ result, blocks: blocksOf(result, run.options), done: 'The tool has run' }, run.options);
    return Status.ok;
  }
  printFailure(result, run.options);
  if (requiredOf(tool.inputSchema).some((key) => !Object.hasOwn(args, key)))
    say(`Usage: rx-mcp call ${signatureOf(name, tool.inputSchema)}`);
  return Status.failed;
}

async function send(connection: Connection, tool: HubTool, args: JsonObject): Promise<CallToolResult> {
  const events$ = connection.hub.callToolStream(
    { name: tool.name, arguments: args },
    connection.patiently(tool.server),
  );
  const result$ = events$.pipe(
    tap(progressDisplay()),
    filter((event) => event.type === 'result'),
  );
  return (await firstValueFrom(result$)).result;
}

/** Whether the error asks for visits, and the user has made them all. */
async function visitsPagesOf(error: unknown, asker: { server: string; signal: AbortSignal }): Promise<boolean> {
  const pages = error instanceof McpError && error.code === VISIT_REQUIRED && fieldsOf(error.data).elicitations;
  if (!Array.isArray(pages) || pages.length === 0 || !pages.every(isPage)) return false;
  for (const page of pages) if ((await askToVisit(page, asker)).action !== 'accept') return false;
  return ask('Press Enter when you are done there.', asker.signal).then(
    () => true,
    () => false,
  );
}

function isPage(value: unknown): value is ElicitUrlRequest {
  return isObject(value) && typeof value.url === 'string' && typeof value.message === 'string';
}

/** The structured content stands in for text, but would spoil the bytes of a lone image. */
function blocksOf({ content, structuredContent }: CallToolResult, options: Options): ContentBlock[] {
  const isBytes = content.length === 1 && content.every(binaryIn) && options.save === undefined;
  const hasText = (block: ContentBlock) => block.type === 'text' && block.text !== '';
  if (structuredContent === undefined || isBytes || content.some(hasText)) return content;
  return [...content, { type: 'text', text: JSON.stringify(structuredContent, undefined, 2) }];
}

/** A tool's complaint is no data for the next command in a pipe, and may quote the credentials that it refuses. */
function printFailure(result: CallToolResult, options: Options): void {
  const words = result.content.map(textIn).join('\n') || JSON.stringify(result.structuredContent);
  if (options.json) printJson(redactData(result, redact));
  say(words ? `The tool failed: ${words}` : 'The tool failed, and did not say why.');
  saveBlocks(result.content, options);
}
