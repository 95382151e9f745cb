import { firstValueFrom } from 'rxjs';
import type { CallToolResult, Tool } from '../../protocol/types/index.js';
import type { Scope } from '../../session/scope.js';
import { excerpt, messageOf } from '../../support/objects.js';
import type { CallToolOptions, JsonSchemaValidator } from '../options.js';
import type { ToolCatalog } from './catalog.js';
import { misfit, parseOutput } from './standard-schema.js';

/** Holds a tool's `structuredContent` to the tool's own schema, and to the caller's. */
export class OutputCheck {
  private readonly unusable = new WeakSet<object>();

  constructor(
    private readonly scope: Scope,
    private readonly catalog: ToolCatalog,
    private validator: JsonSchemaValidator | undefined,
  ) {}

  /** False for most results, which can then be handed over at once. */
  applies(name: string | undefined, result: CallToolResult, options: CallToolOptions): boolean {
    if (result.isError) return false;
    if (options.outputSchema) return true;
    if (name === undefined) return false;
    const hasSchema = this.catalog.get(name)?.outputSchema !== undefined;
    if (result.structuredContent !== undefined) return hasSchema || !this.catalog.isCurrent;
    if (hasSchema)
      this.scope.report('schema', `the tool "${name}" has an outputSchema, but returned no structuredContent`);
    return false;
  }

  async run(
    name: string | undefined,
    result: CallToolResult,
    { headers, outputSchema }: CallToolOptions,
  ): Promise<CallToolResult> {
    if (name !== undefined && result.structuredContent !== undefined) {
      const wasCurrent = this.catalog.isCurrent;
      const faultBy = async (again: boolean) => {
        const tool =
          (again ? undefined : this.catalog.get(name)) ??
          (await firstValueFrom(this.catalog.load(headers, again))).get(name);
        return tool && { fault: await this.faultOf(tool, result.structuredContent) };
      };
      let checked = await faultBy(false);
      // The tool may have changed since it was listed.
      if (checked?.fault && wasCurrent) checked = (await faultBy(true)) ?? checked;
      if (checked?.fault) throw misfit("the tool's outputSchema", checked.fault, result);
    }
    return outputSchema ? parseOutput(outputSchema, result) : result;
  }

  private async faultOf({ name, outputSchema }: Tool, value: unknown): Promise<string | undefined> {
    if (!outputSchema || this.unusable.has(outputSchema)) return undefined;
    this.validator ??= (await import('./json-schema.js')).validateJson;
    try {
      const { valid, errorMessage = 'it is not valid' } = this.validator(outputSchema, value);
      return valid ? undefined : excerpt(errorMessage);
    } catch (error) {
      this.unusable.add(outputSchema);
      this.scope.report(
        'schema',
        `results of "${name}" go unchecked, as its outputSchema cannot be applied: ${excerpt(messageOf(error), 200)}`,
      );
      return undefined;
    }
  }
}
