import { Validator } from '@cfworker/json-schema';
import fc from 'fast-check';
import { fromAnthropicCall, fromOpenAIResponsesCall } from 'rx-mcp/providers';
import { call, connect, fake, textOf } from '../support/harness.js';

const [string, integer, flag] = ['string', 'integer', 'boolean'].map((type) => ({ type }));
const object = (properties, required = []) => ({ type: 'object', properties, required });
const list = (items) => ({ type: 'array', items });
const fit = (inputSchema, input) => fromAnthropicCall({ name: 't', input }, [{ name: 't', inputSchema }]).arguments;
const fitOne = (schema, value) => fit({ ...object({ value: schema }), $defs: { integer } }, { value });

const ZOD_3_OPTIONAL = { anyOf: [{ not: {} }, integer] };
const BY_ID_OR_NAME = {
  oneOf: [
    object({ by: { const: 'id' }, key: integer }, ['by', 'key']),
    object({ by: { const: 'name' }, key: string }, ['by', 'key']),
  ],
};

it.each([
  [integer, ' 5 ', 5],
  [{ type: 'int' }, '5', 5],
  [flag, 'false', false],
  [flag, 'True', true],
  [object({ n: integer }), { n: 'null' }, {}],
  [object({ n: ZOD_3_OPTIONAL, m: ZOD_3_OPTIONAL }), { n: '5', m: null }, { n: 5 }],
  [{ patternProperties: { '^(.*)$': integer } }, { a: '1' }, { a: 1 }],
  [
    { oneOf: ['a', 'b'].map((kind) => object({ kind: { const: kind }, [kind]: integer })) },
    { kind: 'a', a: '5' },
    { kind: 'a', a: 5 },
  ],
  [{ enum: [1, 2] }, '2', 2],
  [{ $ref: '#/$defs/integer' }, '5', 5],
  [{ allOf: [{ minimum: 1 }, integer] }, '5', 5],
  [{ anyOf: [integer, { type: 'null' }] }, 'null', null],
  [{ anyOf: [integer, { const: 'all' }] }, '5', 5],
  [list(object({ n: integer, s: string })), '[{"n":"1","s":null}]', [{ n: 1 }]],
  [{ prefixItems: [string], items: flag }, ['true', 'true'], ['true', true]],
  [{ additionalProperties: integer }, { a: '1' }, { a: 1 }],
  [object({}), '{"id":1234567890123456789}', { id: '1234567890123456789' }],
  [BY_ID_OR_NAME, { by: 'id', key: '7' }, { by: 'id', key: 7 }],
])('under %j, %j is sent as %j', (schema, given, meant) => expect(fitOne(schema, given)).toEqual({ value: meant }));

it.each([
  [string, '[1]'],
  [string, 5],
  [string, 'null'],
  [{}, '5'],
  [{ type: ['string', 'integer'] }, '5'],
  [integer, '5.5'],
  [integer, '007'],
  [integer, ''],
  [{ type: ['string', 'integer'] }, '1234567890123456789'],
  [{ type: 'number' }, '1e999'],
  [list(string), 'a'],
  [list(string), [null]],
  [{}, null],
  [{ ...string, nullable: true }, null],
  [object({ n: integer }, ['n']), { n: null }],
  [{ patternProperties: { '^s': string }, additionalProperties: integer }, { s: '1' }],
  [BY_ID_OR_NAME, { by: 'name', key: '7' }],
])('under %j, %j is left as it is', (schema, value) => expect(fitOne(schema, value)).toEqual({ value }));

it('changes no arguments that the schema admits', () => {
  const key = fc.constantFrom('a', 'b');
  const { schema, value } = fc.letrec((tie) => ({
    schema: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(string, integer, flag, {}, { type: 'null' }, { enum: [1, '1'] }, { const: 1 }),
      tie('schema').map(list),
      fc.tuple(fc.dictionary(key, tie('schema')), fc.uniqueArray(key)).map((parts) => object(...parts)),
      fc.dictionary(fc.constantFrom('anyOf', 'oneOf', 'allOf'), fc.tuple(tie('schema'), tie('schema'))),
    ),
    value: fc.oneof(
      { maxDepth: 2 },
      fc.constantFrom(null, 1, '1', 'true', '[]', '{}', 'null'),
      fc.array(tie('value'), { maxLength: 2 }),
      fc.dictionary(key, tie('value')),
    ),
  }));
  const property = fc.property(schema, value, (each, given) => {
    fc.pre(new Validator(structuredClone(each), '2020-12').validate(given).valid);
    expect(fitOne(each, given)).toEqual({ value: given });
  });
  fc.assert(property, { seed: 8, numRuns: 500 });
});

it('sends a long string of digits as an integer where the schema wants one', () => {
  for (const schema of [integer, { type: 'number' }, { enum: [2 ** 60] }])
    expect(fitOne(list(schema), '[1152921504606846977]')).toEqual({ value: [2n ** 60n + 1n] });
});

it('keeps the digits of an id that the model wrote as a number', () => {
  const call = { name: 't', arguments: '{"id":1234567890123456789,"note":"1234567890123456789","n":1e21}' };
  expect(fromOpenAIResponsesCall(call, [{ name: 't', inputSchema: {} }]).arguments).toEqual({
    id: '1234567890123456789',
    note: '1234567890123456789',
    n: 1e21,
  });
});

it('leaves the arguments of a plain call alone', async () => {
  const tools = { t: { inputSchema: object({ n: integer, s: string }), run: (input) => JSON.stringify(input) } };
  expect(textOf(await call(connect(fake({ tools })), 't', { n: '1', s: null }))).toBe('{"n":"1","s":null}');
});
