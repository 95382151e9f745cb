import { Validator } from '@cfworker/json-schema';
import { toAnthropicTools, toOpenAIChatTools } from 'rx-mcp/providers';

const repair = (inputSchema) => toOpenAIChatTools([{ name: 't', inputSchema }])[0].function.parameters;
const admits = (schema, value) => new Validator(structuredClone(schema), '2020-12').validate(value).valid;
const [string, number] = [{ type: 'string' }, { type: 'number' }];

describe('schema repair', () => {
  it.each([
    [undefined],
    [true],
    [{}],
    [{ type: 'object', properties: null, required: [] }],
    [{ type: ['object', 'null'] }],
  ])('makes an object schema of %j', (schema) => expect(repair(schema)).toEqual({ type: 'object', properties: {} }));

  it('merges a union at the root, and says which arguments go together', () => {
    const original = {
      properties: { note: string },
      oneOf: [
        { $ref: '#/$defs/byId' },
        { properties: { by: { const: 'name' }, name: string }, required: ['by', 'name'] },
        string,
      ],
      $defs: {
        byId: { properties: { by: { const: 'id' }, id: number }, required: ['by', 'id'], additionalProperties: false },
      },
    };
    const copy = structuredClone(original);
    const schema = toAnthropicTools([{ name: 't', inputSchema: original }])[0].input_schema;
    expect(Object.keys(schema).sort()).toEqual(['description', 'properties', 'required', 'type']);
    expect(schema.description).toContain('(by="id", id) or (by="name", name)');
    const samples = [{ by: 'id', id: 1 }, { by: 'name', name: 'x', note: '' }, { by: 'age' }, { id: 1 }];
    expect(samples.map((value) => admits(schema, value))).toEqual([true, true, false, false]);
    expect(original).toEqual(copy);
  });

  it('merges allOf, and follows a root $ref even in a circle', () => {
    const definitions = {
      a: { allOf: [{ properties: { x: string }, required: ['x'] }, { required: ['y'] }, { $ref: '#' }] },
    };
    expect(repair({ $ref: '#/definitions/a', definitions })).toEqual({
      type: 'object',
      properties: { x: string },
      required: ['x', 'y'],
    });
  });

  it('keeps only the definitions in use, and every reference whole', () => {
    const schema = repair({
      anyOf: [
        {
          properties: {
            tree: { $ref: '#/$defs/a~1b' },
            n: number,
            m: { $ref: '#/anyOf/0/properties/n' },
            lost: { $ref: '#/no' },
          },
        },
      ],
      $defs: {
        'a/b': { properties: { kids: { items: { $ref: '#/$defs/a~1b' } }, leaf: { $ref: '#leaf' } } },
        leaf: { $anchor: 'leaf', ...string },
        unused: number,
      },
    });
    expect(Object.keys(schema.$defs)).toHaveLength(3);
    const samples = [{ tree: { kids: [{ leaf: 'x' }] }, m: 1, lost: 1 }, { tree: { kids: [{ leaf: 1 }] } }, { m: 'x' }];
    expect(samples.map((value) => admits(schema, value))).toEqual([true, false, false]);
  });

  it('fills in types and items, rewrites older drafts, and leaves data alone', () => {
    const data = { type: 'object', default: { $ref: '#/x', $schema: 1 } };
    const properties = {
      $defs: data,
      e: { enum: ['a'] },
      l: { type: 'array' },
      t: { items: [string] },
      n: { minimum: 1, exclusiveMinimum: true, required: true },
    };
    expect(repair({ properties }).properties).toEqual({
      $defs: data,
      e: { type: 'string', enum: ['a'] },
      l: { type: 'array', items: {} },
      t: { type: 'array', prefixItems: [string], items: {} },
      n: { minimum: 1, exclusiveMinimum: 1 },
    });
  });
});
