import fc from 'fast-check';
import * as providers from 'rx-mcp/providers';

const base64 = (bytes) => Buffer.from(bytes).toString('base64');
/** Only the header, which is all that is read. */
function png(width, height, length = 33) {
  const bytes = Buffer.alloc(length);
  bytes.write('\x89PNG\r\n\x1a\n\0\0\0\rIHDR', 'latin1');
  bytes.writeUInt32BE(width, 16);
  bytes.writeUInt32BE(height, 20);
  return base64(bytes);
}
const PNG = png(0xfb, 0x3ff);
const GIF = base64('GIF89a\x01\0\x01\0\0\0\0');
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
    content: [{ type: 'image', mimeType: 'image/png', data: PNG }],
  });
  expect(chat.content).toBe('[image (image/png) cannot be shown here]');
  expect(responses.output).toEqual([{ type: 'input_image', image_url: `data:image/png;base64,${PNG}` }]);
  expect(anthropic.content).toEqual([
    { type: 'image', source: { type: 'base64', media_type: 'image/png', data: PNG } },
  ]);
  expect(gemini.parts).toEqual([{ inlineData: { mimeType: 'image/png', data: PNG } }]);
});

it('gives Anthropic only text in an error', () => {
  const content = [text('no'), { type: 'image', mimeType: 'image/png', data: PNG }];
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
    { type: 'resource', resource: { uri: 'x:c', mimeType: 'application/pdf', blob: base64('%PDF-1.7') } },
  ];
  expect(convert({ content }).anthropic.content.map((block) => block.text ?? block.type)).toEqual([
    '[resource x:a]\nbody',
    '[resource B: x:b]',
    '[image (image/svg+xml) cannot be shown here]',
    'document',
  ]);
  expect(convert({ content: [] }).anthropic.content).toEqual([text('(no output)')]);
});

const image = (data, mimeType = 'image/png') => ({ type: 'image', mimeType, data });
const resource = (fields) => ({ type: 'resource', resource: { uri: 'x:a', ...fields } });
const blocks = (...content) => providers.toAnthropicResult(call, { content }).content;
const read = (content, structuredContent?) =>
  providers.toOpenAIChatResult(call, { content, structuredContent }).content;

describe('media', () => {
  it.each([
    ['a wrong type', image(GIF), 'image/gif', GIF],
    ['no type', image(PNG, null), 'image/png', PNG],
    ['a data: URL', image(`data:image/jpeg;base64,${PNG}`), 'image/png', PNG],
    ['lines', image(PNG.replace(/.{8}/g, '$&\r\n')), 'image/png', PNG],
    ['URL-safe base64', image(Buffer.from(PNG, 'base64').toString('base64url')), 'image/png', PNG],
    ['a blob of bytes', resource({ mimeType: 'application/octet-stream', blob: PNG }), 'image/png', PNG],
    ['a blob with empty text', resource({ text: '', blob: base64('%PDF-') }), 'application/pdf', base64('%PDF-')],
  ])('with %s go as what their bytes are', (_, block, media_type, data) => {
    expect(blocks(block)).toMatchObject([{ source: { media_type, data } }]);
  });

  it.each([
    ['it is empty', ''],
    ['it is empty', undefined],
    ['it is empty', 'data:image/png;base64,'],
    ['it is empty', png(0, 5)],
    ['its data is not base64', 'https://example.com/a.png'],
    ['its data is not base64', 5],
    ['its data is not of that type', base64('<html>502</html>')],
    ['a side is over 8000 pixels', png(8001, 1)],
    ['it is too large', png(1, 1, 4_000_000)],
  ])('are named in text, with the reason: %s', (reason, data) => {
    expect(blocks(image(data))).toEqual([text(`[image (image/png) cannot be shown here: ${reason}]`)]);
  });

  it("are held to each provider's own limits", () => {
    const { responses, gemini } = convert({ content: [image(png(8001, 1)), image(GIF)] });
    expect(responses.output.map(({ type }) => type)).toEqual(['input_image', 'input_image']);
    expect(gemini.parts).toHaveLength(1);
  });

  it('of one result together fit a request', () => {
    const images = (count, size) => Array.from({ length: count }, (_, n) => image(png(1, n + 1, size)));
    const sent = (...content) => blocks(...content).filter(({ source }) => source).length;
    expect([sent(...images(21)), sent(...images(5, 3_000_000)), sent(image(PNG), image(PNG))]).toEqual([20, 4, 1]);
  });
});

