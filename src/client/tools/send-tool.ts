// The request of a tool call, in the form that the tool's definition asks for: with headers to mirror, or as a task.
import { ErrorCode, McpError } from '../../protocol/errors.js';
import { CALL_TOOL } from '../../protocol/methods.js';
import { mirroringOf } from '../../protocol/mirrored-headers.js';
import type { JsonSchema, Tool } from '../../protocol/types.js';
import type { Call } from '../../session/call.js';
import type { Era } from '../../session/eras/era.js';
import { progressIn } from '../../session/progress-tokens.js';
import { connectionFor, send, type Plan } from '../../session/send.js';
import { IGNORE, raise } from '../../support/objects.js';
import { abandonTask } from './follow-task.js';
import type { KnownTool } from './known-tool.js';
import { asksForTask, taskIn } from './tasks.js';

/** `inputSchema` is there if some of the arguments are mirrored in headers. */
interface Form {
  isTask?: boolean;
  inputSchema?: JsonSchema;
}

const PLAIN: Form = {};

export function sendTool(request: Call, tool: KnownTool): Promise<unknown> {
  // The list goes along with the probe, and the call then queues behind it.
  if (!tool.hasRecentList) tool.prefetch();
  const era = tool.partition.current?.era;
  return era && !dependsOnDefinitions(era) ? sendIn(PLAIN, request, tool) : sendAsDefined(request, tool);
}

/** If the server refuses the form, the tool has not run, and it is sent once more in the form of a new definition. */
async function sendAsDefined(request: Call, tool: KnownTool): Promise<unknown> {
  const { partition, call, lists } = tool;
  const { detach } = call.options;
  // Credentials may expire during the wait for a connection.
  if (!partition.current) request = { ...request, credentials: undefined };
  const { era } = partition.current ?? (await connectionFor(request, partition, CALL_TOOL.capability));

  // Without a definition of its own, the call waits for one only if a hint says that it matters, or cannot tell.
  const { own, hint } = tool;
  const mayMatter = !own && (hint ? formOf(hint, era, detach) !== PLAIN : detach || !tool.hasRecentList);
  const waits = mayMatter && lists.listsByItself && dependsOnDefinitions(era);
  const form = formOf(waits ? await tool.confirm() : own, era, detach);
  const outcome = await sendIn(form, request, tool).catch((error) =>
    isRefusedForm(error, era) ? error : raise(error),
  );
  if (!isRefusedForm(outcome, era)) return outcome;

  const changed = await tool.doubt();
  const taskSupport = changed && (changed.execution?.taskSupport ?? 'forbidden');
  if (isHeaderMismatch(outcome) || taskSupport === (form.isTask ? 'forbidden' : 'required'))
    return sendIn(formOf(changed, era, detach), request, tool);
  return outcome instanceof McpError ? raise(outcome) : outcome;
}

/** `send` retries after a passing fault. If the tool may have run, it asks `mayRepeat` first. */
function sendIn({ isTask, inputSchema }: Form, request: Call, tool: KnownTool): Promise<unknown> {
  const { partition, call } = tool;
  const { caller, options } = call;
  const emitProgress: Plan['notify'] = (notification) => {
    const step = progressIn(notification);
    if (step) caller.emit({ type: 'progress', ...step });
  };
  // V8 takes a function that is assigned to a field for long-lived, which makes an adapter's call a third slower.
  const plan: Plan = {
    capability: CALL_TOOL.capability,
    mayRepeat: () => tool.isRepeatable(),
    notify: caller.wantsEvents ? emitProgress : undefined,
  };
  if (inputSchema) request = { ...request, options: { ...request.options, inputSchema } };
  if (!isTask) return send(request, plan, partition);

  plan.lifetime = caller;
  plan.onLateResult = (reply) => {
    const task = taskIn(reply);
    if (task && !options.detach) abandonTask(String(task.taskId), call, tool.lists.requester, partition);
  };
  // A task's progress comes on the notification stream.
  if (caller.wantsEvents || options.onProgress) caller.add(partition.watch('tools').subscribe(IGNORE));
  return send({ ...request, params: { task: {}, ...request.params } }, plan, partition);
}

function formOf(tool: Tool | undefined, era: Era, prefersTask?: boolean): Form {
  const support = tool?.execution?.taskSupport;
  const isTask = offersTasks(era) && (support === 'required' || (support === 'optional' && prefersTask));
  if (tool && era.mirrorsArguments && mirroringOf(tool.inputSchema).paths.size > 0)
    return { isTask, inputSchema: tool.inputSchema };
  return isTask ? { isTask } : PLAIN;
}

function dependsOnDefinitions(era: Era): boolean {
  return era.mirrorsArguments || offersTasks(era);
}

function offersTasks({ server }: Era): boolean {
  return Boolean(server.capabilities.tasks?.requests?.tools?.call);
}

/** Whether a reply or an error may say that the tool has not run, for want of a header or of the right kind of call. */
function isRefusedForm(outcome: unknown, era: Era): boolean {
  return isHeaderMismatch(outcome) || (offersTasks(era) && asksForTask(outcome));
}

function isHeaderMismatch(outcome: unknown): boolean {
  if (!(outcome instanceof McpError)) return false;
  return outcome.code === ErrorCode.headerMismatch && outcome.delivery === 'rejected' && outcome.status === 400;
}
