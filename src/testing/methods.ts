// The methods that a fake server has of itself.
import { firstValueFrom, fromEvent, ignoreElements, takeUntil, tap } from 'rxjs';
import { ErrorCode, McpError } from '../protocol/errors.js';
import type { JsonRpcRequest } from '../protocol/json-rpc.js';
import { Meta } from '../protocol/versions.js';
import { runHandler } from '../support/awaitable.js';
import { asText, fieldsOf, isObject, messageOf, type JsonObject } from '../support/objects.js';
import type { FakeCall, FakeHandler, Stage } from './script.js';

export const UPDATED = 'notifications/resources/updated';
const RESOURCE_NOT_FOUND = -32002;
const CAPABILITIES = {
  tools: { listChanged: true },
  resources: { listChanged: true, subscribe: true },
  prompts: { listChanged: true },
  logging: {},
};

type Methods = Record<string, FakeHandler>;

/** What a client that opens with `initialize` has set up on its connection. */
export interface Handshake {
  isOpen?: boolean;
  uris: Set<unknown>;
}

/** Ends a handler whose question has to travel in a result. */
export class InputRequired {
  constructor(readonly result: JsonObject) {}
}

/** Runs the handler of a request. Rejects with what is to be its error. */
export async function handle(request: JsonRpcRequest, call: FakeCall, stage: Stage, handshake: Handshake) {
  const ofEra = stage.isStateless ? statelessMethods(stage, request) : handshakeMethods(stage, handshake);
  const methods = { ...ofEra, ...featureMethods(stage), ...stage.options.methods };
  const handler = find(methods, request.method, 'Method not found', ErrorCode.methodNotFound);
  const result = (await run(handler, request.params, call)) ?? {};
  if (!stage.isStateless || !isObject(result)) return result;
  const cacheHint = /\/(list|read|discover)$/.test(request.method) && { ttlMs: 0, cacheScope: 'private' };
  return { resultType: 'complete', ...cacheHint, ...result };
}

function introduction({ options: { name = 'fake', instructions, capabilities = CAPABILITIES } }: Stage) {
  return { serverInfo: { name, version: '1.0.0' }, capabilities, instructions };
}

function handshakeMethods(stage: Stage, handshake: Handshake): Methods {
  return {
    initialize() {
      handshake.isOpen = true;
      return { protocolVersion: stage.options.protocolVersion, ...introduction(stage) };
    },
    ping() {},
    'logging/setLevel'() {},
    'resources/subscribe': ({ uri }) => void handshake.uris.add(uri),
    'resources/unsubscribe': ({ uri }) => void handshake.uris.delete(uri),
  };
}

/** Throws if the request is not of revision 2026-07-28. */
function statelessMethods(stage: Stage, { id, params }: JsonRpcRequest): Methods {
  const supported = [stage.options.protocolVersion];
  const requested = fieldsOf(params?._meta)[Meta.protocolVersion] ?? params?.protocolVersion;
  if (requested !== supported[0]) {
    const details = { code: ErrorCode.unsupportedVersion, data: { supported, requested } };
    throw new McpError('remote', 'Unsupported protocol version', details);
  }
  return {
    'server/discover'() {
      const { serverInfo, ...rest } = introduction(stage);
      return { supportedVersions: supported, ...rest, _meta: { [Meta.serverInfo]: serverInfo } };
    },
    'subscriptions/listen'({ notifications }, { notify, signal }) {
      const _meta = { [Meta.subscriptionId]: id };
      notify('notifications/subscriptions/acknowledged', { notifications, _meta });
      return stage.announcements.pipe(
        tap(({ method, params: announced }) => {
          const list = /^notifications\/(\w+)\/list_changed$/.exec(method)?.[1];
          const isWanted = method === UPDATED ? notifications?.resourceSubscriptions?.includes(announced?.uri) : !list;
          if (isWanted || notifications?.[`${list}ListChanged`]) notify(method, { ...announced, _meta });
        }),
        ignoreElements(),
        takeUntil(fromEvent(signal, 'abort')),
      );
    },
  };
}

function featureMethods({ options, isStateless }: Stage): Methods {
  const { tools = {}, resources = {}, prompts = {}, pageSize = Infinity } = options;
  const list =
    (field: string, entries: object, describe: (key: string) => object): FakeHandler =>
    ({ cursor = 0 }) => {
      const keys = Object.keys(entries);
      const end = Number(cursor) + pageSize;
      return {
        [field]: keys.slice(cursor, end).map(describe),
        nextCursor: end < keys.length ? String(end) : undefined,
      };
    };
  return {
    'tools/list': list('tools', tools, (name) => ({ name, inputSchema: { type: 'object' }, ...tools[name] })),
    'resources/list': list('resources', resources, (uri) => ({ uri, name: uri })),
    'resources/templates/list': () => ({ resourceTemplates: [] }),
    'prompts/list': list('prompts', prompts, (name) => ({ name })),
    'tools/call'({ name, arguments: input }, call) {
      const tool = find(tools, name, `Unknown tool: ${name}`);
      return run(typeof tool === 'function' ? tool : tool.run, input, call).then(toolResult, toolFailure);
    },
    'resources/read'({ uri }) {
      const text = find(resources, uri, `Unknown resource: ${uri}`, isStateless ? undefined : RESOURCE_NOT_FOUND);
      return { contents: [{ uri, mimeType: 'text/plain', text }] };
    },
    async 'prompts/get'({ name, arguments: input }, call) {
      const value = await run(find(prompts, name, `Unknown prompt: ${name}`), input, call);
      return isObject(value) ? value : { messages: [{ role: 'user', content: textBlock(value) }] };
    },
  };
}

function run(handler: FakeHandler, input: JsonObject | undefined, call: FakeCall): Promise<unknown> {
  return firstValueFrom(runHandler(() => handler(input ?? {}, call)));
}

function find<T>(entries: Record<string, T>, name: string, refusal: string, code: number = ErrorCode.invalidParams): T {
  if (Object.hasOwn(entries, name) && entries[name] !== undefined) return entries[name];
  throw new McpError('remote', refusal, { code });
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
