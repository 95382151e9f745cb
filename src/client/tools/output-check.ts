import { firstValueFrom } from 'rxjs';
import type { Report } from '../../protocol/diagnostic.js';
import { loadValidator } from '../../protocol/json-schema/load.js';
import type { CallToolResult, Tool } from '../../protocol/types/index.js';
import { writeRounded } from '../../support/json.js';
import { excerpt, messageOf } from '../../support/objects.js';
import { Recent } from '../../support/recent.js';
import type { JsonSchemaValidator } from '../options.js';
import type { ToolCatalog, Viewer } from './catalog.js';
import type { Listing } from './listing.js';

const MOST_UNLISTED = 1000;
const unusableSchemas = new WeakSet<object>();

/** Holds a tool's `structuredContent` to the schema that the tool has for its caller. */
export class OutputCheck {
  /** Tools that a new list did not hold either. */
  readonly #unlisted = new Recent<string, true>(MOST_UNLISTED);

  constructor(
    private readonly catalog: ToolCatalog,
    private readonly validator: JsonSchemaValidator | undefined,
    private readonly report: Report,
  ) {}

  /** False for most results, which can then be handed over at once. */
  applies(viewer: Viewer, name: string, result: CallToolResult): boolean {
    if (!this.catalog.listsByItself) return false;
    const listing = this.#listingFor(viewer);
    const tool = listing?.get(name);
    if (result.structuredContent !== undefined)
      return tool ? tool.outputSchema !== undefined : !listing || !this.#unlisted.has(name);
    if (tool?.outputSchema)
      this.report('schema', `the tool "${name}" has an outputSchema, but returned no structuredContent`);
    return false;
  }

  /** Why the value does not fit, if it does not. */
  async faultIn(viewer: Viewer, name: string, value: unknown): Promise<string | undefined> {
    const reload = () => firstValueFrom(this.catalog.reload(viewer));
    const listing = this.#listingFor(viewer) ?? (await reload());
    const isOwn = listing === this.catalog.own(viewer);
    const tool = listing?.get(name);
    const fault = tool && (await this.#faultOf(tool, value));
    if (tool ? !fault : !listing || this.#unlisted.has(name)) return undefined;

    // The tool may have been changed or added since it was listed.
    const latest = (await reload())?.get(name);
    if (latest) return this.#faultOf(latest, value);
    if (!tool) this.#unlisted.set(name, true);
    return isOwn ? fault : undefined;
  }

  /** A saved definition may let a result pass, but never fail it. So may anybody's, where users cannot be told apart. */
  #listingFor(viewer: Viewer): Listing | undefined {
    const { catalog } = this;
    return catalog.own(viewer) ?? (viewer.identity === undefined ? catalog.anybodys : undefined) ?? catalog.saved;
  }

  async #faultOf({ name, outputSchema }: Tool, value: unknown): Promise<string | undefined> {
    if (!outputSchema || unusableSchemas.has(outputSchema)) return undefined;
    let validate = this.validator && acceptingLongIntegers(this.validator);
    try {
      validate ??= await builtInValidator();
      const { valid, errorMessage = 'it is not valid' } = await validate(outputSchema, value);
      return valid ? undefined : excerpt(errorMessage);
    } catch (error) {
      if (validate) unusableSchemas.add(outputSchema);
      this.report(
        'schema',
        `results of "${name}" go unchecked, as its outputSchema cannot be applied: ${excerpt(messageOf(error), 200)}`,
      );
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
