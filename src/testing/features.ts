// The methods that serve a fake server's tools, resources and prompts.
import { firstValueFrom } from 'rxjs';
import { ErrorCode, McpError } from '../protocol/errors.js';
import { STATELESS_VERSION } from '../protocol/versions.js';
import { runHandler } from '../support/awaitable.js';
import { asText, isObject, messageOf, type JsonObject } from '../support/objects.js';
import type { FakeCall, FakeHandler, FakeServerOptions } from './script.js';

const RESOURCE_NOT_FOUND = -32002;

/** Ends a handler whose question has to travel in a result. */
export class InputRequired extends Error {
  constructor(readonly result: JsonObject) {
    super('the handler waits for input');
  }
}

export function run(handler: FakeHandler, input: JsonObject | undefined, call: FakeCall): Promise<unknown> {
  return firstValueFrom(runHandler(() => handler(input ?? {}, call)));
}

export function entryOf<T>(entries: Record<string, T> | undefined, name: string): T | undefined {
  return entries && Object.hasOwn(entries, name) ? entries[name] : undefined;
}

export function featureMethods(options: FakeServerOptions): Record<string, FakeHandler> {
  const { tools, resources, prompts, pageSize = Infinity, protocolVersion } = options;
  const list =
    <T>(field: string, entries: Record<string, T> | undefined, describe: (key: string, entry: T) => object) =>
    ({ cursor = 0 }) => {
      const all = Object.entries(entries ?? {});
      const end = Number(cursor) + pageSize;
      const page = all.slice(Number(cursor), end).map(([key, entry]) => describe(key, entry));
      return { [field]: page, ...(end < all.length && { nextCursor: String(end) }) };
    };
  return {
    'tools/list': list('tools', tools, (name, tool) => ({ name, inputSchema: { type: 'object' }, ...tool })),
    'resources/list': list('resources', resources, (uri) => ({ uri, name: uri })),
    'resources/templates/list': () => ({ resourceTemplates: [] }),
    'prompts/list': list('prompts', prompts, (name) => ({ name })),
    'tools/call'({ name, arguments: input }, call) {
      const tool = find('tool', tools, name);
      return run(typeof tool === 'function' ? tool : tool.run, input, call).then(toolResult, toolFailure);
    },
    'resources/read'({ uri }) {
      const code = protocolVersion === STATELESS_VERSION ? ErrorCode.invalidParams : RESOURCE_NOT_FOUND;
      return { contents: [{ uri, mimeType: 'text/plain', text: find('resource', resources, uri, code) }] };
    },
    async 'prompts/get'({ name, arguments: input }, call) {
      const value = await run(find('prompt', prompts, name), input, call);
      return isObject(value) ? value : { messages: [{ role: 'user', content: textBlock(value) }] };
    },
  };
}

function find<T>(
  kind: string,
  entries: Record<string, T> | undefined,
  name: string,
  code: number = ErrorCode.invalidParams,
): T {
  const entry = entryOf(entries, name);
  if (entry === undefined) throw new McpError('remote', `Unknown ${kind}: ${name}`, { code });
  return entry;
}

function toolResult(value: unknown): object {
  if (!isObject(value)) return { content: value === undefined ? [] : [textBlock(value)] };
  return Array.isArray(value.content) ? value : { content: [textBlock(value)], structuredContent: value };
}

function toolFailure(thrown: unknown): object {
  if (thrown instanceof InputRequired) throw thrown;
  return { content: [textBlock(messageOf(thrown))], isError: true };
}

function textBlock(value: unknown): object {
  return { type: 'text', text: asText(value) };
}
