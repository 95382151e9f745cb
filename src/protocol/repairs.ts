// Shapes that servers in the field give their results, turned into the ones that the specification gives.
import { asText, isObject, itemsOf, parseObject, type JsonObject } from '../support/objects.js';

/** Mends a result in place or returns another, and calls `note` for each oddity. */
export type Repair = (result: unknown, note: (oddity: string) => void) => unknown;

export type RepairEntry = (entry: JsonObject, note: (oddity: string) => void) => void;

/** A result whose substance is the array in `field`. */
export function listOf(field: string, repairEntry?: RepairEntry): Repair {
  return (result, note) => {
    if (result === null || Array.isArray(result)) {
      note(`it is ${result ? 'a bare array' : 'null'}`);
      result = { [field]: result ?? [] };
    }
    if (!isObject(result)) return result;
    if (result[field] == null) {
      note(`it lacks "${field}"`);
      result[field] = [];
    }
    if (isObject(result[field]) && field === 'contents') result[field] = [result[field]];
    if (typeof result.nextCursor === 'number') result.nextCursor = String(result.nextCursor);
    if (repairEntry) for (const entry of itemsOf(result[field])) if (isObject(entry)) repairEntry(entry, note);
    return result;
  };
}

export const withInputSchema: RepairEntry = (tool, note) => {
  if (isObject(tool.inputSchema)) return;
  note('a tool has no usable "inputSchema"');
  const parsed = typeof tool.inputSchema === 'string' && parseObject(tool.inputSchema);
  tool.inputSchema = [tool.input_schema, tool.parameters, parsed].find(isObject) ?? {
    type: 'object',
  };
};

export const withName: RepairEntry = (resource, note) => {
  if (typeof resource.name === 'string') return;
  note('an entry has no "name"');
  resource.name = resource.uri ?? resource.uriTemplate;
};

export const withOnePayload: RepairEntry = (contents) => {
  if (contents.text === null) delete contents.text;
  if (contents.blob === null) delete contents.blob;
};

export const withContentBlock: RepairEntry = (message, note) => {
  message.role ??= 'user';
  const { content } = message;
  if (content == null || isBlock(content)) return;
  note('a message has no content block');
  message.content = toBlock(Array.isArray(content) && content.length === 1 ? content[0] : content);
};

export const toolResult: Repair = (value, note) => {
  if (!isObject(value)) note('it is not an object');
  const result = isObject(value) ? value : { content: value };
  const { content } = result;
  if (!Array.isArray(content) || !content.every(isBlock)) {
    if (content != null || result.structuredContent === undefined) note('"content" is not a list of blocks');
    result.content = [content].flat().flatMap((item: unknown) => (item == null ? [] : [toBlock(item)]));
  }
  if (result.isError != null && typeof result.isError !== 'boolean') {
    note('"isError" is not a boolean');
    result.isError = typeof result.isError === 'string' ? !/^(false|0|)$/i.test(result.isError) : result.isError !== 0;
  }
  return result;
};

export const completion: Repair = (result, note) =>
  isObject(result) ? { ...result, completion: listOf('values')(result.completion ?? null, note) } : result;

function isBlock(value: unknown): boolean {
  return isObject(value) && typeof value.type === 'string';
}

function toBlock(value: unknown): unknown {
  if (isBlock(value)) return value;
  if (isObject(value) && typeof value.text === 'string') return { ...value, type: 'text' };
  return { type: 'text', text: asText(value) };
}
