import { checkValue, listOf, named } from '../protocol/check-options.js';
import { configError, type McpError } from '../protocol/errors.js';
import { mapSubschemas } from '../protocol/subschemas.js';
import type { CallToolRequest, JsonSchema, Tool } from '../protocol/types.js';
import { isVisibleTo } from '../protocol/ui-meta.js';
import { excerpt, fieldsOf, isObject, itemsOf, type JsonObject } from '../support/objects.js';
import { endsLikeDigest, ToolNames } from '../support/tool-names.js';
import { fitArguments, jsonIn } from './fit-arguments.js';
import { propertiesOf, requiredOf } from './schema-parts.js';
import { repairForExpansion, repairSchema, type ObjectSchema } from './schema-repair.js';

/** A tool as a provider accepts it. Its schema is repaired on first use, since an agent may use few of many tools. */
export class Definition {
  #repaired: ReturnType<typeof repairFor> | undefined;

  /** `tool` is as its source lists it. */
  constructor(
    readonly tool: Tool,
    readonly name = tool.name,
    private readonly quirks: Quirks = {},
  ) {}

  get description(): string {
    const { tool } = this;
    return firstText(tool.description) ?? titleOf(tool) ?? tool.name.toWellFormed();
  }

  get schema(): ObjectSchema {
    return this.#repair().schema;
  }

  /** By its own name, each parameter that goes by another in `schema`. */
  get aliases(): Map<string, string> {
    return this.#repair().aliases;
  }

  /** What to send for a model's `input`, which is an object or one as JSON text. */
  argumentsFor(input: unknown): JsonObject {
    const given = objectIn(input, this.name);
    const originals =
      Object.keys(given).some(endsLikeDigest) && new Map([...this.aliases].map(([own, alias]) => [alias, own]));
    return fitArguments(this.tool.inputSchema, originals ? renameKeys(given, originals) : given);
  }

  #repair() {
    this.#repaired ??= repairFor(this.quirks, this.tool.inputSchema);
    return this.#repaired;
  }
}

export function titleOf({ title, annotations }: Tool): string | undefined {
  return firstText(title, annotations?.title);
}

/** The tools that a model may be given. Providers refuse a whole request that has a name twice. */
export function toolsForModel<Listed extends Tool>(tools: readonly Listed[]): Listed[] {
  return [...new Map(tools.map((tool) => [tool.name, tool])).values()].filter(isForModel);
}

/** MCP Apps lets a server keep a tool for its own user interface. */
export function isForModel(tool: Tool): boolean {
  return isVisibleTo('model', tool);
}

function objectIn(input: unknown, toolName: string): JsonObject {
  const value = typeof input === 'string' ? jsonIn(input.trim() || '{}') : (input ?? {});
  if (value === null || isObject(value)) return value ?? {};
  throw refusal(`The model's arguments for "${toolName}" are not a complete JSON object.`);
}

export function noSuchTool(name: unknown, advice = ''): McpError {
  return refusal(`The model called "${excerpt(String(name), 80)}", which is not a tool.${advice}`);
}

function refusal(message: string): McpError {
  return configError(message.toWellFormed());
}

function firstText(...values: unknown[]): string | undefined {
  return values.find((value): value is string => typeof value === 'string' && value !== '')?.toWellFormed();
}

const TOOLS = listOf('an array of tools, such as the `tools` of listTools()', named('a tool'));

/** The tools as a request declares them. `field` is the provider's name for the schema. */
export function declarationsOf<Field extends string>(tools: readonly Tool[], field: Field, quirks?: Quirks) {
  const names = namesOf(tools);
  return toolsForModel(tools).map((tool) => {
    const { name, description, schema } = new Definition(tool, names.safeName(tool.name), quirks);
    return { name, description, ...({ [field]: schema } as Record<Field, ObjectSchema>) };
  });
}

/** The request for a model's call. */
export function requestOf(name: unknown, input: unknown, tools: readonly Tool[], quirks?: Quirks): CallToolRequest {
  // Most tools go by their own names, and then the list need not be checked and named.
  const find = (wanted?: string) => itemsOf(tools).findLast((each) => fieldsOf(each).name === wanted);
  const called = String(name);
  const tool = (find(called) ?? find(namesOf(tools).originalName(called))) as Tool | undefined;
  if (!tool || !isForModel(tool)) throw noSuchTool(name);
  return { name: tool.name, arguments: new Definition(tool, called, quirks).argumentsFor(input) };
}

function namesOf(tools: readonly Tool[]): ToolNames {
  checkValue('tools', tools, TOOLS);
  return new ToolNames().add(tools);
}

// Repairs that one provider needs, and that would only confuse the models of the others.

export interface Quirks {
  /** Anthropic refuses a whole request over one parameter such as `$filter` or `ids[]`. */
  needsSafeParameters?: boolean;
  /** Gemini refuses one over a name in `required` that `properties` lacks. */
  needsRequiredDefined?: boolean;
  /** A framework may write out each reference. */
  needsSmallExpansion?: boolean;
}

const SAFE_PARAMETER = /^[a-zA-Z0-9_.-]{1,64}$/;

function repairFor(quirks: Quirks, original: unknown) {
  let schema = (quirks.needsSmallExpansion ? repairForExpansion : repairSchema)(original);
  if (quirks.needsRequiredDefined) schema = withRequiredDefined(schema);
  const aliases = aliasesOf(quirks.needsSafeParameters ? Object.keys(schema.properties) : []);
  schema.properties = renameKeys(schema.properties, aliases);
  schema.required &&= schema.required.map((name) => aliases.get(name) ?? name);
  return { schema, aliases };
}

function withRequiredDefined<Schema extends JsonSchema>(original: Schema): Schema {
  const schema = mapSubschemas(original, withRequiredDefined) as Schema;
  const properties = propertiesOf(schema);
  const missing = requiredOf(schema).filter((name) => !Object.hasOwn(properties, name));
  if (missing.length === 0) return schema;
  const added = Object.fromEntries(missing.map((name) => [name, {}]));
  return { type: 'object', ...schema, properties: { ...properties, ...added } };
}

/** The safe name of each parameter that needs one. */
function aliasesOf(parameters: string[]): Map<string, string> {
  const unsafe = parameters.filter((name) => !SAFE_PARAMETER.test(name));
  if (unsafe.length === 0) return new Map();
  const names = new ToolNames().add(parameters.map((name) => ({ name })));
  return new Map(unsafe.map((name) => [name, names.safeName(name)]));
}

export function renameKeys(object: JsonObject, names: Map<string, string>): JsonObject {
  if (names.size === 0) return object;
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [names.get(key) ?? key, value]));
}
