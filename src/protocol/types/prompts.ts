import type { Described, Extensible, PaginatedResult, Result, Role } from './common.js';
import type { ContentBlock } from './content.js';

export interface Prompt extends Described {
  arguments?: { name: string; title?: string; description?: string; required?: boolean }[];
}

export interface ListPromptsResult extends PaginatedResult {
  prompts: Prompt[];
}

export interface GetPromptRequest extends Extensible {
  name: string;
  arguments?: Record<string, string>;
}

export interface GetPromptResult extends Result {
  description?: string;
  messages: { role: Role; content: ContentBlock }[];
}

export interface CompleteRequest extends Extensible {
  ref: { type: 'ref/prompt'; name: string } | { type: 'ref/resource'; uri: string };
  argument: { name: string; value: string };
  context?: { arguments?: Record<string, string> };
}

export interface CompleteResult extends Result {
  completion: { values: string[]; total?: number; hasMore?: boolean };
}
