import type { RunnableConfig } from '@langchain/core/runnables';
import type { DynamicStructuredTool } from '@langchain/core/tools';
import { createMiddleware, MiddlewareError, type AgentMiddleware } from 'langchain';
import { oneOf } from '../protocol/check-options.js';
import { configError } from '../protocol/errors.js';
import type { Definition } from '../providers/definition.js';
import { fieldsOf, remembered } from '../support/objects.js';
import { loadInterrupts } from './langchain-interrupt.js';
import { messageFor, providerOf, type ChatModel } from './langchain-providers.js';
import { isRelayed, relay, relayedCalls, withoutRelays } from './langchain-relay.js';
import { failureMessage, toolOf } from './langchain-tool.js';
import { ModelTools } from './model-tools.js';
import type { AdapterOptions, ToolSource } from './options.js';

export type { AdapterOptions, ToolProgress } from './options.js';

export interface LangChainOptions extends AdapterOptions {
  /** An elicitation of a 2026-07-28 server pauses the LangGraph run with `{ inputRequests }`. Resume with the responses. */
  elicitation?: 'interrupt';
}

/** An agent refuses two middlewares of one name. */
let middlewares = 0;

/** The tools as they are now, for `bindTools` or a `ToolNode`. An agent that should see changes takes `mcpMiddleware`. */
export async function mcpTools(source: ToolSource, options: LangChainOptions = {}): Promise<DynamicStructuredTool[]> {
  const { modelTools, reserve } = await open(source, options);
  return modelTools.definitions.map((each) =>
    toolOf(each, modelTools, {
      reserve,
      isAlone: true,
      before: modelTools.isRunner(each.name) ? refuseIfPausable : undefined,
    }),
  );
}

/** Gives an agent of `createAgent` the current tools at each step. Its own tools win over those of the same name. */
export async function mcpMiddleware(source: ToolSource, options: LangChainOptions = {}): Promise<AgentMiddleware> {
  const { modelTools, reserve } = await open(source, options);
  const made = new WeakMap<Definition, DynamicStructuredTool>();
  /** What other middleware finds in a model request. It may invoke that itself, and then no relayed call could follow. */
  const declared = (definition: Definition) => remembered(made, definition, () => toolOf(definition, modelTools, {}));

  function offered(name: string): DynamicStructuredTool | undefined {
    const definition = modelTools.definitions.find((each) => each.name === name);
    const before = (input: unknown) => relay(modelTools, name, input);
    return definition && toolOf(definition, modelTools, modelTools.isRunner(name) ? { before } : { reserve });
  }

  return createMiddleware({
    name: `McpMiddleware${++middlewares}`,

    async wrapModelCall(request, handler) {
      const relayed = modelTools.hasStandIn && relayedCalls(request.messages);
      if (relayed) return relayed;
      const taken = new Set(request.tools.map(({ name }) => name));
      const added = modelTools.definitions.filter(({ name }) => !taken.has(name));
      const tools = [...request.tools, ...added.map(declared)];
      const provider = await providerOf(
        request.model as unknown as ChatModel,
        { ...request.modelSettings, tools },
        request.runtime.configurable,
      );
      const messages = (modelTools.hasStandIn ? withoutRelays(request.messages) : request.messages).map((message) =>
        messageFor(provider, message),
      );
      // The one setting is for a response format too, which has to stay strict.
      const isLax = provider.mayTurnStrict && !request.responseFormat;
      const modelSettings = { ...(isLax && { strict: false }), ...request.modelSettings };
      return handler({ ...request, tools, messages, modelSettings });
    },

    async wrapToolCall(request, handler) {
      const { name, id = '' } = request.toolCall;
      try {
        const tool =
          modelTools.hasStandIn && isRelayed(id)
            ? toolOf(modelTools.found(name), modelTools, { reserve, wasFound: true })
            : (request.tool ?? offered(name));
        return await handler({ ...request, tool });
      } catch (error) {
        // An agent tells the model of a tool that throws, but only as long as no middleware wraps its tool calls.
        const steersTheRun = MiddlewareError.isInstance(error) || fieldsOf(error).is_bubble_up;
        if (steersTheRun || request.runtime.signal?.aborted) throw error;
        return failureMessage(name, id, error);
      }
    },
  });
}

async function open(source: ToolSource, options: LangChainOptions) {
  const modelTools = await ModelTools.open(source, options, { elicitation: oneOf('interrupt') });
  return { modelTools, reserve: options.elicitation && (await loadInterrupts()) };
}

/** Only an agent with a thread can pause for approval, and only a middleware can show it the real call. */
function refuseIfPausable(_input: unknown, { metadata, configurable }: RunnableConfig): undefined {
  if (metadata?.ls_integration !== 'langchain_create_agent' || configurable?.thread_id == null) return;
  throw configError(
    "An agent's approval cannot see the tools behind searchable(). Use mcpMiddleware in place of mcpTools.",
  );
}
