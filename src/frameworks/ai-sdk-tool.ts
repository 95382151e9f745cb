import * as ai from 'ai';
import { dynamicTool, jsonSchema, type JSONSchema7, type JSONValue } from 'ai';
import { map } from 'rxjs';
import { toAsyncIterable } from '../client/to-async-iterable.js';
import type { CallToolResult, Tool } from '../protocol/types.js';
import { APP_MIME_TYPE, appUriOf, isAppUri } from '../protocol/ui-meta.js';
import { renameKeys, titleOf, type Definition } from '../providers/definition.js';
import { PDF, type Media } from '../providers/media.js';
import { goesAsValue, textOrBlocks } from '../providers/result-parts.js';
import { repairSchema } from '../providers/schema-repair.js';
import { withoutBigInts } from '../support/json.js';
import { fieldsOf, isObject, snapshot, type JsonObject } from '../support/objects.js';
import { metadataOf, type ModelOutput } from './model-output.js';
import type { ModelTools } from './model-tools.js';
import type { SourceTool } from './options.js';

export type McpTool = ReturnType<typeof dynamicTool>;
export type NeedsApproval = (call: { tool: SourceTool; arguments: JsonObject }) => boolean | PromiseLike<boolean>;

/** @internal The fields that follow the server's definition. */
export function describing(definition: Definition) {
  const { description, tool } = definition;
  return {
    title: titleOf(tool),
    description,
    metadata: Object.assign(metadataOf(tool), appMetadataOf(tool)) as Record<string, JSONValue>,
    inputSchema: jsonSchema(() => snapshot(definition.schema) as JSONSchema7, {
      validate: (input) => fitted(definition, input),
    }),
    outputSchema: jsonSchema(() => resultSchemaOf(tool)),
  };
}

/** @internal */
export function toolOf(
  name: string,
  fields: ReturnType<typeof describing>,
  modelTools: ModelTools,
  needsApproval?: NeedsApproval,
): McpTool {
  const output = modelTools.outputOf(name);
  const tool = dynamicTool({
    execute(input, options) {
      const signal = options.abortSignal;
      // Mastra, known by its `requestContext`, awaits a tool and would take a stream for the result.
      if ('requestContext' in options)
        return modelTools.call(name, input, { signal }).then((result) => output.throwIfFailed(result));
      // All but the last value become preliminary results.
      const values$ = modelTools
        .stream(name, input, { signal })
        .pipe(map((event) => (event.type === 'result' ? output.throwIfFailed(event.result) : event)));
      return toAsyncIterable(values$, { overflow: 'drop-oldest' });
    },
    toModelOutput: (given) => toModelOutput(given, output),
    ...fields,
  });
  // Strict mode, which Mastra turns on for OpenAI, admits no free-form `arguments`.
  if (modelTools.isRunner(name)) tool.strict = false;
  if (needsApproval)
    tool.needsApproval = (input) => {
      const call = modelTools.realCall(name, input);
      // A tool that is unknown now may be listed by the time of the call, so in doubt a person is asked.
      return call ? needsApproval(snapshot(call)) : !modelTools.isSearch(name);
    };
  return tool;
}

/** Where `@ai-sdk/react` looks for a tool's app. It shows none whose `visibility` has a value that it does not know. */
function appMetadataOf(tool: Tool) {
  const resourceUri = appUriOf(tool);
  if (!isAppUri(resourceUri)) return undefined;
  const app: JsonObject = { ...snapshot(fieldsOf(tool._meta?.ui)), resourceUri, mimeType: APP_MIME_TYPE };
  if (app.visibility) app.visibility = [app.visibility].flat().filter((each) => each === 'model' || each === 'app');
  return { app };
}

/** The SDK asks for approval of what this gives, so a rule on `force === true` is not passed by `"true"`. */
function fitted(definition: Definition, input: unknown) {
  try {
    const fit = definition.argumentsFor(input);
    // The SDK stores this as JSON. The call fits it once more, which makes the bigints again.
    const value = renameKeys(fit === input ? fit : withoutBigInts(fit), definition.aliases);
    return { success: true, value } as const;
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

type Output = ai.ToolResultPart['output'];

const STOPPED =
  'The call was stopped before it had finished, and has no result. The tool may have done part of its work.';

/** The SDK gives `{ output }`, and Mastra the result itself. In a chat that was stopped, the output is progress. */
function toModelOutput(given: { output?: unknown }, reader: ModelOutput): Output {
  const isMastra = 'content' in given;
  const output = isMastra ? given : given.output;
  if (!isObject(output) || (!output.content && (output.type === 'progress' || output.type === 'status'))) {
    return { type: 'error-text', value: STOPPED };
  }
  const result = output as CallToolResult;
  // `ai` 6 and Mastra lack the `file` part, and `ai` 7 prints a warning for the older ones. `isStepCount` came with 7.
  const partOf = (media: Media) => (!isMastra && 'isStepCount' in ai ? filePart(media) : olderPart(media));
  const value = textOrBlocks(reader.partsOf(result), partOf);
  if (typeof value !== 'string') return { type: 'content', value };
  return goesAsValue(value, result.structuredContent)
    ? { type: 'json', value: result.structuredContent as JSONValue }
    : { type: 'text', value };
}

function filePart({ mimeType: mediaType, data }: Media) {
  return { type: 'file', mediaType, data: { type: 'data', data } } as const;
}

function olderPart({ mimeType: mediaType, data }: Media) {
  return { type: mediaType === PDF ? 'file-data' : 'image-data', mediaType, data } as const;
}
