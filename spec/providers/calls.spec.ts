import fc from 'fast-check';
import * as providers from 'rx-mcp/providers';

const toolsNamed = (names) => names.map((name) => ({ name, inputSchema: { type: 'object' } }));

const PROVIDERS = {
  'OpenAI Chat Completions': {
    names: (tools) => providers.toOpenAIChatTools(tools).map((tool) => tool.function.name),
    request: (name, input, tools) =>
      providers.fromOpenAIChatCall({ id: '1', function: { name, arguments: JSON.stringify(input) } }, tools),
  },
  'OpenAI Responses': {
    names: (tools) => providers.toOpenAIResponsesTools(tools).map((tool) => tool.name),
    request: (name, input, tools) =>
      providers.fromOpenAIResponsesCall({ name, arguments: JSON.stringify(input) }, tools),
  },
  Anthropic: {
    names: (tools) => providers.toAnthropicTools(tools).map((tool) => tool.name),
    request: (name, input, tools) => providers.fromAnthropicCall({ name, input }, tools),
  },
  Gemini: {
    names: (tools) => providers.toGeminiTools(tools)[0].functionDeclarations.map((tool) => tool.name),
    request: (name, args, tools) => providers.fromGeminiCall({ name, args }, tools),
  },
};

describe.each(Object.entries(PROVIDERS))('%s', (_provider, { names, request }) => {
  it('gives any tools safe and distinct names, in any order, and maps calls back', () => {
    const name = fc.oneof(
      fc.string({ unit: 'binary', maxLength: 80, size: 'max' }),
      fc.stringMatching(/^[a1_.-]{0,3}$/),
    );
    const property = fc.property(fc.uniqueArray(name, { minLength: 1 }), (originals) => {
      const tools = toolsNamed(originals);
      const safe = names(tools);
      expect(new Set(safe.map((each) => each.replaceAll('-', '_'))).size).toBe(tools.length);
      expect(names(tools.toReversed())).toEqual(safe.toReversed());
      for (const [index, each] of safe.entries()) {
        expect(each).toMatch(/^[a-zA-Z_][a-zA-Z0-9_-]{0,63}$/);
        expect(request(each, { a: 1 }, tools)).toEqual({ name: originals[index], arguments: { a: 1 } });
      }
    });
    fc.assert(property, { seed: 5, numRuns: 40 });
  });

  it('leaves a legal name alone, and lists a repeated one once', () => {
    expect(names(toolsNamed(['get-sum', 'read_file', 'get-sum']))).toEqual(['get-sum', 'read_file']);
  });

  it('refuses a call of an unknown tool, or with arguments that are no object', () => {
    expect(() => request('b', {}, toolsNamed(['a']))).toThrow('"b", which is not a tool');
    expect(() => request('a', [1], toolsNamed(['a']))).toThrow('not a complete JSON object');
  });
});

it('takes empty arguments for none, and refuses ones that were cut off', () => {
  const call = (text) => providers.fromOpenAIResponsesCall({ name: 'a', arguments: text }, toolsNamed(['a']));
  expect(call('')).toEqual({ name: 'a', arguments: {} });
  expect(() => call('{"a": ')).toThrow('not a complete JSON object');
});

it('turns strict mode off for Responses, and gives Gemini no empty declaration list', () => {
  expect(providers.toOpenAIResponsesTools(toolsNamed(['a']))[0].strict).toBe(false);
  expect(providers.toGeminiTools([])).toEqual([]);
});

it('renames the parameters that Anthropic refuses, and back', () => {
  const tools = [{ name: 'a', inputSchema: { properties: { $filter: {}, 'a.b': {} }, required: ['$filter'] } }];
  const { properties, required } = providers.toAnthropicTools(tools)[0].input_schema;
  expect(Object.keys(properties)).toEqual([expect.stringMatching(/^filter_\w+$/), 'a.b']);
  const request = providers.fromAnthropicCall({ name: 'a', input: { [required[0]]: 1, 'a.b': 2 } }, tools);
  expect(request.arguments).toEqual({ $filter: 1, 'a.b': 2 });
});

describe('results', () => {
  const call = { id: '1', call_id: '1', name: 'a' };
  const text = (value) => ({ type: 'text', text: value });
  const convert = (result) => ({
    chat: providers.toOpenAIChatResult(call, result),
    responses: providers.toOpenAIResponsesResult(call, result),
    anthropic: providers.toAnthropicResult(call, result),
    gemini: providers.toGeminiResult(call, result).functionResponse,
  });

  it('marks an error', () => {
    expect(convert({ content: [text('no')], isError: true })).toEqual({
      chat: { role: 'tool', tool_call_id: '1', content: 'Error:\nno' },
      responses: { type: 'function_call_output', call_id: '1', output: 'Error:\nno' },
      anthropic: { type: 'tool_result', tool_use_id: '1', content: [text('no')], is_error: true },
      gemini: { id: '1', name: 'a', response: { error: 'no' } },
    });
  });

  it('hands over images where the provider takes them', () => {
    const { chat, responses, anthropic, gemini } = convert({
      content: [{ type: 'image', mimeType: 'image/png', data: 'AAAA' }],
    });
    expect(chat.content).toBe('[image (image/png) cannot be shown here]');
    expect(responses.output).toEqual([{ type: 'input_image', image_url: 'data:image/png;base64,AAAA' }]);
    expect(anthropic.content).toEqual([
      { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'AAAA' } },
    ]);
    expect(gemini.parts).toEqual([{ inlineData: { mimeType: 'image/png', data: 'AAAA' } }]);
  });

  it('gives Anthropic only text in an error', () => {
    const content = [text('no'), { type: 'image', mimeType: 'image/png', data: 'AAAA' }];
    expect(convert({ content, isError: true }).anthropic.content).toEqual([
      text('no'),
      text('[image (image/png) cannot be shown here]'),
    ]);
  });

  it('gives Gemini structured content that has a $ref as text', () => {
    const structuredContent = { items: [{ $ref: '#/$defs/a' }] };
    expect(convert({ content: [], structuredContent }).gemini.response).toEqual({
      output: JSON.stringify(structuredContent),
    });
  });

  it('gives structured content exactly once', () => {
    const structuredContent = { sum: 3 };
    expect(convert({ content: [], structuredContent }).chat.content).toBe('{"sum":3}');
    expect(convert({ content: [text('Done')], structuredContent }).chat.content).toBe('Done\n{"sum":3}');
    const repeated = convert({ content: [text('{ "sum": 3 }')], structuredContent });
    expect(repeated.anthropic.content).toEqual([text('{ "sum": 3 }')]);
    expect(repeated.gemini.response).toEqual({ output: { sum: 3 } });
  });

  it('names resources and other media, and never gives an empty block', () => {
    const content = [
      text(''),
      { type: 'resource', resource: { uri: 'x:a', text: 'body' } },
      { type: 'resource_link', uri: 'x:b', name: 'B' },
      { type: 'image', mimeType: 'image/svg+xml', data: 'AAAA' },
      { type: 'resource', resource: { uri: 'x:c', mimeType: 'application/pdf', blob: 'AAAA' } },
    ];
    expect(convert({ content }).anthropic.content.map((block) => block.text ?? block.type)).toEqual([
      '[resource x:a]\nbody',
      '[resource B: x:b]',
      '[image (image/svg+xml) cannot be shown here]',
      'document',
    ]);
    expect(convert({ content: [] }).anthropic.content).toEqual([text('(no output)')]);
  });
});
