import type { Observable } from 'rxjs';
import type { McpAsyncClient } from '../client/async-client.js';
import type { ToolEvent } from '../client/options.js';
import type { McpHub } from '../hub/hub.js';
import type { HubTool } from '../hub/types.js';
import { ANYTHING, atLeast, FUNCTION, hasMethods, SIGNAL, type Rules } from '../protocol/check-options.js';
import type { CallToolRequest, Tool } from '../protocol/types/index.js';
import type { StandIn } from './stand-in.js';

/** What `searchable` gives, as far as an adapter is concerned. */
export interface StandInSource<Name extends string = string> {
  /** Only a type: the names that its model is given. */
  readonly names?: Name;
  callToolStream(request: CallToolRequest): Observable<ToolEvent>;
  closeGracefully(): Observable<void>;
  /** @internal */
  getStandIn(): StandIn;
}

/** What an adapter takes its tools from. */
export type ToolSource<Name extends string = string> = McpAsyncClient | McpHub | StandInSource<Name>;

/** A tool of a client, or of a hub. */
export type SourceTool = Tool & Partial<HubTool>;

export interface AdapterOptions {
  /** Which tools the model is given. It cannot find or call the others. */
  filter?(tool: SourceTool): boolean;
  /** The `context` of each call, and of the list where that depends on who asks. */
  context?: unknown;
  /** Cancels the wait for the tools, and every call of them. */
  signal?: AbortSignal;
  /** How much of a result's text the model gets. It is told what was cut. Default: no limit. */
  maxResultChars?: number;
}

export const ADAPTER_RULES: Rules = {
  filter: FUNCTION,
  context: ANYTHING,
  signal: SIGNAL,
  maxResultChars: atLeast(1),
};

export const TOOL_SOURCE = hasMethods('an McpAsyncClient or an McpHub', 'callToolStream', 'listTools');

/** A spread would leave out the methods of a class, and a filter must not be lost for that. */
export function ownAdapterOptions(options: AdapterOptions): AdapterOptions {
  const { context, signal, maxResultChars } = options;
  return { filter: options.filter?.bind(options), context, signal, maxResultChars };
}
