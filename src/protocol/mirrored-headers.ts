// Revision 2026-07-28 mirrors parts of a request into HTTP headers, so that gateways can route without parsing it.
import { remembered, valueAt, type JsonObject } from '../support/objects.js';
import { eachSubschema } from './subschemas.js';
import type { JsonSchema } from './types.js';

const ANNOTATION = 'x-mcp-header';
export const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;

export function encodeHeaderValue(value: string): string {
  const isPlain = /^[\x20-\x7e]*$/.test(value) && value === value.trim() && !/^=\?base64\?.*\?=$/.test(value);
  if (isPlain) return value;
  return `=?base64?${btoa(Array.from(new TextEncoder().encode(value), (byte) => String.fromCharCode(byte)).join(''))}?=`;
}

/** The value of `Mcp-Name`, for the methods that have one. */
export function routingName(method: string, params: JsonObject): unknown {
  if (method.startsWith('tasks/')) return params.taskId;
  if (method === 'resources/read') return params.uri;
  return method === 'tools/call' || method === 'prompts/get' || method.startsWith('events/') ? params.name : undefined;
}

interface Mirroring {
  /** The property path behind each header name. */
  paths: Map<string, string[]>;
  /** Why the annotations are invalid, if they are. */
  fault?: string;
}

const scanned = new WeakMap<JsonSchema, Mirroring>();

export function mirroringOf(inputSchema: JsonSchema): Mirroring {
  return remembered(scanned, inputSchema, () => scan(inputSchema, [], { paths: new Map() }));
}

export function paramHeaders(inputSchema: JsonSchema, args: unknown): Record<string, string> {
  const headers: Record<string, string> = {};
  for (const [name, path] of mirroringOf(inputSchema).paths) {
    const value = valueAt(args, path);
    if (['string', 'number', 'bigint', 'boolean'].includes(typeof value))
      headers[`mcp-param-${name}`] = encodeHeaderValue(String(value));
  }
  return headers;
}

/** `path` is undefined once the walk has passed through anything but `properties`. */
function scan(schema: JsonObject, path: string[] | undefined, mirroring: Mirroring): Mirroring {
  if (ANNOTATION in schema) mirroring.fault ??= record(schema[ANNOTATION], schema.type, path, mirroring.paths);
  eachSubschema(schema, (child, name) =>
    scan(child, path && name !== undefined ? [...path, name] : undefined, mirroring),
  );
  return mirroring;
}

function record(
  name: unknown,
  type: unknown,
  path: string[] | undefined,
  paths: Mirroring['paths'],
): string | undefined {
  const annotation = `${ANNOTATION} ${JSON.stringify(name)}`;
  if (typeof name !== 'string' || !HEADER_NAME.test(name)) return `${annotation} is no header name`;
  if (!path?.length) return `${annotation} is not on a plain property`;
  const types = [type].flat().filter((each) => each !== 'null');
  const isPrimitive =
    types.length > 0 && types.every((each) => each === 'string' || each === 'integer' || each === 'boolean');
  if (!isPrimitive) return `${annotation} is not on a string, integer or boolean`;
  if (paths.has(name.toLowerCase())) return `${annotation} is used twice`;
  paths.set(name.toLowerCase(), path);
  return undefined;
}
