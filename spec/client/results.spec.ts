import { jsonOf, McpError, textOf } from 'rx-mcp';
import { connect, fake, said } from '../support/harness.js';

const IMAGE = { type: 'image', data: 'AAAA', mimeType: 'image/png' };
const resultOf = (run) => connect(fake({ tools: { run } })).promises.callTool({ name: 'run' });

function thrownBy(work) {
  try {
    work();
  } catch (error) {
    return error;
  }
  throw new Error('expected it to throw');
}

test('textOf joins the text and the embedded text, and passes over the rest', async () => {
  const file = { type: 'resource', resource: { uri: 'a:b', text: 'two' } };
  expect(textOf(await resultOf(() => ({ content: [...said('one').content, IMAGE, file] })))).toBe('one\ntwo');
  expect(textOf(await resultOf(() => ({ content: [IMAGE] })))).toBe('');
  expect(textOf(await resultOf(() => ({ content: [], structuredContent: { sum: 3 } })))).toBe('{"sum":3}');
});

test.each([
  [{ ...said('[1]'), structuredContent: { sum: 3 } }, { sum: 3 }],
  [{ ...said('[1]'), structuredContent: 0 }, 0],
  [{ ...said('[1]'), structuredContent: null }, [1]],
  [{ content: [], structuredContent: null }, null],
  [said(' {"sum":3}\n'), { sum: 3 }],
])('jsonOf reads %j as %j', (result, value) => {
  expect(jsonOf(result)).toEqual(value);
});

test.each([
  [said('It is sunny'), /its text is not JSON: It is sunny/],
  [{ content: [IMAGE] }, /no structuredContent, and no text/],
])('jsonOf says why %j holds no JSON', (result, message) => {
  const error = thrownBy(() => jsonOf(result));
  expect(error).toMatchObject({ kind: 'protocol', data: result, delivery: 'unknown' });
  expect(error.message).toMatch(message);
});

describe.each([
  ['textOf', textOf],
  ['jsonOf', jsonOf],
])('%s', (name, read) => {
  test.each([
    [{ ...said('the disk is full'), structuredContent: { free: 0 } }, 'the disk is full'],
    [{ content: [], structuredContent: { free: 0 } }, '{"free":0}'],
    [{ content: [] }, 'it gave no reason'],
  ])('throws the words of a failed tool: %j', async (sent, words) => {
    const result = await resultOf(() => ({ ...sent, isError: true }));
    const error = thrownBy(() => read(result));
    expect(error).toBeInstanceOf(McpError);
    expect(error).toMatchObject({ kind: 'remote', delivery: 'unknown', transient: false, data: result });
    expect(error.message).toBe(`the tool failed: ${words}`);
  });

  test('reads a resource and a prompt, and refuses a binary resource', async () => {
    const { promises } = connect(fake({ resources: { 'a:b': '[1]' }, prompts: { p: () => '[1]' } }));
    const results = [await promises.readResource({ uri: 'a:b' }), await promises.getPrompt({ name: 'p' })];
    expect(results.map((result) => read(result))).toEqual(Array(2).fill(read === textOf ? '[1]' : [1]));
    expect(() => read({ contents: [{ uri: 'a:b', blob: 'AAAA' }] })).toThrow(/binary.*contents\[0\]\.blob/);
  });

  test('names what it was given in place of a result', () => {
    expect(() => read(connect(fake()).ping())).toThrow(new RegExp(`${name} .* not an Observable.*promises`));
    expect(() => read(Promise.resolve(said('1')))).toThrow(/not a promise. Await it/);
    expect(() => read({ resultType: 'input_required', inputRequests: {} })).toThrow(/paused for input/);
    for (const other of [undefined, 'text', { tools: [] }, said('1').content])
      expect(() => read(other)).toThrow(/the result of callTool, readResource or getPrompt/);
  });
});
