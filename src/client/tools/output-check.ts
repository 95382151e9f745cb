import type { Report } from '../../protocol/errors.js';
import { validateJson } from '../../protocol/json-schema/index.js';
import type { CallToolResult, Tool } from '../../protocol/types.js';
import { Recent } from '../../support/collections.js';
import { writeRounded } from '../../support/json.js';
import { excerpt, messageOf } from '../../support/objects.js';
import type { JsonSchemaValidator, Validation } from '../options.js';
import type { KnownTool } from './known-tool.js';
import { misfit } from './standard-schema.js';

const MOST_UNLISTED = 1000;
const unusableSchemas = new WeakSet<object>();

type Fault = string | undefined;

/** Holds a tool's `structuredContent` to the schema that the tool has for its caller. */
export class OutputCheck {
  readonly #validate: JsonSchemaValidator;
  /** Tools that a new list did not hold either. */
  #unlisted: Recent<string, true> | undefined;

  constructor(
    validator: JsonSchemaValidator | undefined,
    private readonly report: Report,
  ) {
    this.#validate = validator ? acceptingLongIntegers(validator) : validateReceived;
  }

  /** Rejects if the result does not fit. One that is known at once to fit gets no promise. */
  check(result: CallToolResult, tool: KnownTool): Promise<void> | undefined {
    const { name, hint } = tool;
    if (result.structuredContent === undefined) {
      if (hint?.outputSchema)
        this.report('schema', `the tool "${name}" has an outputSchema, but returned no structuredContent`);
      return undefined;
    }
    const isInDoubt = hint ? this.#faultOf(hint, result) : !this.#unlisted?.has(name);
    return isInDoubt ? this.#confirm(result, tool, isInDoubt) : undefined;
  }

  async #confirm(result: CallToolResult, tool: KnownTool, isInDoubt: unknown): Promise<void> {
    if (!(await isInDoubt)) return;
    const own = (await tool.doubt()) ?? tool.current;
    const fault = own && (await this.#faultOf(own, result));
    if (fault) throw misfit("the tool's outputSchema", fault, result);
    if (own) return;
    this.#unlisted ??= new Recent(MOST_UNLISTED);
    this.#unlisted.set(tool.name, true);
  }

  #faultOf({ name, outputSchema }: Tool, { structuredContent }: CallToolResult): Fault | PromiseLike<Fault> {
    if (!outputSchema || unusableSchemas.has(outputSchema)) return undefined;
    const giveUp = (error: unknown): undefined => {
      unusableSchemas.add(outputSchema);
      const why = excerpt(messageOf(error), 200);
      this.report('schema', `results of "${name}" go unchecked, as its outputSchema cannot be applied: ${why}`);
    };
    try {
      const verdict = this.#validate(outputSchema, structuredContent);
      return 'then' in verdict ? verdict.then(faultIn).then(undefined, giveUp) : faultIn(verdict);
    } catch (error) {
      return giveUp(error);
    }
  }
}

const validateReceived: JsonSchemaValidator = (schema, value) => validateJson(schema, value, { wasReceived: true });

function faultIn({ valid, errorMessage = 'it is not valid' }: Validation): Fault {
  return valid ? undefined : excerpt(errorMessage);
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
