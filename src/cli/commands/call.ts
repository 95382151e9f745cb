// The commands that send one request and print its result.
import { filter, firstValueFrom, tap } from 'rxjs';
import type { CallToolResult, ContentBlock, ElicitUrlRequest } from '../../index.js';
import { elicitationsIn } from '../../protocol/errors.js';
import { MISFIT_NOTE, misfitIn } from '../../providers/error-details.js';
import { requiredOf } from '../../providers/schema-parts.js';
import { asText, fieldsOf, isObject, mapStrings, mapValues, raise } from '../../support/objects.js';
import { binaryIn, printResource, printResult, saveBlocks, textIn } from '../content.js';
import { Status } from '../failure.js';
import { parseOperands } from '../input/arguments.js';
import { schemaOfPrompt, signatureOf } from '../input/signature.js';
import type { Options } from '../options.js';
import { promptsOf, toolsOf, type Run } from '../run.js';
import { ask, askToVisit, questionHandlers } from '../terminal/questions.js';
import { printJson, progressDisplay, redact, say } from '../terminal/streams.js';

export async function call(run: Run): Promise<number | void> {
  const { options, signal } = run;
  const [name = '', ...operands] = run.operands;
  const argumentsFor = parseOperands(operands);
  const { connection, item: tool } = await run.lookUp(await run.target(), 'tool', name, toolsOf);
  const args = await argumentsFor(tool.inputSchema);

  const result$ = connection.hub
    .callToolStream({ name: tool.name, arguments: args }, connection.patiently(tool.server, tool.originalName))
    .pipe(
      tap(progressDisplay()),
      filter((event) => event.type === 'result'),
    );
  const { result } = await firstValueFrom(result$)
    .catch(async (error) =>
      (await visitsPagesOf(error, tool.server, signal)) ? firstValueFrom(result$) : raise(error),
    )
    .catch((error) => {
      const result = misfitIn(error) ?? raise(error);
      say(MISFIT_NOTE);
      return { result };
    });
  if (!result.isError) return printResult(result, blocksOf(result, options), 'The tool has run', options);

  // A tool's complaint is no data for the next command in a pipe, and may quote the credentials that it refuses.
  const words = result.content.map(textIn).join('\n') || JSON.stringify(result.structuredContent);
  if (options.json) printJson(mapStrings(result, redact));
  say(words ? `The tool failed: ${words}` : 'The tool failed, and did not say why.');
  saveBlocks(result.content, options);
  if (requiredOf(tool.inputSchema).some((key) => !Object.hasOwn(args, key)))
    say(`Usage: rx-mcp call ${signatureOf(name, tool.inputSchema)}`);
  return Status.failed;
}

/** Whether the error asks for visits, as revision 2025-11-25 does, and the user has made them all. */
async function visitsPagesOf(error: unknown, server: string, signal: AbortSignal): Promise<boolean> {
  const pages: unknown[] = elicitationsIn(fieldsOf(error));
  if (pages.length === 0 || !pages.every(isPage)) return false;
  for (const page of pages) if ((await askToVisit(page, { server, signal })).action !== 'accept') return false;
  return ask('Press Enter when you are done there.', signal).then(
    () => true,
    () => false,
  );
}

function isPage(value: unknown): value is ElicitUrlRequest {
  return isObject(value) && typeof value.url === 'string' && typeof value.message === 'string';
}

/** The structured content stands in for text, but would spoil the bytes of a lone image. */
function blocksOf({ content, structuredContent }: CallToolResult, options: Options): ContentBlock[] {
  const isBytes = content.length === 1 && content.every(binaryIn) && !options.save;
  const hasText = (block: ContentBlock) => block.type === 'text' && block.text !== '';
  if (structuredContent === undefined || isBytes || content.some(hasText)) return content;
  return [...content, { type: 'text', text: JSON.stringify(structuredContent, undefined, 2) }];
}

export async function prompt(run: Run): Promise<void> {
  const [name = '', ...operands] = run.operands;
  const argumentsFor = parseOperands(operands);
  const { connection, item } = await run.lookUp(await run.target(), 'prompt', name, promptsOf);
  const request = { name: item.name, arguments: mapValues(await argumentsFor(schemaOfPrompt(item)), asText) };
  const result = await connection.hub.promises.getPrompt(request, connection.patiently(item.server));
  // A prompt that is the user's alone can be piped to a model as it is.
  const isDialogue = result.messages.some(({ role }) => role !== 'user');
  const blocks = result.messages.flatMap(({ role, content }): ContentBlock[] =>
    isDialogue ? [{ type: 'text', text: `[${role}]` }, content] : [content],
  );
  printResult(result, blocks, 'The server has given the prompt', run.options);
}

export async function read(run: Run): Promise<void> {
  const [uri = ''] = run.operands;
  const connection = run.connect(await run.target(), questionHandlers());
  const readFrom = (server?: string) =>
    connection.hub.promises.readResource({ uri, server }, connection.patiently(server));
  printResource(await connection.withResource(uri, readFrom), run.options);
}
