// The methods with one result have twins: in `promises`, and on the blocking client and hub.
import type { Observable } from 'rxjs';
import type * as T from '../protocol/types.js';
import type { AllowInputRequired, CloseOptions, RequestOptions } from '../session/options.js';
import { mapValues } from '../support/objects.js';
import type * as O from './options.js';
import type { ListArguments } from './pages.js';
import type {
  PausableOptions,
  PausableResult,
  ToolName,
  ToolRequest,
  ToolResult,
  Untyped,
  WithOutputSchema,
} from './tools/typed.js';

/** The methods that have one result, each with the number of arguments before its options. A list may have a cursor. */
export type MethodTable<Name extends PropertyKey = string> = Record<Name, number | 'list'>;

/** The methods of `source` that `table` names, each subscribing at once and giving its one value as a promise. */
export function promisesOf<Promises>(
  source: Record<keyof Promises, (...args: never) => Observable<unknown>>,
  table: MethodTable<keyof Promises>,
): Promises {
  const promised = (name: string, ...args: unknown[]) =>
    new Promise((next, error) => source[name as keyof Promises](...(args as never)).subscribe({ next, error }));
  return mapValues(table, (_arguments, name) => promised.bind(null, name)) as Promises;
}

// The signatures are written out, since a mapped type would lose overloads and type parameters.

/** What the `promises` of a client and of a hub have in common. */
export interface CommonPromises<Tools> {
  callTool<Name extends ToolName<Tools>, Output = never>(
    request: ToolRequest<Tools, Name>,
    options: PausableOptions<Output>,
  ): Promise<PausableResult<Tools, Name, Output>>;
  callTool<Output>(request: ToolRequest<Tools>, options: WithOutputSchema<Output>): Promise<O.TypedToolResult<Output>>;
  callTool<Name extends ToolName<Tools>>(
    request: ToolRequest<Tools, Name>,
    options?: O.CallToolOptions,
  ): Promise<ToolResult<Tools, Name>>;
  closeGracefully(options?: CloseOptions): Promise<void>;
}

export type Gives<Style, Value> = Style extends 'blocking' ? Value : Promise<Value>;

export interface ClientTwins<Style> {
  initialize(options?: RequestOptions): Gives<Style, T.InitializeResult>;
  ping(options?: RequestOptions): Gives<Style, T.Result>;
  listTools(...args: ListArguments): Gives<Style, T.ListToolsResult>;
  cancelTask(taskId: string, options?: RequestOptions): Gives<Style, void>;
  listResources(...args: ListArguments): Gives<Style, T.ListResourcesResult>;
  listResourceTemplates(...args: ListArguments): Gives<Style, T.ListResourceTemplatesResult>;
  readResource(
    request: T.ReadResourceRequest,
    options: O.ReadOptions & AllowInputRequired,
  ): Gives<Style, O.OrInputRequired<T.ReadResourceResult>>;
  readResource(request: T.ReadResourceRequest, options?: O.ReadOptions): Gives<Style, T.ReadResourceResult>;
  subscribeResource(request: T.ReadResourceRequest, options?: RequestOptions): Gives<Style, void>;
  unsubscribeResource(request: T.ReadResourceRequest, options?: RequestOptions): Gives<Style, void>;
  listPrompts(...args: ListArguments): Gives<Style, T.ListPromptsResult>;
  getPrompt(
    request: T.GetPromptRequest,
    options: RequestOptions & AllowInputRequired,
  ): Gives<Style, O.OrInputRequired<T.GetPromptResult>>;
  getPrompt(request: T.GetPromptRequest, options?: RequestOptions): Gives<Style, T.GetPromptResult>;
  completeCompletion(request: T.CompleteRequest, options?: RequestOptions): Gives<Style, T.CompleteResult>;
  setLoggingLevel(level: T.LoggingLevel, options?: RequestOptions): Gives<Style, void>;
  addRoot(root: T.Root): Gives<Style, void>;
  removeRoot(uri: string): Gives<Style, void>;
  rootsListChangedNotification(): Gives<Style, void>;
  request<Result = T.Result>(method: string, params?: object, options?: O.ReadOptions): Gives<Style, Result>;
  requestList<Result extends T.Result = T.Result>(
    method: string,
    field: string,
    options?: O.ListOptions,
  ): Gives<Style, Result>;
}

/** The methods of a client that have one result. Each sends its request at once; `signal` cancels it. */
export interface ClientPromises<in out Tools = Untyped> extends CommonPromises<Tools>, ClientTwins<'promise'> {}

export const CLIENT_METHODS: MethodTable<keyof ClientPromises> = {
  initialize: 0,
  ping: 0,
  listTools: 'list',
  callTool: 1,
  cancelTask: 1,
  listResources: 'list',
  listResourceTemplates: 'list',
  readResource: 1,
  subscribeResource: 1,
  unsubscribeResource: 1,
  listPrompts: 'list',
  getPrompt: 1,
  completeCompletion: 1,
  setLoggingLevel: 1,
  addRoot: 1,
  removeRoot: 1,
  rootsListChangedNotification: 0,
  request: 2,
  requestList: 2,
  closeGracefully: 0,
};
