import type { ToolSet } from 'ai';
import { FUNCTION, OBJECT, type Rules } from '../protocol/check-options.js';
import type { Definition } from '../providers/definition.js';
import { describing, toolOf, type McpTool, type NeedsApproval } from './ai-sdk-tool.js';
import { ModelTools } from './model-tools.js';
import type { AdapterOptions, ToolSource } from './options.js';

export type { AdapterOptions, ToolProgress } from './options.js';

interface McpToolsOptions<Own> extends AdapterOptions {
  /** Tools of your own. They win over an MCP tool of the same name. */
  tools?: Own;
  /** Asked for each call, also of a tool that is listed later or found through `searchable`. */
  needsApproval?: NeedsApproval;
}

const RULES: Rules = { tools: OBJECT, needsApproval: FUNCTION };

/** They last as long as their object does, even while that has no tool. */
const modelToolsOf = new WeakMap<object, ModelTools>();

/**
 * The `tools` for `generateText`, `streamText`, a `ToolLoopAgent` or a Mastra agent. The object follows the servers'
 * lists and a copy of it does not, so give tools of your own as `options.tools`.
 * The SDK's `toolApproval` goes by these keys, so for a tool behind `searchable` it does not compile.
 */
export async function mcpTools<Own extends ToolSet = Record<never, never>, Name extends string = string>(
  source: ToolSource<Name>,
  options: McpToolsOptions<Own> = {},
): Promise<NoInfer<Own & Record<Name, McpTool>>> {
  const modelTools = await ModelTools.open(source, options, RULES);
  const tools = { ...options.tools };
  modelToolsOf.set(tools, modelTools);
  keepCurrent(tools, modelTools, options.needsApproval?.bind(options));
  return tools as Own & Record<Name, McpTool>;
}

function keepCurrent(tools: object, modelTools: ModelTools, needsApproval: NeedsApproval | undefined): void {
  const made = new Map<string, { definition: Definition; tool: McpTool; fields: object }>();

  /** A tool stays the same object, so what the application has set on it, such as `needsApproval`, holds. */
  function toolFor(definition: Definition): McpTool {
    const before = made.get(definition.name);
    if (before?.definition === definition) return before.tool;
    const fields = describing(definition);
    const tool = before?.tool ?? toolOf(definition.name, fields, modelTools, needsApproval);
    for (const [key, old] of Object.entries(before?.fields ?? {})) {
      if (Reflect.get(tool, key) === old) Reflect.set(tool, key, Reflect.get(fields, key));
    }
    made.set(definition.name, { definition, tool, fields });
    return tool;
  }

  function update(): void {
    // What the application has added, replaced or deleted stays so.
    const isOurs = (name: string) => Object.getOwnPropertyDescriptor(tools, name)?.value === made.get(name)?.tool;
    // A tool that is gone is hidden from the model, not deleted: results that it gave still need its `toModelOutput`.
    for (const name of made.keys()) if (isOurs(name)) Reflect.defineProperty(tools, name, { enumerable: false });
    for (const definition of modelTools.definitions.filter(({ name }) => isOurs(name))) {
      const value = toolFor(definition);
      Reflect.defineProperty(tools, definition.name, { value, enumerable: true, configurable: true, writable: true });
    }
  }
  update();
  modelTools.onChange = update;
}