describe('text', () => {
  it.each([
    ['text/plain', Buffer.from('café')],
    ['application/json', Buffer.from('\ufeffcafé')],
    [undefined, Buffer.from('café')],
    ['text/csv; charset=ISO-8859-1', Buffer.from('café', 'latin1')],
    ['text/plain;charset="utf-16le"', Buffer.from('café', 'utf16le')],
  ])('in a blob of %s is read', (mimeType, bytes) => {
    expect(read([resource({ mimeType, text: null, blob: base64(bytes) })])).toBe('[resource x:a]\ncafé');
  });

  it('is read from an SVG image and from a blob that was not encoded, and base64 is not', () => {
    expect(read([image(base64('<svg/>'), 'image/svg+xml')])).toBe('[SVG image]\n<svg/>');
    expect(read([resource({ mimeType: 'text/plain', blob: 'Hello, world.' })])).toBe('[resource x:a]\nHello, world.');
    expect(read([{ type: 'video', data: PNG }])).toBe('[video (unknown type) cannot be shown here]');
  });

  it('is not made of a binary blob', () => {
    for (const bytes of [
      [0x50, 0x4b, 0, 0],
      [0xff, 0xfe, 0x80],
    ]) {
      expect(read([resource({ mimeType: 'application/zip', blob: base64(bytes) })])).toContain('cannot be shown');
    }
  });

  it('is well-formed, and the good blocks are read, whatever the others hold', () => {
    const odd = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constantFrom('a\ud83c', { '\udf89': '\ud83c' }, undefined));
    const fields = { text: odd, data: odd, mimeType: odd, uri: odd, name: odd, description: odd, blob: odd };
    const type = fc.constantFrom('text', 'image', 'audio', 'resource', 'resource_link', 'video');
    const block = fc.oneof(odd, fc.record({ ...fields, type, resource: fc.oneof(odd, fc.record(fields)) }));
    const property = fc.property(block, odd, (each, structuredContent) => {
      for (const answer of Object.values(convert({ content: [text('Paid.'), each], structuredContent }))) {
        const json = JSON.stringify(answer);
        expect(json).toContain('Paid.');
        expect(json.replaceAll('\\\\', '')).not.toMatch(/\\ud[89a-f]|"base64"|image_url|inlineData/);
      }
    });
    fc.assert(property, { seed: 3, numRuns: 300 });
    expect(convert({ content: [], structuredContent: { a: '\ud83c' } }).gemini.response.output).toBe('{"a":"\\ud83c"}');
  });
});

describe('structured content', () => {
  const page = 'A page that is long enough to be worth not repeating.';

  it.each([
    ['in another order', ['{"b":2,"a":1}'], { a: 1, b: 2 }],
    ['in one field', ['hi\n'], { result: 'hi' }],
    ['without its one field', ['{"result":{"a":1}}'], { a: 1 }],
    ['in a fence', ['Found:\n```json\n{ "a": 1 }\n```'], { a: 1 }],
    ['as JSON in one field', ['[1, 2]'], { result: [1, 2] }],
    ['as a list in one field', ['a', '{"b": 1}'], { result: ['a', { b: 1 }] }],
  ])('that repeats the text %s is not read again', (_, texts, structured) => {
    expect(read(texts.map(text), structured)).toBe(texts.join('\n'));
  });

  it('points to a long text or an image that it repeats beside other things', () => {
    expect(read([text(page)], { page, next: 2 })).toBe(`${page}\n{"page":"(given above)","next":2}`);
    expect(read([image(PNG)], { content: [image(PNG)] })).not.toContain(PNG);
    expect(read([page, page, 'a', 'a'].map(text))).toBe(`${page}\n(given above)\na\na`);
    expect(read([text(page), resource({ text: page })])).toBe(`[resource x:a]\n${page}`);
  });

  it('has the digits of a large id, once', () => {
    const [json, exact] = ['{"id":-1234567890123456789,"n":1}', { id: '-1234567890123456789', n: 1 }];
    for (const structured of [exact, { ...exact, id: BigInt(exact.id) }, JSON.parse(json)])
      expect(read([text(json)], structured)).toBe(json);
    expect(read([text('Made it')], exact)).toBe(`Made it\n${JSON.stringify(exact)}`);
    expect(convert({ content: [text(json)], structuredContent: exact }).gemini.response.output).toEqual(exact);
    expect(convert({ content: [text(json)], structuredContent: JSON.parse(json) }).gemini.response.output).toBe(json);
  });
});
