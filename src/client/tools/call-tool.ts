import { checkValue, TEXT } from '../../protocol/check-options.js';
import { ErrorCode, McpError } from '../../protocol/errors.js';
import { CALL_TOOL, isInputRequired } from '../../protocol/methods.js';
import { mirroringOf } from '../../protocol/mirrored-headers.js';
import type { CallToolResult, JsonSchema, McpNotification, Tool } from '../../protocol/types.js';
import { allowsAnyStructuredContent } from '../../protocol/versions.js';
import type { Call, Caller } from '../../session/call.js';
import type { Era } from '../../session/eras/era.js';
import type { Partition } from '../../session/partition.js';
import { progressIn } from '../../session/progress-tokens.js';
import { connectionFor, send, type Plan } from '../../session/send.js';
import { runHandler } from '../../support/awaitable.js';
import { Recent } from '../../support/collections.js';
import { IGNORE, raise } from '../../support/objects.js';
import { toolTimeoutOf } from '../../support/matching.js';
import type { LateChallenge } from '../../transport/http/auth-provider.js';
import type { Lists } from '../lists.js';
import type { CallToolOptions, McpClientOptions } from '../options.js';
import type { Requester, Route } from '../requester.js';
import { NAMED_REQUEST } from '../rules.js';
import { Tasks } from './follow-task.js';
import { KnownTool } from './known-tool.js';
import { OutputCheck } from './output-check.js';
import { parseOutput } from './standard-schema.js';
import { asksForTask, taskIn } from './tasks.js';

const MOST_TOOLS = 1000;

type ToolCall = Call<CallToolOptions>;
type Start = Pick<LateChallenge, 'calledAt' | 'isRepeated'>;

/** A tool call from end to end: the interceptors, the request, the task that it may become, and the check of its output. */
export class ToolCalls {
  readonly listsByItself: boolean;
  readonly tasks: Tasks;
  readonly #outputCheck: OutputCheck;
  readonly #timeouts: McpClientOptions['toolTimeouts'];
  /** The tools whose last result was a challenge. */
  #challenging: Recent<unknown, true> | undefined;

  constructor(
    private readonly requester: Requester,
    private readonly lists: Lists<'tools'>,
    { enableCallToolSchemaCaching = true, jsonSchemaValidator, toolTimeouts }: McpClientOptions,
  ) {
    this.listsByItself = enableCallToolSchemaCaching;
    this.#timeouts = toolTimeouts && { ...toolTimeouts };
    this.tasks = new Tasks(requester);
    this.#outputCheck = new OutputCheck(jsonSchemaValidator, requester.port.reporter.report);
  }

