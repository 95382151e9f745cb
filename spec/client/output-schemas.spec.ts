import { Validator } from '@cfworker/json-schema';
import fc from 'fast-check';
import { call, collect, connect, fake } from '../support/harness.js';

const DRAFT_07 = 'http://json-schema.org/draft-07/schema#';

/** Whether a client takes each of `values` from a tool that has this outputSchema. */
async function verdicts(outputSchema, values) {
  const client = connect(
    fake({
      methods: {
        'tools/list': () => ({ tools: [{ name: 'give', inputSchema: { type: 'object' }, outputSchema }] }),
        'tools/call': (params) => ({ content: [], structuredContent: params.arguments }),
      },
    }),
  );
  const diagnostics = collect(client.diagnostics$);
  const verdict = (value) =>
    call(client, 'give', { value }).then(
      () => true,
      (error) => (/does not fit/.test(error.message) ? false : Promise.reject(error)),
    );
  const all = await Promise.all(values.map(verdict));
  client.close();
  expect(diagnostics.filter(({ kind }) => kind === 'schema')).toEqual([]);
  return all;
}
const about = (value, root = {}) => ({ type: 'object', properties: { value }, ...root });

function union(count) {
  const below = { type: 'array', items: { $ref: '#/properties/value' } };
  const members = Array.from({ length: count }, (_, n) => ({ properties: { kind: { const: `kind${n}` }, below } }));
  return about({ oneOf: members.map((_, n) => ({ $ref: `#/$defs/${n}` })) }, { $defs: { ...members } });
}
const chain = (length, kind) => ({ below: length > 1 ? [chain(length - 1, kind)] : [], kind });

test.each([
  ['a pointer with escapes', about({ $ref: '#/$defs/a~1b%25' }, { $defs: { 'a/b%': { type: 'integer' } } }), 1, 1.5],
  ['an anchor', about({ $ref: '#n' }, { $defs: { n: { $anchor: 'n', type: 'null' } } }), null, 0],
  ['an embedded id', about({ $ref: 'n.json' }, { $defs: { n: { $id: 'n.json', minimum: 1 } } }), 1, 0],
  ['recursion', about({ type: 'array', items: { $ref: '#/properties/value' } }), [[[]]], [[[1]]]],
  [
    'a dynamic reference',
    about(
      { $ref: 'list' },
      {
        $defs: {
          item: { $dynamicAnchor: 'item', type: 'string' },
          list: { $id: 'list', items: { $dynamicRef: '#item' }, $defs: { any: { $dynamicAnchor: 'item' } } },
        },
      },
    ),
    ['a'],
    [1],
  ],
  [
    'keywords beside a draft-07 $ref',
    about({ $ref: '#/definitions/n', minimum: 5 }, { $schema: DRAFT_07, definitions: { n: { type: 'number' } } }),
    1,
    '1',
  ],
  ['a draft-07 tuple', about({ items: [{ const: 1 }], additionalItems: false }, { $schema: DRAFT_07 }), [1], [1, 2]],
  ['draft-07 dependencies', about({ dependencies: { a: ['b'] } }, { $schema: DRAFT_07 }), { b: 1 }, { a: 1 }],
  [
    'unevaluated properties',
    about({ anyOf: [{ properties: { a: { const: 1 } } }, true], unevaluatedProperties: false }),
    { a: 1 },
    { a: 2 },
  ],
  ['unevaluated items', about({ allOf: [{ prefixItems: [true] }], unevaluatedItems: false }), [1], [1, 2]],
  ['a count of matching items', about({ contains: { const: 1 }, minContains: 2, maxContains: 2 }), [1, 0, 1], [1, 0]],
  ['decimal multiples', about({ multipleOf: 0.01 }), 19.99, 19.995],
  ["OpenAPI's exclusive flag", about({ minimum: 0, exclusiveMinimum: true }), 1, 0],
  ['lengths in code points', about({ maxLength: 1 }), '😀', 'ab'],
  ["another language's escapes", about({ pattern: '^\\p{Lu}\\_\\-\\.$' }), 'É_-.', 'É_-x'],
  ['a computed multiple', about({ multipleOf: 0.01 }), 20 - 19.99, 0.015],
  [
    'an id of draft 4',
    about(
      { $ref: 'n.json' },
      { $schema: 'http://json-schema.org/draft-04/schema#', definitions: { n: { id: 'n.json', type: 'null' } } },
    ),
    null,
    0,
  ],
  ['a recursive union, told apart by the last key', union(4), chain(30, 'kind3'), chain(30, 'kind4')],
  ['a wide union', union(60), { below: Array(500).fill(chain(1, 'kind59')), kind: 'kind0' }, chain(1, 'kind60')],
  [
    'objects in any order of keys',
    about({ uniqueItems: true }),
    [{ a: 1 }, { a: 2 }],
    [
      { a: 1, b: 2 },
      { b: 2, a: 1 },
    ],
  ],
  ['keywords that are null', about({ type: 'string', maxLength: null, enum: null, not: null }), 'text', 1],
])('an outputSchema with %s', async (_, schema, good, bad) => {
  expect(await verdicts(schema, [good, bad])).toEqual([true, false]);
});

test('results are judged as another validator judges them', async () => {
  const name = fc.constantFrom('a', 'b', 'ab');
  const count = fc.nat(2);
  const few = (item) => fc.array(item, { minLength: 1, maxLength: 3 });
  const byName = (item) => fc.dictionary(name, item, { maxKeys: 3, noNullPrototype: true });
  const leaf = fc.oneof(name, count, fc.constantFrom(null, true, 1.5, ''));
  const { value, schema } = fc.letrec((tie) => {
    const each = (keywords, arbitrary) =>
      keywords.split(' ').map((keyword) => arbitrary.map((given) => ({ [keyword]: given })));
    const keyword = fc.oneof(
      ...each(
        'type',
        fc.subarray(['null', 'boolean', 'object', 'array', 'number', 'integer', 'string'], { minLength: 1 }),
      ),
      ...each('minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength', count),
      ...each('minItems maxItems minProperties maxProperties', count),
      ...each('multipleOf', fc.constantFrom(0.5, 2)),
      ...each('pattern', name),
      ...each('uniqueItems', fc.boolean()),
      ...each('const', leaf),
      ...each('enum', few(leaf)),
      ...each('required', few(name)),
      ...each('dependentRequired', byName(few(name))),
      ...each('not if then else items contains additionalProperties propertyNames', tie('schema')),
      ...each('allOf anyOf oneOf prefixItems', few(tie('schema'))),
      ...each('properties patternProperties dependentSchemas', byName(tie('schema'))),
    );
    const keywords = few(keyword).map((all) => Object.assign({}, ...all));
    return {
      value: fc.oneof({ maxDepth: 2 }, leaf, fc.array(tie('value'), { maxLength: 3 }), byName(tie('value'))),
      schema: fc.oneof({ maxDepth: 3 }, fc.boolean(), { arbitrary: keywords, weight: 5 }),
    };
  });
  await fc.assert(
    fc.asyncProperty(schema, fc.array(value, { minLength: 10, maxLength: 10 }), async (given, values) => {
      const other = new Validator(JSON.parse(JSON.stringify(about(given))), '2020-12');
      expect(await verdicts(about(given), values)).toEqual(values.map((value) => other.validate({ value }).valid));
    }),
    { seed: 7, numRuns: 300 },
  );
});
