import type { $ZodType } from 'zod/v4/core';
import { isObject } from '../support/objects.js';
import { conform } from './conform.js';
import type { Report } from './diagnostic.js';
import { McpError } from './errors.js';
import * as repairs from './repairs.js';
import * as schemas from './schemas.js';
import type * as T from './types/index.js';

export type Capability = 'tools' | 'resources' | 'resources.subscribe' | 'prompts' | 'completions' | 'logging';

/** A request method, and how to read its result. */
export interface Method<Result> {
  readonly name: string;
  /** What the server must offer. */
  readonly capability?: Capability;
  /** Makes a raw result fit the type, or throws an `McpError`. */
  read(raw: unknown, report: Report): Result;
}

export interface ListMethod<Result, Item> extends Method<Result> {
  readonly field: string;
  /** Tells entries apart, when a server repeats a page. */
  identify(item: Item): string;
}

function method<Result>(
  name: string,
  capability: Capability,
  schema: $ZodType,
  repair: repairs.Repair,
  fitsOnceRepaired?: (repaired: Result) => boolean,
): Method<Result> {
  const what = `${name} result`;
  return {
    name,
    capability,
    read(raw, report) {
      let oddities: Set<string> | undefined;
      const repaired = repair(raw, (oddity) => (oddities ??= new Set()).add(oddity));
      if (oddities) report('malformed', `repaired the ${what}: ${[...oddities].join('; ')}`);
      return fitsOnceRepaired?.(repaired as Result) ? (repaired as Result) : conform(schema, repaired, what, report);
    },
  };
}

const { listOf } = repairs;

export const LIST_TOOLS: ListMethod<T.ListToolsResult, T.Tool> = {
  ...method('tools/list', 'tools', schemas.listToolsResult, listOf('tools', repairs.withInputSchema)),
  field: 'tools',
  identify: (tool) => tool.name,
};

export const LIST_RESOURCES: ListMethod<T.ListResourcesResult, T.Resource> = {
  ...method('resources/list', 'resources', schemas.listResourcesResult, listOf('resources', repairs.withName)),
  field: 'resources',
  identify: (resource) => resource.uri,
};

export const LIST_RESOURCE_TEMPLATES: ListMethod<T.ListResourceTemplatesResult, T.ResourceTemplate> = {
  ...method(
    'resources/templates/list',
    'resources',
    schemas.listResourceTemplatesResult,
    listOf('resourceTemplates', repairs.withName),
  ),
  field: 'resourceTemplates',
  identify: (template) => template.uriTemplate,
};

export const LIST_PROMPTS: ListMethod<T.ListPromptsResult, T.Prompt> = {
  ...method('prompts/list', 'prompts', schemas.listPromptsResult, listOf('prompts')),
  field: 'prompts',
  identify: (prompt) => prompt.name,
};

/** The repair has settled the required fields, so a result without optional ones needs no second look. */
function isBareResult({ _meta, isError, content }: T.CallToolResult): boolean {
  const isBare = (block: { _meta?: unknown; annotations?: unknown; mimeType?: unknown }) =>
    block._meta === undefined && block.annotations === undefined && block.mimeType === undefined;
  return _meta === undefined && isError !== null && content.every(isBare);
}

export const CALL_TOOL = method('tools/call', 'tools', schemas.callToolResult, repairs.toolResult, isBareResult);
export const READ_RESOURCE = method<T.ReadResourceResult>(
  'resources/read',
  'resources',
  schemas.readResourceResult,
  listOf('contents', repairs.withOnePayload),
);
export const GET_PROMPT = method<T.GetPromptResult>(
  'prompts/get',
  'prompts',
  schemas.getPromptResult,
  listOf('messages', repairs.withContentBlock),
);
export const COMPLETE = method<T.CompleteResult>(
  'completion/complete',
  'completions',
  schemas.completeResult,
  repairs.completion,
);

/** A method whose result is handed over as it came. */
export function customMethod<Result>(name: string): Method<Result> {
  return { name, read: (raw) => raw as Result };
}

/** A paged method whose entries, in `field`, are handed over as they came. */
export function customList<Result>(name: string, field: string): ListMethod<Result, unknown> {
  return {
    name,
    field,
    identify: (item) => JSON.stringify(item),
    read(raw, report) {
      const page = listOf(field)(raw, (oddity) => report('malformed', `repaired the ${name} result: ${oddity}`));
      if (!isObject(page) || !Array.isArray(page[field]))
        throw new McpError('protocol', `"${field}" in the result is no array`, { delivery: 'unknown' });
      const { nextCursor, ...rest } = page;
      return (typeof nextCursor === 'string' ? page : rest) as Result;
    },
  };
}

const READS = new Set([
  ...[LIST_TOOLS, LIST_RESOURCES, LIST_RESOURCE_TEMPLATES, LIST_PROMPTS, READ_RESOURCE, GET_PROMPT, COMPLETE].map(
    ({ name }) => name,
  ),
  ...[
    'ping',
    'server/discover',
    'logging/setLevel',
    'tasks/get',
    'tasks/result',
    'tasks/list',
    'tasks/update',
    'tasks/cancel',
  ],
]);

/** Whether running a method twice does no more than running it once. */
export function isRepeatable(name: string): boolean {
  return READS.has(name);
}
