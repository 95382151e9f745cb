// How a fake server opens, subscribes and asks, in each of the two eras.
import { NEVER } from 'rxjs';
import { ErrorCode, McpError } from '../protocol/errors.js';
import type { JsonRpcRequest } from '../protocol/json-rpc.js';
import { Meta } from '../protocol/versions.js';
import { onAbort } from '../support/abort.js';
import { parseWithBigInts, writeJson } from '../support/json.js';
import { fieldsOf, itemsOf, type JsonObject } from '../support/objects.js';
import { InputRequired } from './features.js';
import type { FakeCall, FakeHandler } from './script.js';
import type { Stage } from './stage.js';

const UPDATED = 'notifications/resources/updated';
const CAPABILITIES = {
  tools: { listChanged: true },
  resources: { listChanged: true, subscribe: true },
  prompts: { listChanged: true },
  logging: {},
};

function introduction({ options: { name = 'fake', instructions, capabilities = CAPABILITIES } }: Stage) {
  return { serverInfo: { name, version: '1.0.0' }, capabilities, instructions };
}

/** What a client of the handshake era has set up on its connection. */
export class Handshake {
  opened = false;
  private readonly uris = new Set<unknown>();

  methods(stage: Stage): Record<string, FakeHandler> {
    return {
      initialize: () => {
        this.opened = true;
        return { protocolVersion: stage.options.protocolVersion, ...introduction(stage) };
      },
      ping: () => ({}),
      'logging/setLevel': () => ({}),
      'resources/subscribe': ({ uri }) => void this.uris.add(uri),
      'resources/unsubscribe': ({ uri }) => void this.uris.delete(uri),
    };
  }

  wants(method: string, params: JsonObject = {}): boolean {
    return this.opened && (method !== UPDATED || this.uris.has(params.uri));
  }
}

/** Throws if the request is not of revision 2026-07-28. */
export function statelessMethods(stage: Stage, { id, params }: JsonRpcRequest): Record<string, FakeHandler> {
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
      const listening = stage.announcements.subscribe(({ method, params: announced }) => {
        const list = /^notifications\/(\w+)\/list_changed$/.exec(method)?.[1];
        const uris = itemsOf(notifications?.resourceSubscriptions);
        const isWanted = method === UPDATED ? uris.includes((announced as JsonObject).uri) : !list;
        if (isWanted || notifications?.[`${list}ListChanged`]) notify(method, { ...announced, _meta });
      });
      onAbort(signal, () => listening.unsubscribe());
      notify('notifications/subscriptions/acknowledged', { notifications, _meta });
      return NEVER;
    },
  };
}

/** Answers each question from the rounds so far, which travel in `requestState`, or ends the handler to put it. */
export function askInRounds({ requestState = '[]', inputResponses }: JsonObject = {}): FakeCall['ask'] {
  let asked = 0;
  return async <Result>(method: string, params?: object) => {
    const answers = [...(parseWithBigInts(String(requestState)) as Result[]), ...Object.values(inputResponses ?? {})];
    if (asked < answers.length) return answers[asked++] as Result;
    const inputRequests = { question: { method, params } };
    throw new InputRequired({ resultType: 'input_required', inputRequests, requestState: writeJson(answers) });
  };
}
