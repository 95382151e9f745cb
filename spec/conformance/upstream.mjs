// The server that the suite's server scenarios describe, to stand behind `serve`.
import { setTimeout as sleep } from 'node:timers/promises';
import { McpError } from 'rx-mcp';
import { FakeServer } from 'rx-mcp/testing';

const text = (value) => ({ type: 'text', text: value });
const image = { type: 'image', mimeType: 'image/png', data: 'iVBORw0KGgo=' };
const embedded = (uri) => ({ type: 'resource', resource: { uri, mimeType: 'text/plain', text: 'Embedded.' } });
const giving =
  (...content) =>
  () => ({ content });
const saying = (...blocks) => ({ messages: blocks.map((content) => ({ role: 'user', content })) });
const choices = ['value1', 'value2'].map((value) => ({ const: value, title: value }));
const words = { type: 'string', enum: ['option1', 'option2'] };

const form = (ask, properties = { name: { type: 'string' } }) =>
  ask('elicitation/create', { message: 'Fill this in', requestedSchema: { type: 'object', properties } });
const asking =
  (properties) =>
  async (_, { ask }) =>
    `state-ok ${JSON.stringify(await form(ask, properties))}`;
const sampling = async (_, { ask }) =>
  JSON.stringify(await ask('sampling/createMessage', { ...saying(text('Say something')), maxTokens: 100 }));

const SCHEMA = {
  $schema: 'https://json-schema.org/draft/2020-12/schema',
  type: 'object',
  $defs: { address: { $anchor: 'addressDef', type: 'object' } },
  properties: { address: { $ref: '#/$defs/address' } },
  allOf: [{ anyOf: [{ required: ['phone'] }, { required: ['email'] }] }],
  if: { required: ['phone'] },
  then: { required: ['address'] },
  else: { required: ['email'] },
  additionalProperties: false,
};

let changes = 0;
const tools = {
  json_schema_2020_12_tool: giving(),
  test_logging_tool: (_, { log }) => log('info', 'Unasked.') ?? 'Logged.',
  test_streaming_elicitation: asking(),
  test_missing_capability: sampling,
  test_trigger_tool_change() {
    tools[`added_${++changes}`] = giving();
    upstream.update({ tools: described() });
    return 'Changed.';
  },
  test_trigger_prompt_change() {
    prompts[`added_${++changes}`] = () => 'Added.';
    upstream.update({ prompts });
    return 'Changed.';
  },
  test_simple_text: giving(text('Simple.')),
  test_image_content: giving(image),
  test_audio_content: giving({ type: 'audio', mimeType: 'audio/wav', data: 'UklGRg==' }),
  test_embedded_resource: giving(embedded('test://embedded-resource')),
  test_multiple_content_types: giving(text('Mixed.'), image, embedded('test://mixed-content-resource')),
  test_error_handling: () => ({ isError: true, content: [text('It always fails.')] }),
  async test_tool_with_progress(_, { progress }) {
    for (const step of [0, 50, 100]) await sleep(20, progress(step, 100));
    return 'Done.';
  },
  test_sampling: sampling,
  test_elicitation: asking({ username: { type: 'string' }, email: { type: 'string' } }),
  test_elicitation_sep1034_defaults: asking({
    name: { type: 'string', default: 'John Doe' },
    age: { type: 'integer', default: 30 },
    score: { type: 'number', default: 95.5 },
    status: { type: 'string', enum: ['active', 'inactive', 'pending'], default: 'active' },
    verified: { type: 'boolean', default: true },
  }),
  test_elicitation_sep1330_enums: asking({
    untitledSingle: words,
    titledSingle: { type: 'string', oneOf: choices },
    legacyEnum: { type: 'string', enum: ['opt1', 'opt2'], enumNames: ['One', 'Two'] },
    untitledMulti: { type: 'array', items: words },
    titledMulti: { type: 'array', items: { anyOf: choices } },
  }),
  test_input_required_result_elicitation: asking(),
  test_input_required_result_sampling: sampling,
  test_input_required_result_capabilities: sampling,
  test_input_required_result_request_state: asking({ ok: { type: 'boolean' } }),
  test_input_required_result_tampered_state: asking(),
  test_input_required_result_multi_round: async (_, { ask }) =>
    JSON.stringify([await form(ask), await form(ask, { color: { type: 'string' } })]),
};

const prompts = {
  test_simple_prompt: () => 'Simple.',
  test_prompt_with_arguments: ({ arg1, arg2 }) => `arg1='${arg1}', arg2='${arg2}'`,
  test_prompt_with_embedded_resource: ({ resourceUri }) => saying(embedded(resourceUri)),
  test_prompt_with_image: () => saying(image),
  test_input_required_result_prompt: asking({ context: { type: 'string' } }),
};

function described() {
  const toolOf = (name, run) => ({ description: name, run, ...(name.startsWith('json') && { inputSchema: SCHEMA }) });
  return Object.fromEntries(Object.entries(tools).map(([name, run]) => [name, toolOf(name, run)]));
}

function read({ uri }) {
  if (uri === 'test://static-binary') return { contents: [{ uri, mimeType: 'image/png', blob: image.data }] };
  if (!uri.includes('nonexistent')) return { contents: [{ uri, mimeType: 'text/plain', text: `The text of ${uri}` }] };
  throw new McpError('remote', 'Resource not found', { code: -32602, data: { uri } });
}

export const upstream = new FakeServer({
  capabilities: {
    tools: { listChanged: true },
    prompts: { listChanged: true },
    resources: { subscribe: true },
    completions: {},
  },
  tools: described(),
  prompts,
  resources: { 'test://static-text': '' },
  methods: {
    'prompts/list': () => ({ prompts: Object.keys(prompts).map((name) => ({ name, description: name })) }),
    'resources/read': read,
    'completion/complete': () => ({ completion: { values: [] } }),
  },
});

/** An interceptor. What a fake server's tool throws becomes a result, so this refusal is scripted. */
export function refusingWithoutSampling(request, next) {
  const error = { code: -32021, message: 'It needs sampling', data: { requiredCapabilities: { sampling: {} } } };
  if (request.params?.name === 'test_missing_capability') upstream.fail('tools/call', { error });
  return next(request);
}
