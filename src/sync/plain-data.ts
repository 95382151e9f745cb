import { badOption } from '../protocol/check-options.js';
import { configError, type McpError } from '../protocol/errors.js';
import { sendable } from '../protocol/sendable.js';
import { isTransport } from '../transport/server.js';
import { tagOf, USE_ASYNC } from './synchronous.js';

/** A copy that can be posted. Unlike JSON it keeps `Infinity` and `undefined`, which mean something in options. */
export function plainData(value: unknown, path = '', parents: unknown[] = []): unknown {
  if (typeof value === 'function' || typeof value === 'symbol') {
    throw cannotCross(`the option "${path}" holds a ${typeof value}, which`, 'Leave it out or give plain data');
  }
  if (typeof value !== 'object' || value === null) return value;
  if (parents.includes(value)) throw badOption(path, 'free of circular references');
  // A URL becomes its text here.
  if (path === 'meta' || (path && typeof Reflect.get(value, 'toJSON') === 'function')) return sendable(value, path);
  refuseTransport(value, path);
  const within = [...parents, value];
  if (Array.isArray(value)) return value.map((item) => plainData(item, path, within));
  const entries =
    tagOf(value) === 'Headers' || tagOf(value) === 'Map' ? [...(value as Headers)] : Object.entries(value);
  return Object.fromEntries(entries.map(([key, item]) => [key, plainData(item, pathTo(path, key), within)]));
}

export function pathTo(path: string, name: string): string {
  return path ? `${path}.${name}` : name;
}

export function refuseTransport(value: unknown, path: string): void {
  if (!isTransport(value)) return;
  const plain = "{ command: 'node', args: ['server.js'] } or { url: 'https://example.com/mcp' }";
  throw cannotCross(
    `a transport instance${path && ` ("${path}")`}`,
    `Describe the server as plain data, such as ${plain}`,
  );
}

function cannotCross(subject: string, advice: string): McpError {
  const message = `${subject} cannot cross to the worker thread. ${advice}, ${USE_ASYNC}`;
  return configError(message);
}
