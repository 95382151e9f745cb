import type { Described, Extensible, JsonSchema, PaginatedResult, Result } from './common.js';
import type { ContentBlock } from './content.js';

export interface ToolAnnotations {
  title?: string;
  readOnlyHint?: boolean;
  destructiveHint?: boolean;
  idempotentHint?: boolean;
  openWorldHint?: boolean;
}

export interface Tool extends Described {
  inputSchema: JsonSchema;
  outputSchema?: JsonSchema;
  annotations?: ToolAnnotations;
  execution?: { taskSupport?: 'forbidden' | 'optional' | 'required' };
}

export interface ListToolsResult extends PaginatedResult {
  tools: Tool[];
}

export interface CallToolRequest extends Extensible {
  name: string;
  arguments?: Record<string, unknown>;
}

export interface CallToolResult extends Result {
  content: ContentBlock[];
  structuredContent?: unknown;
  /** The tool ran and failed. This is a value for the model to read, not an error of the call. */
  isError?: boolean;
}

/** Long work on a server, in the same shape for every revision. */
export interface Task {
  taskId: string;
  status: 'working' | 'input_required' | 'completed' | 'failed' | 'cancelled';
  statusMessage?: string;
  createdAt?: string;
  lastUpdatedAt?: string;
  /** How long the server keeps the task. Absent means no limit. */
  ttlMs?: number;
  pollIntervalMs?: number;
}
