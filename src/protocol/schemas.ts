// The envelope of each message. Payloads (text, arguments, JSON Schemas, structured content) are never looked into.
import * as z from 'zod/mini';

const text = z.optional(z.string());
const flag = z.optional(z.boolean());
const number = z.optional(z.number());
const anyObject = z.object({});
const opaque = z.optional(anyObject);
const extensible = { _meta: opaque };
const icons = z.optional(z.array(z.object({ src: z.string() })));
const described = { ...extensible, name: z.string(), title: text, description: text, icons };
const page = { ...extensible, nextCursor: text };

const contentBlock = z.object({ ...extensible, type: z.string(), annotations: opaque, mimeType: text });
const listChanged = z.optional(z.object({ listChanged: flag, subscribe: flag }));

export const initializeResult = z.object({
  protocolVersion: z.string(),
  instructions: text,
  serverInfo: z.optional(z.object({ ...described, version: text })),
  capabilities: z.optional(
    z.object({
      tools: listChanged,
      resources: listChanged,
      prompts: listChanged,
      logging: opaque,
      completions: opaque,
      tasks: opaque,
      extensions: opaque,
      experimental: opaque,
    }),
  ),
});

const toolAnnotations = z.object({
  title: text,
  readOnlyHint: flag,
  destructiveHint: flag,
  idempotentHint: flag,
  openWorldHint: flag,
});

export const listToolsResult = z.object({
  ...page,
  tools: z.array(
    z.object({
      ...described,
      inputSchema: anyObject,
      outputSchema: opaque,
      annotations: z.optional(toolAnnotations),
      execution: opaque,
    }),
  ),
});

export const callToolResult = z.object({ ...extensible, content: z.array(contentBlock), isError: flag });

const resource = { ...described, mimeType: text, annotations: opaque };

export const listResourcesResult = z.object({
  ...page,
  resources: z.array(z.object({ ...resource, uri: z.string(), size: number })),
});

export const listResourceTemplatesResult = z.object({
  ...page,
  resourceTemplates: z.array(z.object({ ...resource, uriTemplate: z.string() })),
});

export const readResourceResult = z.object({
  ...extensible,
  contents: z.array(z.object({ ...extensible, uri: text, mimeType: text })),
});

const promptArgument = z.object({ name: z.string(), title: text, description: text, required: flag });

export const listPromptsResult = z.object({
  ...page,
  prompts: z.array(z.object({ ...described, arguments: z.optional(z.array(promptArgument)) })),
});

export const getPromptResult = z.object({
  ...extensible,
  description: text,
  messages: z.array(z.object({ role: z.string(), content: contentBlock })),
});

export const completeResult = z.object({
  ...extensible,
  completion: z.object({ values: z.array(z.string()), total: number, hasMore: flag }),
});

export const task = z.object({
  taskId: z.string(),
  status: z.string(),
  statusMessage: text,
  createdAt: text,
  lastUpdatedAt: text,
  ttlMs: number,
  pollIntervalMs: number,
});