  async call(call: ToolCall): Promise<CallToolResult> {
    const { requester } = this;
    checkValue('request', call.params, NAMED_REQUEST);
    if (this.#timeouts)
      call.options.timeout ??= toolTimeoutOf(this.#timeouts, String(call.params?.name), requester.port.reporter.name);
    if (requester.interceptors.length > 0 && this.listsByItself && !this.lists.lastFetched?.isFresh) {
      // Begun first, so that an interceptor that lets one request through at a time does not hold it behind the call.
      const { partitions } = requester.port;
      const begun = partitions.use(call, async (own, partition) => this.#knownTool(own, partition, call).prefetch());
      if (!partitions.isNobodys(call)) await begun;
    }

    const start: Start = { calledAt: Date.now(), isRepeated: this.#challenging?.has(call.params?.name) ?? false };
    const route: Route = { partition: undefined };
    /** Stays unset if an interceptor answers by itself. */
    let tool: KnownTool | undefined;
    const belowInterceptors = (request: Call, partition: Partition) => {
      tool = this.#knownTool(request, partition, call);
      // The list goes along with the probe, and the call then queues behind it.
      if (!tool.hasRecentList) tool.prefetch();
      const era = partition.current?.era;
      return era && !dependsOnDefinitions(era)
        ? send(request, planFor(tool, call.caller), partition)
        : this.#sendAsDefined(request, tool, call);
    };
    const reply = await requester.dispatch(call, belowInterceptors, route);
    const task = taskIn(reply);
    const result = this.#read(task ? await this.tasks.follow(call, route, task) : reply, call, route);
    if (result.isError || this.#challenging) await this.#meetChallenge(result, call, route, start);
    return this.#checked(result, call, tool);
  }

  /** The result of a task that was started earlier. */
  async collect(call: ToolCall, taskId: string): Promise<CallToolResult> {
    checkValue('taskId', taskId, TEXT);
    call.options.detach ??= true;
    const route: Route = {};
    return this.#checked(this.#read(await this.tasks.follow(call, route, taskId), call, route), call);
  }

  /**
   * Sends `request`, which is `call` as the interceptors have passed it on, in the form that its definition asks for.
   * If the server refuses that form, the tool has not run, and it is sent once more in the form of a new definition.
   */
  async #sendAsDefined(request: Call, tool: KnownTool, call: ToolCall): Promise<unknown> {
    const { partition } = tool;
    // Credentials may expire during the wait for a connection.
    if (!partition.current) request = { ...request, credentials: undefined };
    const { era } = partition.current ?? (await connectionFor(request, partition, CALL_TOOL.capability));
    const formOf = (definition?: Tool) => formFor(definition, era, call.options.detach);

    // Without a definition of its own, the call waits for one only if a hint says that it matters, or cannot tell.
    const { own, hint } = tool;
    const mayMatter = hint ? formOf(hint) !== PLAIN : call.options.detach || !tool.hasRecentList;
    const waits = !own && this.listsByItself && dependsOnDefinitions(era) && mayMatter;
    const form = formOf(waits ? await tool.confirm() : own);
    const outcome = await this.#sendIn(form, request, tool, call).catch((error) =>
      isRefusedForm(error, era) ? error : raise(error),
    );
    if (!isRefusedForm(outcome, era)) return outcome;

    const changed = await tool.doubt();
    const taskSupport = changed && (changed.execution?.taskSupport ?? 'forbidden');
    if (isHeaderMismatch(outcome) || taskSupport === (form.isTask ? 'forbidden' : 'required'))
      return this.#sendIn(formOf(changed), request, tool, call);
    return outcome instanceof McpError ? raise(outcome) : outcome;
  }

  #sendIn({ isTask, inputSchema }: Form, request: Call, tool: KnownTool, call: ToolCall): Promise<unknown> {
    const { partition } = tool;
    const { caller } = call;
    const plan = planFor(tool, caller);
    if (inputSchema) request = { ...request, options: { ...request.options, inputSchema } };
    if (!isTask) return send(request, plan, partition);

    const onLateResult = (reply: unknown) => {
      const task = taskIn(reply);
      if (task && !call.options.detach) this.tasks.abandon(String(task.taskId), call, partition);
    };
    // A task's progress comes on the notification stream.
    if (caller.wantsEvents || call.options.onProgress) caller.add(partition.watch('tools').subscribe(IGNORE));
    const asTask = { ...request, params: { task: {}, ...request.params } };
    return send(asTask, { ...plan, lifetime: caller, onLateResult }, partition);
  }

  /** It waits for lists as `call`, which outlasts `request` if there are interceptors. */
  #knownTool({ params, caller, options }: Call, partition: Partition, call: Call): KnownTool {
    const list = this.lists.for(partition, caller.context, options.headers);
    return new KnownTool(String(params?.name), call, list, this.lists, this.listsByItself);
  }

  #read(reply: unknown, call: Call, { partition }: Route): CallToolResult {
    const result = this.requester.read(CALL_TOOL, reply, call);
    const version = result.structuredContent === null && partition?.latest?.era.server.protocolVersion;
    // Where it must be an object, `null` is how some servers write that there is none.
    if (version && !allowsAnyStructuredContent(version)) delete result.structuredContent;
    return result;
  }

  /** A failed tool may ask for other tokens in its result. The next call gets them; this one is not sent again. */
  async #meetChallenge(result: CallToolResult, call: Call, { partition }: Route, start: Start): Promise<unknown> {
    const { caller, params, options } = call;
    if (!result.isError || !result._meta?.['mcp/www_authenticate']) return this.#challenging?.delete(params?.name);
    this.#challenging ??= new Recent(MOST_TOOLS);
    this.#challenging.set(params?.name, true);
    const challenge = { ...start, result, context: options.context };
    const meet = (signal: AbortSignal) =>
      partition?.latest?.channel.transport.meetChallenge?.({ ...challenge, signal }, options.headers);
    return caller.wait(runHandler(meet)).catch((error: unknown) => this.#fail(error, call));
  }

  #checked(result: CallToolResult, call: ToolCall, tool?: KnownTool): CallToolResult | Promise<CallToolResult> {
    if (result.isError || isInputRequired(result)) return result;
    const { outputSchema } = call.options;
    const checking = tool && this.listsByItself ? this.#outputCheck.check(result, tool) : undefined;
    if (!checking && !outputSchema) return result;
    return Promise.resolve(checking)
      .then(() => (outputSchema ? parseOutput(outputSchema, result) : result))
      .catch((error: unknown) => this.#fail(error, call));
  }

  #fail(error: unknown, { params }: Call): never {
    throw this.requester.port.reporter.explain(error, { method: CALL_TOOL.name, params });
  }
}

function planFor(tool: KnownTool, caller: Caller): Plan {
  const notify = (notification: McpNotification) => {
    const step = progressIn(notification);
    if (step) caller.emit({ type: 'progress', ...step });
  };
  const mayRepeat = () => tool.isRepeatable();
  return { capability: CALL_TOOL.capability, mayRepeat, notify: caller.wantsEvents ? notify : undefined };
}

/** How a definition shapes a request. `inputSchema` is there if some of its arguments are mirrored in headers. */
interface Form {
  isTask?: boolean;
  inputSchema?: JsonSchema;
}

const PLAIN: Form = {};

function formFor(tool: Tool | undefined, era: Era, prefersTask?: boolean): Form {
  const support = tool?.execution?.taskSupport;
  const isTask = offersTasks(era) && (support === 'required' || (support === 'optional' && prefersTask));
  const isMirrored = tool && era.mirrorsArguments && mirroringOf(tool.inputSchema).paths.size > 0;
  return isTask || isMirrored ? { isTask, inputSchema: isMirrored ? tool.inputSchema : undefined } : PLAIN;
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
