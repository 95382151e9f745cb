import type { Observable } from 'rxjs';
import type { McpAsyncClient } from '../client/async-client.js';
import type { ToolEvent } from '../client/options.js';
import type { Source } from '../client/source.js';
import type { McpHub } from '../hub/hub.js';
import type { HubTool } from '../hub/types.js';
import { ANYTHING, atLeast, FLAG, FUNCTION, hasMethods, SIGNAL, type Rules } from '../protocol/check-options.js';
import type { CallToolRequest, CallToolResult, Tool } from '../protocol/types.js';
import type { JsonObject } from '../support/objects.js';

/** What `searchable` gives, as far as an adapter is concerned. */
export interface StandInSource<Name extends string = string> {
  /** Only a type: the names that its model is given. */
  readonly names?: Name;
  callToolStream(request: CallToolRequest): Observable<ToolEvent>;
  closeGracefully(): Observable<void>;
  /** @internal */
  getSource(): Source;
  /** @internal */
  getStandIn(): StandIn;
}

/** What an adapter takes its tools from. */
export type ToolSource<Name extends string = string> = McpAsyncClient | McpHub | StandInSource<Name>;

/** A tool of a client, or of a hub. */
export type SourceTool = Tool & Partial<HubTool>;

/** A call's progress, or the status of the task that it has become. */
export type ToolProgress = Exclude<ToolEvent, { type: 'result' }>;

export interface AdapterOptions {
  /** Which tools the model is given. It cannot find or call the others. */
  filter?(tool: SourceTool): boolean;
  /** The `context` of each call, and of the list where that depends on who asks. */
  context?: unknown;
  /** Cancels the wait for the tools, and every call of them. */
  signal?: AbortSignal;
  /** How much of a result's text the model gets. It is told what was cut. Default: no limit. */
  maxResultChars?: number;
  /** `false` names images and PDFs in text, for a model or an API that takes none in a tool's result. */
  media?: boolean;
}

export const ADAPTER_RULES: Rules = {
  filter: FUNCTION,
  context: ANYTHING,
  signal: SIGNAL,
  maxResultChars: atLeast(1),
  media: FLAG,
};

export const TOOL_SOURCE = hasMethods('an McpAsyncClient or an McpHub', 'getSource');

export interface ToolCall {
  tool: Tool;
  arguments: JsonObject;
}

/** The call of a real tool, or the stand-in's own way to answer. */
export type ToolRoute = ToolCall | ((signal?: AbortSignal) => Promise<CallToolResult>);

/** Offers a model two tools of its own in place of a source's many. `searchable`, which lies above the adapters, has one. */
export interface StandIn {
  readonly ownTools: readonly [search: Tool, runner: Tool];
  /** Whether a real tool is offered too. */
  offers(tool: Tool): boolean;
  /** For a call of one of its `own`. `permitted` are those of `all` the real tools that this model may use. */
  route(own: Tool, input: JsonObject, all: readonly Tool[], permitted: readonly Tool[]): ToolRoute;
}
