// A property needs many more texts than a server could be asked for, so these use the module directly.
import fc from 'fast-check';
import { parseJson, parseWithBigInts, writeJson } from '../../src/support/json.js';

const OPTIONS = { seed: 7, numRuns: 500 };
const long = fc.tuple(fc.bigInt({ min: 2n ** 53n, max: 2n ** 80n }), fc.constantFrom(1n, -1n)).map(([n, s]) => n * s);
const misleading = fc
  .array(fc.constantFrom('"', '\\', '\n', ':', ',', '[', '-', '.', 'e', '1234567890123456789', '__proto__'))
  .map((pieces) => pieces.join(''));
const fraction = fc.double({ noNaN: true, min: -1e15, max: 1e15 }).map((number) => number || 0);
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 4 },
    long,
    misleading,
    fraction,
    fc.maxSafeInteger(),
    fc.constantFrom(null, true, false, 1e25 / 3),
    fc.array(tie('value'), { maxLength: 4 }),
    fc.array(fc.tuple(misleading, tie('value')), { maxLength: 4 }).map(Object.fromEntries),
  ),
}));

function reference(data) {
  if (typeof data === 'bigint') return String(data);
  if (Array.isArray(data)) return `[${data.map(reference)}]`;
  if (typeof data !== 'object' || data === null) return JSON.stringify(data);
  return `{${Object.entries(data).map(([key, item]) => `${JSON.stringify(key)}:${reference(item)}`)}}`;
}

test('a bigint is written as its digits, and read back as those or as itself', () => {
  const property = fc.property(value, fc.constantFrom(undefined, 2), (data, indent) => {
    expect(writeJson(data)).toBe(reference(data));
    const text = writeJson(data, indent);
    expect(reference(parseWithBigInts(text))).toBe(reference(data));
    const quoted = JSON.stringify(data, (_key, each) => (typeof each === 'bigint' ? String(each) : each));
    expect(JSON.stringify(parseJson(text))).toBe(quoted);
  });
  fc.assert(property, OPTIONS);
});

test.each([
  ['[9007199254740991,9007199254740992,-9007199254740993]', [2 ** 53 - 1, '9007199254740992', '-9007199254740993']],
  ['[12345678901234567890.5,1234567890123456789e1]', [1.2345678901234567e19, 1.2345678901234567e19]],
  ['{"id":1,"id":1234567890123456789}', { id: '1234567890123456789' }],
])('%s', (text, expected) => expect(parseJson(text)).toEqual(expected));

test.each(['{1234567890123456789:1}', '[01234567890123456789]'])('%s is still no JSON', (text) => {
  expect(() => parseJson(text)).toThrow();
});

test('a long string, a long number and deep nesting overflow nothing', () => {
  const [page, digits] = ['\\"'.repeat(1e6), '1'.repeat(6e6)];
  expect(parseWithBigInts(`["${page}",${digits}]`)[1] === digits).toBe(true);
  expect(parseJson(`${'['.repeat(1e5)}1234567890123456789${']'.repeat(1e5)}`)).toHaveLength(1);
});
