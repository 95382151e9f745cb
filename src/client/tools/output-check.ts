import type { Report } from '../../protocol/errors.js';
import { loadValidator } from '../../protocol/json-schema/load.js';
import type { CallToolResult, Tool } from '../../protocol/types.js';
import { Recent } from '../../support/collections.js';
import { writeRounded } from '../../support/json.js';
import { excerpt, messageOf } from '../../support/objects.js';
import type { JsonSchemaValidator } from '../options.js';
import type { KnownTool } from './known-tool.js';
import { misfit } from './standard-schema.js';

const MOST_UNLISTED = 1000;
const unusableSchemas = new WeakSet<object>();

/** Holds a tool's `structuredContent` to the schema that the tool has for its caller. */
export class OutputCheck {
  /** Tools that a new list did not hold either. */
  #unlisted: Recent<string, true> | undefined;

  constructor(
    private readonly validator: JsonSchemaValidator | undefined,
    private readonly report: Report,
  ) {}

  /** Rejects if the result does not fit. Most results need no check, and get no promise. */
  check(result: CallToolResult, tool: KnownTool): Promise<void> | undefined {
    const { name, hint } = tool;
    if (result.structuredContent !== undefined)
      return (hint ? hint.outputSchema : !this.#unlisted?.has(name)) ? this.#confirm(result, tool) : undefined;
    if (hint?.outputSchema)
      this.report('schema', `the tool "${name}" has an outputSchema, but returned no structuredContent`);
    return undefined;
  }

  async #confirm(result: CallToolResult, tool: KnownTool): Promise<void> {
    const { name, hint } = tool;
    if (hint && !(await this.#faultOf(hint, result))) return;
    const own = (await tool.doubt()) ?? tool.current;
    const fault = own && (await this.#faultOf(own, result));
    if (fault) throw misfit("the tool's outputSchema", fault, result);
    if (own) return;
    this.#unlisted ??= new Recent(MOST_UNLISTED);
    this.#unlisted.set(name, true);
  }

  async #faultOf({ name, outputSchema }: Tool, { structuredContent }: CallToolResult): Promise<string | undefined> {
    if (!outputSchema || unusableSchemas.has(outputSchema)) return undefined;
    let validate = this.validator && acceptingLongIntegers(this.validator);
    try {
      validate ??= await builtInValidator();
      const { valid, errorMessage = 'it is not valid' } = await validate(outputSchema, structuredContent);
      return valid ? undefined : excerpt(errorMessage);
    } catch (error) {
      if (validate) unusableSchemas.add(outputSchema);
      const why = excerpt(messageOf(error), 200);
      this.report('schema', `results of "${name}" go unchecked, as its outputSchema cannot be applied: ${why}`);
      return undefined;
    }
  }
}

async function builtInValidator(): Promise<JsonSchemaValidator> {
  const { validateJson } = await loadValidator();
  return (schema, value) => validateJson(schema, value, { wasReceived: true });
}

/** An application's validator does not know that a long string of digits may have been an integer. */
function acceptingLongIntegers(validate: JsonSchemaValidator): JsonSchemaValidator {
  return async (schema, value) => {
    const verdict = await validate(schema, value);
    if (verdict.valid) return verdict;
    const json = writeRounded(value);
    return json === JSON.stringify(value) ? verdict : validate(schema, JSON.parse(json));
  };
}
