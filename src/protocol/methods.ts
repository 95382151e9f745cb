import { asText, fieldsOf, isObject, mapValues } from '../support/objects.js';
import {
  completion,
  conform,
  listOf,
  toolResult,
  withContentBlock,
  withInputSchema,
  withName,
  withOnePayload,
  type Repair,
  type RepairEntry,
} from './repairs.js';
import { protocolError, type Report } from './errors.js';
import { RESULTS } from './schemas.js';
import type * as T from './types.js';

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

type Substance = keyof typeof RESULTS;

function method<Result>(
  name: string,
  capability: Capability,
  field: Substance,
  repair: Repair,
): Method<Result> & { field: string } {
  const what = `${name} result`;
  return {
    name,
    capability,
    field,
    read(raw, report) {
      refuseOtherType(raw, field, what);
      const oddities: string[] = [];
      const repaired = repair(raw, (oddity) => oddities.push(oddity));
      if (oddities.length > 0) report('malformed', `repaired the ${what}: ${[...new Set(oddities)].join('; ')}`);
      return conform(RESULTS[field], repaired, what, report);
    },
  };
}

/** A missing field is repaired as an empty one, which must not happen to a result that is something else altogether. */
function refuseOtherType(raw: unknown, field: string, what: string): void {
  if (!isObject(raw)) return;
  const { resultType = 'complete' } = raw;
  const isInterim = resultType === 'task' || resultType === 'input_required';
  if (raw[field] != null && !isInterim) return;
  // A tool may return anything, but no other request gets another's result.
  const foreign =
    field === 'content' ? undefined : [...Object.keys(RESULTS), 'task'].find((other) => raw[other] != null);
  if (!foreign && (resultType ?? 'complete') === 'complete') return;
  const reason = foreign ? `it has "${foreign}" in place of "${field}"` : `it is of the type ${asText(resultType)}`;
  throw protocolError(`the server's ${what} is unusable: ${reason}`, raw);
}

/** `key` is the field that tells its entries apart. */
function listMethod<Result, Item>(
  name: string,
  capability: Capability,
  field: Substance,
  key: keyof Item,
  repairEntry?: RepairEntry,
): ListMethod<Result, Item> {
  return { ...method(name, capability, field, listOf(field, repairEntry)), identify: (item) => String(item[key]) };
}

export const LIST_TOOLS = listMethod<T.ListToolsResult, T.Tool>(
  'tools/list',
  'tools',
  'tools',
  'name',
  withInputSchema,
);
export const LIST_RESOURCES = listMethod<T.ListResourcesResult, T.Resource>(
  'resources/list',
  'resources',
  'resources',
  'uri',
  withName,
);
export const LIST_RESOURCE_TEMPLATES = listMethod<T.ListResourceTemplatesResult, T.ResourceTemplate>(
  'resources/templates/list',
  'resources',
  'resourceTemplates',
  'uriTemplate',
  withName,
);
export const LIST_PROMPTS = listMethod<T.ListPromptsResult, T.Prompt>('prompts/list', 'prompts', 'prompts', 'name');

export const CALL_TOOL = method<T.CallToolResult>('tools/call', 'tools', 'content', toolResult);
export const READ_RESOURCE = method<T.ReadResourceResult>(
  'resources/read',
  'resources',
  'contents',
  listOf('contents', withOnePayload),
);
export const GET_PROMPT = method<T.GetPromptResult>(
  'prompts/get',
  'prompts',
  'messages',
  listOf('messages', withContentBlock),
);
export const COMPLETE = method<T.CompleteResult>('completion/complete', 'completions', 'completion', completion);

export function isInputRequired(result: unknown): result is T.InputRequiredResult {
  return isObject(result) && result.resultType === 'input_required';
}

/** For a call that has allowed it. Each request gets `params`, so that none has to be asked whether it has any. */
export function readInputRequired({
  inputRequests,
  requestState,
  _meta,
}: T.InputRequiredResult): T.InputRequiredResult {
  const requests = fieldsOf(inputRequests);
  const isRequest = (each: unknown) => typeof fieldsOf(each).method === 'string';
  if (!Object.values(requests).every(isRequest) || typeof (requestState ?? '') !== 'string')
    throw protocolError("the server's input_required result is unusable", { inputRequests });
  const withParams = (each: unknown) =>
    ({ ...(each as T.InputRequest), params: fieldsOf(fieldsOf(each).params) }) as T.InputRequest;
  return {
    resultType: 'input_required',
    inputRequests: mapValues(requests, withParams),
    ...(requestState != null && { requestState }),
    ...(_meta && { _meta }),
  };
}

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
      refuseOtherType(raw, field, `${name} result`);
      const page = listOf(field)(raw, (oddity) => report('malformed', `repaired the ${name} result: ${oddity}`));
      if (!isObject(page) || !Array.isArray(page[field])) throw protocolError(`"${field}" in the result is no array`);
      const { nextCursor, ...rest } = page;
      return (typeof nextCursor === 'string' ? page : rest) as Result;
    },
  };
}

const HOUSEKEEPING = new Set([
  ...[LIST_TOOLS, LIST_RESOURCES, LIST_RESOURCE_TEMPLATES, LIST_PROMPTS, COMPLETE].map(({ name }) => name),
  ...['ping', 'server/discover', 'logging/setLevel', 'resources/subscribe', 'resources/unsubscribe'],
  ...['tasks/get', 'tasks/list', 'tasks/update', 'tasks/cancel'],
]);
const READS = new Set([READ_RESOURCE.name, GET_PROMPT.name, 'tasks/result']);

export function isHousekeeping(name: string): boolean {
  return HOUSEKEEPING.has(name);
}

/** Whether running a method twice does no more than running it once. */
export function isRepeatable(name: string): boolean {
  return HOUSEKEEPING.has(name) || READS.has(name);
}

/** Whether a request goes out during a `Retry-After`: it asks if the server is there, or takes work off it. */
export function isNeverHeld(name: string): boolean {
  return name === 'ping' || name === 'tasks/cancel';
}

/** Whether a request is worth sending before the revision is known: it does no harm, and a first tool call waits for it. */
export function mayGoAhead(name: string): boolean {
  return name === LIST_TOOLS.name;
}

/** Whether a server may need input from the client before it can answer. */
export function mayAskForInput(name: string): boolean {
  return !HOUSEKEEPING.has(name) && name !== 'initialize' && name !== 'subscriptions/listen';
}

/** Whether a request has `arguments`. Many servers refuse it without them, even where none is required. */
export function takesArguments(name: string): boolean {
  return name === CALL_TOOL.name || name === GET_PROMPT.name;
}

/** Whether a request asks for progress even if nobody watches it, since progress keeps it from timing out. */
export function alwaysWantsProgress(name: string): boolean {
  return name === CALL_TOOL.name;
}
