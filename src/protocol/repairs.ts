// Shapes that servers in the field give their results, turned into the ones that the specification gives.
import { safeParse, type $ZodType } from 'zod/v4/core';
import { asText, isObject, itemsOf, parseObject, valueAt, type JsonObject } from '../support/objects.js';
import { protocolError, type Report } from './errors.js';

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

/**
 * Makes `value` fit `schema` in place, by dropping as little as it can: first a field of the wrong type, which settles
 * it if the field is optional; then whatever lacks a required field. Fields that the schema does not name are not touched.
 */
export function conform<T>(schema: $ZodType, value: unknown, what: string, report: Report): T {
  let checked = safeParse(schema, value);
  if (checked.success) return value as T;
  const dropped: string[] = [];
  while (!checked.success) {
    const thinned = new Set<unknown[]>();
    const misfits = checked.error.issues.map(({ path }) => {
      const misfit = valueAt(value, path) === undefined ? path.slice(0, -1) : path;
      if (misfit.length > 0) return misfit;
      const reason = path.length > 0 ? `"${path.join('.')}" is missing or of the wrong type` : 'it is not an object';
      throw protocolError(`the server's ${what} is unusable: ${reason}`, value);
    });
    for (const path of misfits) {
      drop(valueAt(value, path.slice(0, -1)), path.at(-1) as PropertyKey, thinned);
      dropped.push(path.join('.'));
    }
    thinned.forEach(closeHoles);
    checked = safeParse(schema, value);
  }
  const more = dropped.length > 8 ? ` and ${dropped.length - 8} more` : '';
  report('malformed', `ignored null or malformed parts of the ${what}: ${dropped.slice(0, 8).join(', ')}${more}`);
  return value as T;
}

/** An item leaves a hole for now, so that the other paths of this round still hold. */
function drop(parent: unknown, key: PropertyKey, thinned: Set<unknown[]>): void {
  delete Object(parent)[key];
  if (Array.isArray(parent)) thinned.add(parent);
}

function closeHoles(items: unknown[]): void {
  let kept = 0;
  items.forEach((item) => (items[kept++] = item));
  items.length = kept;
}
