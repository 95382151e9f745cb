// What a server may ask of the client: roots, sampling and elicitation.
import type { Extensible, JsonSchema, Role } from './common.js';
import type { AudioContent, ContentBlock, ImageContent, TextContent } from './content.js';
import type { Tool } from './tools.js';

export interface Root extends Extensible {
  uri: string;
  name?: string;
}

export interface ToolUseContent extends Extensible {
  type: 'tool_use';
  id: string;
  name: string;
  input: Record<string, unknown>;
}

export interface ToolResultContent extends Extensible {
  type: 'tool_result';
  toolUseId: string;
  content: ContentBlock[];
  structuredContent?: unknown;
  isError?: boolean;
}

export type SamplingContent = TextContent | ImageContent | AudioContent | ToolUseContent | ToolResultContent;

export interface SamplingMessage extends Extensible {
  role: Role;
  content: SamplingContent | SamplingContent[];
}

export interface CreateMessageRequest extends Extensible {
  messages: SamplingMessage[];
  maxTokens: number;
  systemPrompt?: string;
  modelPreferences?: {
    hints?: { name?: string }[];
    costPriority?: number;
    speedPriority?: number;
    intelligencePriority?: number;
  };
  includeContext?: 'none' | 'thisServer' | 'allServers';
  temperature?: number;
  stopSequences?: string[];
  metadata?: Record<string, unknown>;
  tools?: Tool[];
  toolChoice?: { mode?: 'auto' | 'required' | 'none' };
}

export interface CreateMessageResult extends SamplingMessage {
  model: string;
  stopReason?: string;
}

export interface ElicitFormRequest extends Extensible {
  mode?: 'form';
  message: string;
  requestedSchema: { type: 'object'; properties: Record<string, JsonSchema>; required?: string[] };
}

export interface ElicitUrlRequest extends Extensible {
  mode: 'url';
  message: string;
  url: string;
  /** Revision 2025-11-25 only. */
  elicitationId?: string;
}

export interface ElicitResult extends Extensible {
  action: 'accept' | 'decline' | 'cancel';
  content?: Record<string, string | number | bigint | boolean | string[]>;
}
