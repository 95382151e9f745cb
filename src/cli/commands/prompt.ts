import type { ContentBlock } from '../../index.js';
import { asText, mapValues } from '../../support/objects.js';
import { Status } from '../failure.js';
import { argumentsFor } from '../input/arguments.js';
import { parseOperands } from '../input/operands.js';
import { printResult } from '../output/content.js';
import { prepareFolder } from '../output/save.js';
import { schemaOfPrompt } from '../output/signature.js';
import type { Run } from '../run.js';
import { lookUp } from '../servers/look-up.js';

export async function prompt(run: Run): Promise<number> {
  const { options } = run;
  const [name = '', ...operands] = run.operands;
  const given = parseOperands(operands);
  const { connection, item } = await lookUp(run, await run.target(), 'prompt', name);
  const values = await argumentsFor(schemaOfPrompt(item), given);
  const texts = mapValues(values, asText);
  prepareFolder(options.save);

  const request = { name: item.name, arguments: texts };
  const result = await connection.hub.promises.getPrompt(request, connection.patiently(item.server));
  // A prompt that is the user's alone can be piped to a model as it is.
  const isDialogue = result.messages.some(({ role }) => role !== 'user');
  const blocks = result.messages.flatMap(({ role, content }): ContentBlock[] =>
    isDialogue ? [{ type: 'text', text: `[${role}]` }, content] : [content],
  );
  printResult({ result, blocks, done: 'The server has given the prompt' }, options);
  return Status.ok;
}
