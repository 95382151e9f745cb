import type { OrInputRequired, ReadOptions } from '../client/options.js';
import type { Untyped } from '../client/tools/typed.js';
import type { ClientTwins, CommonPromises, Gives, MethodTable } from '../client/twins.js';
import type * as T from '../protocol/types.js';
import type { AllowInputRequired, RequestOptions } from '../session/options.js';
import type { FromServer, HubPrompt, HubTool } from './types.js';

export type ListOptions = Pick<ReadOptions, 'signal' | 'maxTotalTimeout' | 'fresh' | 'context'>;

export type HubReadRequest = T.ReadResourceRequest & { server?: string };

export interface HubTwins<Style> extends Pick<ClientTwins<Style>, 'getPrompt' | 'completeCompletion'> {
  listTools(options?: ListOptions): Gives<Style, { tools: HubTool[] }>;
  listPrompts(options?: ListOptions): Gives<Style, { prompts: HubPrompt[] }>;
  listResources(options?: ListOptions): Gives<Style, { resources: FromServer<T.Resource>[] }>;
  listResourceTemplates(options?: ListOptions): Gives<Style, { resourceTemplates: FromServer<T.ResourceTemplate>[] }>;
  cancelTask(taskId: string, server: string, options?: RequestOptions): Gives<Style, void>;
  readResource(
    request: HubReadRequest,
    options: ReadOptions & AllowInputRequired,
  ): Gives<Style, OrInputRequired<T.ReadResourceResult>>;
  readResource(request: HubReadRequest, options?: ReadOptions): Gives<Style, T.ReadResourceResult>;
}

/** The methods of a hub that have one result. Each sends its request at once; `signal` cancels it. */
export interface HubPromises<in out Tools = Untyped> extends CommonPromises<Tools>, HubTwins<'promise'> {}

export const HUB_METHODS: MethodTable<keyof HubPromises> = {
  listTools: 0,
  callTool: 1,
  cancelTask: 2,
  listPrompts: 0,
  getPrompt: 1,
  completeCompletion: 1,
  listResources: 0,
  listResourceTemplates: 0,
  readResource: 1,
  closeGracefully: 0,
};
