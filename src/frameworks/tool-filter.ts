import { verdictOf } from '../hub/selection.js';
import { configError, type McpError } from '../protocol/errors.js';
import type { Tool } from '../protocol/types/index.js';
import { isForModel, toolsForModel } from '../providers/definition.js';
import { messageOf } from '../support/objects.js';
import { snapshot } from '../support/snapshot.js';
import type { AdapterOptions } from './options.js';

/** Which tools one adapter's model may use. A tool that the application's filter fails on is not among them. */
export class ToolFilter {
  /** The filter's first failure on the latest list. */
  fault: McpError | undefined;

  constructor(private readonly filter: AdapterOptions['filter']) {}

  select(tools: readonly Tool[]): Tool[] {
    this.fault = undefined;
    return toolsForModel(tools).filter((tool) => this.permits(tool));
  }

  permits(tool: Tool): boolean {
    if (!isForModel(tool)) return false;
    try {
      return !this.filter || verdictOf(this.filter(snapshot(tool)));
    } catch (cause) {
      this.fault ??= configError(`filter failed on ${tool.name}: ${messageOf(cause)}`, cause);
      return false;
    }
  }
}
