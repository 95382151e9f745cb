// Holds a tool's `structuredContent` to the schema that the tool has for its caller.
import { validateJson } from '../../protocol/json-schema/index.js';
import type { CallToolResult, JsonSchema, Tool } from '../../protocol/types.js';
import { writeRounded } from '../../support/json.js';
import { excerpt, messageOf } from '../../support/objects.js';
import type { JsonSchemaValidator, Validation } from '../options.js';
import type { KnownTool } from './known-tool.js';
import { misfit } from './standard-schema.js';

const unusableSchemas = new WeakSet<object>();

/** Rejects if the result does not fit. One that is known at once to fit gets no promise. */
export function checkOutput(result: CallToolResult, tool: KnownTool): Promise<void> | undefined {
  const { name, hint } = tool;
  const { report } = tool.partition.parts.reporter;
  if (result.structuredContent === undefined) {
    if (hint?.outputSchema)
      report('schema', `the tool "${name}" has an outputSchema, but returned no structuredContent`);
    return undefined;
  }
  const isInDoubt = hint ? faultBy(hint, result, tool) : !tool.lists.unlisted?.has(name);
  return isInDoubt ? confirm(isInDoubt, result, tool) : undefined;
}

async function confirm(isInDoubt: unknown, result: CallToolResult, tool: KnownTool): Promise<void> {
  if (!(await isInDoubt)) return;
  const own = (await tool.doubt()) ?? tool.current;
  if (!own) return tool.lists.note('unlisted', tool.name);
  const fault = await faultBy(own, result, tool);
  if (fault) throw misfit("the tool's outputSchema", fault, result);
}

/** Only an application's validator makes this a promise. */
function faultBy({ name, outputSchema }: Tool, { structuredContent }: CallToolResult, { lists, partition }: KnownTool) {
  if (!outputSchema || unusableSchemas.has(outputSchema)) return undefined;
  const giveUp = (error: unknown): undefined => {
    unusableSchemas.add(outputSchema);
    const why = excerpt(messageOf(error), 200);
    const { report } = partition.parts.reporter;
    report('schema', `results of "${name}" go unchecked, as its outputSchema cannot be applied: ${why}`);
  };
  try {
    return lists.validator
      ? askValidator(lists.validator, outputSchema, structuredContent).then(faultIn).catch(giveUp)
      : faultIn(validateJson(outputSchema, structuredContent, { wasReceived: true }));
  } catch (error) {
    return giveUp(error);
  }
}

function faultIn({ valid, errorMessage = 'it is not valid' }: Validation): string | undefined {
  return valid ? undefined : excerpt(errorMessage);
}

/** An application's validator does not know that a long string of digits may have been an integer. */
async function askValidator(validate: JsonSchemaValidator, schema: JsonSchema, value: unknown): Promise<Validation> {
  const verdict = await validate(schema, value);
  if (verdict.valid) return verdict;
  const json = writeRounded(value);
  return json === JSON.stringify(value) ? verdict : validate(schema, JSON.parse(json));
}
