import { fileURLToPath } from 'node:url';
import { firstValueFrom } from 'rxjs';
import { McpAsyncClient } from 'rx-mcp';
import { toAnthropicTools, toGeminiTools, toOpenAIChatTools, toOpenAIResponsesTools } from 'rx-mcp/providers';

function* subschemas(schema) {
  yield schema;
  const named = [schema.properties, schema.$defs].flatMap((table) => Object.values(table ?? {}));
  const listed = [schema.items, schema.anyOf, schema.oneOf, schema.allOf, schema.additionalProperties].flat();
  for (const child of [...named, ...listed]) if (typeof child === 'object') yield* subschemas(child);
}

describe.each([
  ['Notion', 'notion-mcp-server', 0.6],
  ['Playwright', 'playwright-mcp', 1],
])('the tools of the %s server', (_name, bin, sizeShare) => {
  let tools, untouched;
  beforeAll(async () => {
    const script = fileURLToPath(new URL(`../../node_modules/.bin/${bin}`, import.meta.url));
    const client = new McpAsyncClient({ command: process.execPath, args: [script] });
    try {
      ({ tools } = await firstValueFrom(client.listTools({ timeout: 25_000 })));
    } finally {
      await firstValueFrom(client.closeGracefully());
    }
    untouched = JSON.stringify(tools);
  });

  it.each([
    ['Chat Completions', () => toOpenAIChatTools(tools).map(({ function: tool }) => [tool.name, tool.parameters])],
    ['Responses', () => toOpenAIResponsesTools(tools).map((tool) => [tool.name, tool.parameters])],
    ['Anthropic', () => toAnthropicTools(tools).map((tool) => [tool.name, tool.input_schema])],
    [
      'Gemini',
      () => toGeminiTools(tools)[0].functionDeclarations.map((tool) => [tool.name, tool.parametersJsonSchema]),
    ],
  ])('are fit for %s, and lose no parameter', (_provider, convert) => {
    const converted = convert();
    expect(converted.length).toBeGreaterThan(20);
    for (const [index, [name, schema]] of converted.entries()) {
      const { inputSchema } = tools[index];
      expect(name).toBe(tools[index].name);
      expect(schema.type).toBe('object');
      expect(Object.keys(schema).filter((key) => /^(anyOf|oneOf|allOf|not|enum|\$ref|\$schema)$/.test(key))).toEqual(
        [],
      );
      expect(Object.keys(schema.properties)).toEqual(Object.keys(inputSchema.properties));
      expect(schema.required ?? []).toEqual(inputSchema.required ?? []);
      const all = [...subschemas(schema)];
      const used = new Set(all.flatMap(({ $ref }) => $ref?.replace('#/$defs/', '') ?? []));
      expect(new Set(Object.keys(schema.$defs ?? {}))).toEqual(used);
      expect(all.filter(({ type, items }) => type === 'array' && !items)).toEqual([]);
    }
    const size = (schemas) => JSON.stringify(schemas).length;
    expect(size(converted.map(([, schema]) => schema))).toBeLessThan(
      sizeShare * size(tools.map((tool) => tool.inputSchema)),
    );
    expect(JSON.stringify(tools)).toBe(untouched);
  });
});
