// A tool call from end to end: the interceptors, the request, the task that it may become, and the check of its output.
import { checkValue, TEXT } from '../../protocol/check-options.js';
import { CALL_TOOL, isInputRequired } from '../../protocol/methods.js';
import type { CallToolResult } from '../../protocol/types.js';
import { allowsAnyStructuredContent } from '../../protocol/versions.js';
import type { Call } from '../../session/call.js';
import type { Partition } from '../../session/partition.js';
import { runHandler } from '../../support/awaitable.js';
import { toolTimeoutOf } from '../../support/matching.js';
import { raise } from '../../support/objects.js';
import type { LateChallenge } from '../../transport/http/auth-provider.js';
import type { CallToolOptions } from '../options.js';
import type { Requester } from '../requester.js';
import { NAMED_REQUEST } from '../rules.js';
import { followTask, type ToolCall } from './follow-task.js';
import { KnownTool } from './known-tool.js';
import { checkOutput } from './output-check.js';
import { sendTool } from './send-tool.js';
import { parseOutput } from './standard-schema.js';
import { taskIn } from './tasks.js';
import type { ToolLists } from './tool-lists.js';

export async function callTool(call: Call<CallToolOptions>, lists: ToolLists): Promise<CallToolResult> {
  const { requester, timeouts } = lists;
  const { partitions, reporter } = requester.port;
  checkValue('request', call.params, NAMED_REQUEST);
  const name = String(call.params?.name);
  if (timeouts) call.options.timeout ??= toolTimeoutOf(timeouts, name, reporter.name);
  if (requester.interceptors.length > 0 && lists.listsByItself && !lists.lastFetched?.isFresh) {
    // Begun first, so that an interceptor that lets one request through at a time does not hold it behind the call.
    const begun = partitions.use(call, async (own, partition) => new KnownTool(lists, call, own, partition).prefetch());
    if (!partitions.isNobodys(call)) await begun;
  }

  // For a challenge in the result: `isRepeated` says that the tool's last result was one too.
  const start = { calledAt: Date.now(), isRepeated: lists.challenging?.has(name) ?? false };
  const toolCall: ToolCall = { call, requester, partition: undefined };
  /** Stays unset if an interceptor answers by itself. */
  let tool: KnownTool | undefined;
  const belowInterceptors = (request: Call, partition: Partition) => {
    tool = new KnownTool(lists, call, request, partition);
    return sendTool(request, tool);
  };
  const reply = await requester.dispatch(call, belowInterceptors, toolCall);
  const task = taskIn(reply);
  const result = read(task ? await followTask(task, toolCall) : reply, toolCall);
  if (result.isError && result._meta?.['mcp/www_authenticate']) {
    lists.note('challenging', name);
    await meetChallenge({ ...start, result, context: call.options.context }, toolCall);
  } else lists.challenging?.delete(name);
  return checked(result, toolCall, tool);
}

/** The result of a task that was started earlier. */
export async function collectTask(call: Call<CallToolOptions>, taskId: string, requester: Requester) {
  checkValue('taskId', taskId, TEXT);
  call.options.detach ??= true;
  const toolCall = { call, requester };
  return checked(read(await followTask(taskId, toolCall), toolCall), toolCall);
}

function read(reply: unknown, { call, requester, partition }: ToolCall): CallToolResult {
  const result = requester.read(CALL_TOOL, reply, call);
  const version = result.structuredContent === null && partition?.latest?.era.server.protocolVersion;
  // Where it must be an object, `null` is how some servers write that there is none.
  if (version && !allowsAnyStructuredContent(version)) delete result.structuredContent;
  return result;
}

/** A failed tool may ask for other tokens in its result. The next call gets them; this one is not sent again. */
function meetChallenge(challenge: Omit<LateChallenge, 'signal'>, { call, requester, partition }: ToolCall) {
  const meet$ = runHandler((signal) =>
    partition?.latest?.channel.transport.meetChallenge?.({ ...challenge, signal }, call.options.headers),
  );
  return call.caller.wait(meet$).catch((error) => raise(requester.port.reporter.explain(error, call)));
}

/** By the tool's own schema, and then by the caller's. A result that is known at once to fit gets no promise. */
function checked(result: CallToolResult, { call, requester }: ToolCall, tool?: KnownTool) {
  if (result.isError || isInputRequired(result)) return result;
  const { outputSchema } = call.options;
  const checking = tool?.lists.listsByItself && checkOutput(result, tool);
  if (!checking && !outputSchema) return result;
  return Promise.resolve(checking)
    .then(() => (outputSchema ? parseOutput(outputSchema, result) : result))
    .catch((error) => raise(requester.port.reporter.explain(error, call)));
}
