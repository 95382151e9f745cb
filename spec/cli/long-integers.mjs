// A stdio server whose tools show the text of what they were sent, since parsing it would round the integers.
import { createInterface } from 'node:readline';

const properties = {
  id: { type: 'integer' },
  ids: { type: 'array', items: { type: 'integer' } },
  name: { type: 'string' },
};
const tools = ['show', 'find', 'ask'].map((name) => ({ name, inputSchema: { type: 'object', properties } }));
const form = { message: 'Which?', requestedSchema: { type: 'object', properties: { id: properties.id } } };
const reply = (id, json) => console.log(`{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":${json}}`);
const show = (id, text) => reply(id, JSON.stringify({ content: [{ type: 'text', text }] }));

let asking;
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id === 'form') show(asking, line);
  else if (method === 'initialize') reply(id, '{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}');
  else if (method === 'tools/list') reply(id, JSON.stringify({ tools }));
  else if (params?.name === 'show') show(id, line);
  else if (params?.name === 'find') reply(id, '{"content":[],"structuredContent":{"id":1234567890123456789}}');
  else if (params?.name === 'ask') {
    asking = id;
    console.log(JSON.stringify({ jsonrpc: '2.0', id: 'form', method: 'elicitation/create', params: form }));
  } else if (id !== undefined)
    console.log(JSON.stringify({ jsonrpc: '2.0', id, error: { code: -32601, message: 'No' } }));
}
