// LangChain's approval, like its other middleware, goes by the names in a model's message. So `call_tool` runs nothing
// itself: the real call follows in a message of ours, and a rule on either name holds. The model sees neither step.
import { AIMessage, ToolMessage, type BaseMessage } from '@langchain/core/messages';
import type { ToolCall } from '@langchain/core/messages/tool';
import { withoutBigInts } from '../support/json.js';
import type { ModelTools } from './model-tools.js';

/** It starts the id of a relayed call, and is the key of that call in the artifact of its `call_tool`. */
const RELAYED = 'relayed_';

/** What `call_tool` gives in place of a result, unless the model has made a mistake. */
export function relay(modelTools: ModelTools, runner: string, input: unknown): [string, object] | undefined {
  const call = modelTools.realCall(runner, input);
  if (!call) return undefined;
  const name = modelTools.safeName(call.tool);
  // The agent's state is stored as JSON. The relayed call is fitted once more, which makes the bigints again.
  return [`The call of ${name} follows.`, { [RELAYED]: { name, args: withoutBigInts(call.arguments) } }];
}

export function isRelayed(id: string): boolean {
  return id.startsWith(RELAYED);
}

/** The message with the real calls, if the model's last turn has asked for any. */
export function relayedCalls(messages: BaseMessage[]): AIMessage | undefined {
  // A person who has stopped the run and said something else may no longer want them.
  const answers = messages.slice(messages.findLastIndex(({ type }) => type === 'ai' || type === 'human') + 1);
  const tool_calls = answers.flatMap((message) => callIn(message) ?? []);
  return tool_calls.length > 0 ? new AIMessage({ content: '', tool_calls }) : undefined;
}

/** The conversation as the model knows it: the result of each real call is that of its `call_tool`. */
export function withoutRelays(messages: BaseMessage[]): BaseMessage[] {
  const seen: BaseMessage[] = [];
  /** By the id of a relayed call: where its result goes. */
  const places = new Map<string | undefined, number>();
  for (const message of messages) {
    const call = callIn(message);
    if (call) places.set(call.id, seen.length);
    if (AIMessage.isInstance(message) && message.tool_calls?.some(({ id }) => places.has(id))) continue;
    const place = ToolMessage.isInstance(message) ? places.get(message.tool_call_id) : undefined;
    if (place === undefined) seen.push(message);
    else seen[place] = answering(seen[place] as ToolMessage, message as ToolMessage);
  }
  return seen;
}

function callIn(message: BaseMessage): ToolCall | undefined {
  if (!ToolMessage.isInstance(message) || !message.artifact?.[RELAYED]) return undefined;
  return { ...message.artifact[RELAYED], id: RELAYED + message.tool_call_id };
}

function answering({ name, tool_call_id }: ToolMessage, { content, status, artifact }: ToolMessage): ToolMessage {
  return new ToolMessage({ name, tool_call_id, content, status, artifact });
}
