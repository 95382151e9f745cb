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

/** Values of any shape. Versions 1 and 2 of the official SDK type these differently, and only `any` fits both. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any
type Open = Record<string, any>;

export type Role = 'user' | 'assistant';

export interface Implementation extends Described {
  version: string;
  websiteUrl?: string;
}

export interface ClientCapabilities {
  roots?: { listChanged?: boolean };
  sampling?: { context?: Open; tools?: Open };
  elicitation?: { form?: Open; url?: Open };
  extensions?: Record<string, Open>;
  experimental?: Record<string, Open>;
}

export interface ServerCapabilities {
  tools?: { listChanged?: boolean };
  resources?: { subscribe?: boolean; listChanged?: boolean };
  prompts?: { listChanged?: boolean };
  logging?: Open;
  completions?: Open;
  tasks?: { list?: Open; cancel?: Open; requests?: { tools?: { call?: Open } } };
  extensions?: Record<string, Open>;
  experimental?: Record<string, Open>;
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
  inputSchema: JsonSchema & { type: 'object'; properties?: Open; required?: string[] };
  /** A JSON Schema. Version 1 of the official SDK demands a `type` of it, and version 2 does not. */
  // eslint-disable-next-line @typescript-eslint/no-explicit-any
  outputSchema?: any;
  annotations?: ToolAnnotations;
  execution?: { taskSupport?: 'forbidden' | 'optional' | 'required' };
}

export interface ListToolsResult extends PaginatedResult {
  tools: Tool[];
}

export interface CallToolRequest extends Extensible, InputResponseParams {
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

export interface ReadResourceRequest extends Extensible, InputResponseParams {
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

export interface GetPromptRequest extends Extensible, InputResponseParams {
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
  metadata?: Open;
  tools?: Tool[];
  toolChoice?: { mode?: 'auto' | 'required' | 'none' };
}

// An interface would not be assignable to the official type, which has an index signature.
export type CreateMessageResult = Pick<SamplingMessage, keyof SamplingMessage> & { model: string; stopReason?: string };

type Field<Type, Value> = { type: Type; title?: string; description?: string; default?: Value };
type Choice = { const: string; title: string };

/** One field of a form: text, a number, a switch, one of several values, or several of them. */
export type FormField =
  | (Field<'string', string> & {
      minLength?: number;
      maxLength?: number;
      format?: 'email' | 'uri' | 'date' | 'date-time';
    })
  | (Field<'number' | 'integer', number> & { minimum?: number; maximum?: number })
  | Field<'boolean', boolean>
  | (Field<'string', string> & ({ enum: string[]; enumNames?: string[] } | { oneOf: Choice[] }))
  | (Field<'array', string[]> & { minItems?: number; maxItems?: number } & (
        { items: { type: 'string'; enum: string[] } } | { items: { anyOf: Choice[] } }
      ));

export interface ElicitFormRequest extends Extensible {
  mode?: 'form';
  message: string;
  requestedSchema: { type: 'object'; properties: Record<string, FormField>; required?: string[] };
}

export interface ElicitUrlRequest extends Extensible {
  mode: 'url';
  message: string;
  url: string;
  /** Revision 2025-11-25 only. */
  elicitationId?: string;
}

/** A handler may give an `ElicitResult<bigint>`, for an integer beyond 2^53. */
export type ElicitResult<Long extends bigint = never> = Pick<Extensible, '_meta'> & {
  action: 'accept' | 'decline' | 'cancel';
  content?: Record<string, string | number | Long | boolean | string[]>;
};

export type InputRequest =
  | { method: 'elicitation/create'; params: ElicitFormRequest | ElicitUrlRequest }
  | { method: 'sampling/createMessage'; params: CreateMessageRequest }
  | { method: 'roots/list'; params?: Extensible };

export type InputResponse = ElicitResult | CreateMessageResult | { roots: Root[] };

/** The server needs input before it can answer. Send the same request again, with `InputResponseParams`. */
export interface InputRequiredResult extends Extensible {
  resultType: 'input_required';
  /** Empty if the server only wants to be asked again. */
  inputRequests: Record<string, InputRequest>;
  requestState?: string;
}

export interface InputResponseParams {
  /** Under the keys of the `inputRequests`. */
  inputResponses?: Record<string, InputResponse>;
  /** As the server gave it. */
  requestState?: string;
}
