import { firstValueFrom } from 'rxjs';
import type { CallToolResult, Tool } from '../../protocol/types/index.js';
import { badOption } from '../../session/options.js';
import type { Scope } from '../../session/scope.js';
import { excerpt, messageOf } from '../../support/objects.js';
import type { CallToolOptions, JsonSchemaValidator, McpClientOptions } from '../options.js';
import type { ToolCatalog } from './catalog.js';
import { misfit, parseOutput } from './standard-schema.js';

const MOST_UNLISTED = 1000;
const unusableSchemas = new WeakSet<object>();

/** Holds a tool's `structuredContent` to the tool's own schema, and to the caller's. */
export class OutputCheck {
  /** Tools that a new list did not hold either. */
  private unlisted: Set<string> | undefined;
  private readonly enabled: boolean;
  private validator: JsonSchemaValidator | undefined;

  constructor(
    private readonly scope: Scope,
    private readonly catalog: ToolCatalog,
    { jsonSchemaValidator, enableCallToolSchemaCaching = true }: McpClientOptions,
  ) {
    if (jsonSchemaValidator !== undefined && typeof jsonSchemaValidator !== 'function')
      throw badOption('jsonSchemaValidator', 'a function');
    this.validator = jsonSchemaValidator;
    this.enabled = enableCallToolSchemaCaching;
  }

  /** False for most results, which can then be handed over at once. */
  applies(name: string | undefined, result: CallToolResult, options: CallToolOptions): boolean {
    if (result.isError) return false;
    if (options.outputSchema) return true;
    if (name === undefined || !this.enabled) return false;
    const tool = this.catalog.get(name);
    if (result.structuredContent !== undefined)
      return tool ? tool.outputSchema !== undefined : !this.catalog.isCurrent || !this.unlisted?.has(name);
    if (tool?.outputSchema)
      this.scope.report('schema', `the tool "${name}" has an outputSchema, but returned no structuredContent`);
    return false;
  }

  async run(name: string | undefined, result: CallToolResult, options: CallToolOptions): Promise<CallToolResult> {
    const value = result.structuredContent;
    const known =
      name !== undefined && this.enabled && value !== undefined ? await this.find(name, options) : undefined;
    let fault = known && (await this.faultOf(known, value));
    if (known && fault) {
      // The tool may have changed since it was listed.
      const latest = (await firstValueFrom(this.catalog.load(options, true))).get(known.name);
      if (latest) fault = await this.faultOf(latest, value);
    }
    if (fault) throw misfit("the tool's outputSchema", fault, result);
    return options.outputSchema ? parseOutput(options.outputSchema, result) : result;
  }

  /** A tool that answers but is not in the list has been added since, so the tools are listed once more. */
  private async find(name: string, options: CallToolOptions): Promise<Tool | undefined> {
    const tool =
      this.catalog.get(name) ?? (await firstValueFrom(this.catalog.load(options, !this.unlisted?.has(name)))).get(name);
    if (this.unlisted?.size === MOST_UNLISTED) this.unlisted.clear();
    if (!tool) (this.unlisted ??= new Set()).add(name);
    return tool;
  }

  private async faultOf({ name, outputSchema }: Tool, value: unknown): Promise<string | undefined> {
    if (!outputSchema || unusableSchemas.has(outputSchema)) return undefined;
    this.validator ??= (await import('./json-schema/index.js')).validateJson;
    try {
      const { valid, errorMessage = 'it is not valid' } = await this.validator(outputSchema, value);
      return valid ? undefined : excerpt(errorMessage);
    } catch (error) {
      unusableSchemas.add(outputSchema);
      this.scope.report(
        'schema',
        `results of "${name}" go unchecked, as its outputSchema cannot be applied: ${excerpt(messageOf(error), 200)}`,
      );
      return undefined;
    }
  }
}
