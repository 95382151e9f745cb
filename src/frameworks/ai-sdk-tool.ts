import { dynamicTool, jsonSchema, type JSONSchema7, type JSONValue } from 'ai';
import { toAsyncIterable } from '../client/to-async-iterable.js';
import type { Tool } from '../protocol/types/index.js';
import { argumentsFor, titleOf, type Definition } from '../providers/definition.js';
import { renameKeys } from '../providers/schema-quirks.js';
import { repairSchema } from '../providers/schema-repair.js';
import { withoutBigInts } from '../support/json.js';
import type { JsonObject } from '../support/objects.js';
import { snapshot } from '../support/snapshot.js';
import { toModelOutput } from './ai-sdk-output.js';
import { metadataOf } from './metadata.js';
import type { SourceTool } from './options.js';
import type { Toolbox } from './toolbox.js';

export type McpTool = ReturnType<typeof dynamicTool>;
export type NeedsApproval = (call: { tool: SourceTool; arguments: JsonObject }) => boolean | PromiseLike<boolean>;

/** The fields that follow the server's definition. */
type Fields = Pick<
  Parameters<typeof dynamicTool>[0],
  'title' | 'description' | 'metadata' | 'inputSchema' | 'outputSchema'
>;

export function describing(definition: Definition): Fields {
  const { description, schema, tool } = definition;
  return {
    title: titleOf(tool),
    description,
    metadata: metadataOf(definition) as Record<string, JSONValue>,
    inputSchema: jsonSchema(schema as JSONSchema7, { validate: (input) => fitted(definition, input) }),
    outputSchema: jsonSchema(() => resultSchemaOf(tool)),
  };
}

export function toolOf(name: string, fields: Fields, toolbox: Toolbox, needsApproval?: NeedsApproval): McpTool {
  const output = toolbox.outputOf(name);
  /** All but the last value become preliminary results. */
  async function* stream(input: unknown, signal: AbortSignal | undefined) {
    for await (const event of toAsyncIterable(toolbox.stream(name, input, { signal }), { overflow: 'drop-oldest' })) {
      yield event.type === 'result' ? output.throwIfFailed(event.result) : event;
    }
  }
  const call = async (input: unknown, signal: AbortSignal | undefined) =>
    output.throwIfFailed(await toolbox.call(name, input, { signal }));

  return dynamicTool({
    ...fields,
    // Strict mode, which Mastra turns on for OpenAI, admits no free-form `arguments`.
    ...(toolbox.menu.isRunner(name) && { strict: false }),
    ...(needsApproval && { needsApproval: (input: unknown) => ask(needsApproval, toolbox, name, input) }),
    // Mastra, known by its `requestContext`, awaits a tool and would take a stream for the result.
    execute: (input, options) => ('requestContext' in options ? call : stream)(input, options.abortSignal),
    toModelOutput: (given) => toModelOutput(given, output),
  });
}

/** The SDK asks for approval of what this gives, so a rule on `force === true` is not passed by `"true"`. */
function fitted(definition: Definition, input: unknown) {
  try {
    // The SDK stores this as JSON. The call fits it once more, which makes the bigints again.
    const fit = withoutBigInts(argumentsFor(definition, input));
    return { success: true, value: renameKeys(fit, new Map(definition.aliases)) } as const;
  } catch (error) {
    return { success: false, error: error as Error } as const;
  }
}

/** Code mode shows it to the model as the type that a call gives. It checks nothing. */
function resultSchemaOf({ outputSchema }: Tool): JSONSchema7 {
  const block = { type: 'object', properties: { type: { type: 'string' }, text: { type: 'string' } } } as const;
  const content = { type: 'array', items: block } as const;
  if (outputSchema?.type !== 'object') return { type: 'object', properties: { content }, required: ['content'] };
  const { $defs, ...structuredContent } = repairSchema(outputSchema);
  const properties = { content, structuredContent };
  return { type: 'object', properties, required: Object.keys(properties), $defs } as JSONSchema7;
}

function ask(needsApproval: NeedsApproval, toolbox: Toolbox, name: string, input: unknown) {
  const call = toolbox.menu.realCall(name, input);
  // A tool that is unknown now may be listed by the time of the call, so in doubt a person is asked.
  return call ? needsApproval(snapshot(call)) : !toolbox.menu.isSearch(name);
}
