import { Client as ClientTwo } from '@modelcontextprotocol/client';
import { Client as ClientOne } from '@modelcontextprotocol/sdk/client/index.js';
import { CreateMessageRequestSchema, ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js';

export { until } from '../cli/shell.js';

const opened = [];
afterEach(async () => {
  for (const each of opened.splice(0).reverse()) await (each[Symbol.asyncDispose] ?? each.close).call(each);
});

/** It is closed after the test. */
export function closing<T>(resource: T): T {
  opened.push(resource);
  return resource;
}

export const CAPABILITIES = { elicitation: { form: {}, url: {} }, sampling: {} };

/** An official client with the same face in both versions. `heard` has the notifications that it gets. */
export async function official(
  kind: '1' | '2, legacy' | '2, modern',
  transport,
  { elicit, capabilities = CAPABILITIES } = {},
) {
  const info = { name: 'host', version: '1' };
  const isOne = kind === '1';
  const versionNegotiation = { mode: kind === '2, modern' ? { pin: '2026-07-28' } : 'legacy' };
  const client = isOne
    ? new ClientOne(info, { capabilities })
    : new ClientTwo(info, { capabilities, versionNegotiation });
  const sampled = { role: 'assistant', model: 'm', content: { type: 'text', text: 'a poem' } };
  if (capabilities.elicitation)
    client.setRequestHandler(isOne ? ElicitRequestSchema : 'elicitation/create', (request) => elicit(request.params));
  if (capabilities.sampling)
    client.setRequestHandler(isOne ? CreateMessageRequestSchema : 'sampling/createMessage', () => sampled);
  const heard = [];
  client.fallbackNotificationHandler = async ({ method }) => void heard.push(method);
  await closing(client).connect(transport);
  const call = (name, args = {}, options = undefined) =>
    isOne
      ? client.callTool({ name, arguments: args }, undefined, options)
      : client.callTool({ name, arguments: args }, options);
  return { client, heard, call, text: async (...args) => (await call(...args)).content[0].text };
}
