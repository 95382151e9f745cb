/** Any protocol object may carry `_meta`. Fields that this library does not know are handed over too. */
interface Extensible {
  _meta?: Record<string, unknown>;
}

export interface Result extends Extensible {
  [field: string]: unknown;
}

export interface PaginatedResult extends Result {
  nextCursor?: string;
}

export interface Icon {
  src: string;
  mimeType?: string;
  sizes?: string[];
  theme?: 'light' | 'dark';
}

interface Described extends Extensible {
  name: string;
  title?: string;
  description?: string;
  icons?: Icon[];
}

export type JsonSchema = Record<string, unknown>;
export type Role = 'user' | 'assistant';

export interface Implementation extends Described {
  version: string;
  websiteUrl?: string;
}

export interface ClientCapabilities {
  roots?: { listChanged?: boolean };
  sampling?: { context?: object; tools?: object };
  elicitation?: { form?: object; url?: object };
  extensions?: Record<string, object>;
  experimental?: Record<string, object>;
}

export interface ServerCapabilities {
  tools?: { listChanged?: boolean };
  resources?: { subscribe?: boolean; listChanged?: boolean };
  prompts?: { listChanged?: boolean };
  logging?: object;
  completions?: object;
  tasks?: { list?: object; cancel?: object; requests?: { tools?: { call?: object } } };
  extensions?: Record<string, object>;
  experimental?: Record<string, object>;
}

/** What the server said of itself, in the same shape for every revision. */
export interface InitializeResult extends Result {
  protocolVersion: string;
  capabilities: ServerCapabilities;
  serverInfo: Implementation;
  instructions?: string;
}

export interface Annotations {
  audience?: Role[];
  priority?: number;
  lastModified?: string;
}

interface Annotated extends Extensible {
  annotations?: Annotations;
}

export interface TextContent extends Annotated {
  type: 'text';
  text: string;
}

export interface ImageContent extends Annotated {
  type: 'image';
  /** Base64. */
  data: string;
  mimeType: string;
}

export interface AudioContent extends Annotated {
  type: 'audio';
  /** Base64. */
  data: string;
  mimeType: string;
}

export interface Resource extends Described, Annotated {
  uri: string;
  mimeType?: string;
  size?: number;
}

export interface ResourceLink extends Resource {
  type: 'resource_link';
}

/** Has either `text` or a base64 `blob`. */
export type ResourceContents = Extensible & { uri: string; mimeType?: string } & (
    { text: string; blob?: undefined } | { blob: string; text?: undefined }
  );

export interface EmbeddedResource extends Annotated {
  type: 'resource';
  resource: ResourceContents;
}

/** A block of a type that is not listed here is handed over as it came. */
export type ContentBlock = TextContent | ImageContent | AudioContent | ResourceLink | EmbeddedResource;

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

export interface ResourceTemplate extends Described {
  uriTemplate: string;
  mimeType?: string;
  annotations?: Annotations;
}

export interface ListResourcesResult extends PaginatedResult {
  resources: Resource[];
}

export interface ListResourceTemplatesResult extends PaginatedResult {
  resourceTemplates: ResourceTemplate[];
}

export interface ReadResourceRequest extends Extensible {
  uri: string;
}

export interface ReadResourceResult extends Result {
  contents: ResourceContents[];
}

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

export interface McpNotification {
  method: string;
  params?: Record<string, unknown>;
}

export type LoggingLevel = 'debug' | 'info' | 'notice' | 'warning' | 'error' | 'critical' | 'alert' | 'emergency';

export interface LoggingMessageNotification extends Extensible {
  level: LoggingLevel;
  logger?: string;
  data: unknown;
}

export interface Progress {
  progress: number;
  total?: number;
  message?: string;
}

export interface ProgressNotification extends Progress, Extensible {
  progressToken: string | number;
}

export interface ElicitationCompleteNotification extends Extensible {
  elicitationId: string;
}

// What a server may ask of the client: roots, sampling and elicitation.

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
