// How the `Tools` parameter of a client or hub types its calls. `Tools` maps each name to
// `{ arguments: …; structuredContent: … }`, the latter only for a tool with an output schema.
// Without it, each type here is the protocol's own.
import type { CallToolRequest, CallToolResult, InputResponseParams } from '../../protocol/types.js';
import type { AllowInputRequired } from '../../session/options.js';
import type { CallToolOptions, OrInputRequired, TypedToolResult } from '../options.js';
import type { StandardSchema } from './standard-schema.js';

/**
 * The default of `Tools`. Declare it as `<in out Tools = Untyped>`: the compiler then compares two clients by that
 * parameter alone, and only `any` lets a typed one go wherever a plain one does.
 */
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type Untyped = any;

export type ToolName<Tools> = unknown extends Tools ? string : keyof Tools & string;

/** For several names it is a union, so that each name keeps its own arguments. */
export type ToolRequest<Tools, Name = ToolName<Tools>> = unknown extends Tools
  ? CallToolRequest
  : Name extends keyof Tools
    ? RequestWith<Name, Tools[Name] extends { arguments: infer Arguments } ? Arguments : Record<string, unknown>>
    : never;

type RequestWith<Name, Arguments> = InputResponseParams &
  (Record<never, never> extends Arguments
    ? { name: Name; arguments?: Arguments; _meta?: Record<string, unknown> }
    : { name: Name; arguments: Arguments; _meta?: Record<string, unknown> });

export type ToolResult<Tools, Name = ToolName<Tools>> = unknown extends Tools
  ? CallToolResult
  : Name extends keyof Tools
    ? Tools[Name] extends { structuredContent: infer Output }
      ? StructuredResult<Output>
      : CallToolResult
    : never;

/** A tool that fails need not give its structured content. */
export type StructuredResult<Output> = CallToolResult &
  ({ isError: true; structuredContent?: Output } | { isError?: false; structuredContent: Output });

/** The schema types the result, whatever `Tools` says of it. */
export type WithOutputSchema<Output> = CallToolOptions<Output> & { outputSchema: StandardSchema<Output> };

export type PausableOptions<Output> = CallToolOptions<Output> & AllowInputRequired;

/** `Output` is `never` for a call without an `outputSchema`. */
export type PausableResult<Tools, Name, Output> = OrInputRequired<
  [Output] extends [never] ? ToolResult<Tools, Name> : TypedToolResult<Output>
>;
