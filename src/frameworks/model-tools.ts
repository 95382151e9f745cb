import {
  catchError,
  defer,
  firstValueFrom,
  lastValueFrom,
  merge,
  noop,
  Subscription,
  tap,
  throwError,
  type Observable,
} from 'rxjs';
import type { CallToolOptions, ToolEvent } from '../client/options.js';
import { TOOL_RULES } from '../client/rules.js';
import type { Source, ToolsNeed, ToolsView } from '../client/source.js';
import { verdictOf } from '../hub/selection.js';
import { AsyncContext } from '../platform/async-context.js';
import { subscribedIn } from '../platform/streams.js';
import { after } from '../platform/timers.js';
import { checkOptions, checkValue, type Rules } from '../protocol/check-options.js';
import { configError, type McpError } from '../protocol/errors.js';
import type { CallToolResult, InputResponseParams, Tool } from '../protocol/types.js';
import { Definition, isForModel, noSuchTool, toolsForModel } from '../providers/definition.js';
import { MISFIT_NOTE, misfitIn } from '../providers/error-details.js';
import { withEvents, type Call } from '../session/call.js';
import { abortWith, type Owner } from '../session/owner.js';
import { READ_RULES } from '../session/settings.js';
import { attempt, messageOf, raise, remembered, snapshot } from '../support/objects.js';
import { ToolNames } from '../support/tool-names.js';
import { ModelOutput } from './model-output.js';
import {
  ADAPTER_RULES,
  TOOL_SOURCE,
  type AdapterOptions,
  type StandIn,
  type ToolCall,
  type ToolProgress,
  type ToolRoute,
  type ToolSource,
} from './options.js';

/** A framework may be talking to any provider. */
const ALL_QUIRKS = { needsSafeParameters: true, needsRequiredDefined: true, needsSmallExpansion: true };
/** As the official clients wait: a search or a build may well be silent for longer than the session's default. */
const SILENT_TOOL = 60_000;
const LONGEST_CATCH_UP = 2000;

interface CallOptions extends Pick<CallToolOptions, 'signal' | 'meta'> {
  /** The framework's own filter. */
  admits?(tool: Tool): boolean;
  /** The name is that of a tool behind the stand-in, which the model has asked for through it. */
  wasFound?: boolean;
  /** With this, an elicitation comes back as an `InputRequiredResult`. It is empty for the first request. */
  resume?: InputResponseParams;
}

/** What all adapters of a source share. Names are stored in conversations, so they have to agree on those. */
class Definitions {
  readonly names = new ToolNames();
  readonly #byTool = new WeakMap<Tool, Definition>();

  of(tool: Tool): Definition {
    return remembered(this.#byTool, tool, () => new Definition(tool, this.names.safeName(tool.name), ALL_QUIRKS));
  }
}

const bySource = new WeakMap<Source, Definitions>();
const abandoned = new FinalizationRegistry<Subscription>((following) => following.unsubscribe());

/** One adapter's tools, as a model may be given them, and the way to call them. They are those of whoever made the adapter. */
export class ModelTools {
  /** Each stays the same object until its tool is listed again. Adapters share them: copy what goes to a framework. */
  definitions: readonly Definition[] = [];
  /** The stand-in's own two, if there is one. They are the first of the `definitions`. */
  readonly own: readonly Definition[];
  onChange = noop;

  readonly #source: Source;
  readonly #standIn: StandIn | undefined;
  readonly #options: AdapterOptions;
  readonly #maker = new AsyncContext();
  readonly #shared: Definitions;
  /** A tool that has left the list may be back by the time of its call, as after a restart. */
  readonly #lastListed = new Map<string, Tool>();
  #following = Subscription.EMPTY;
  #view: ToolsView | undefined;
  #permitted: readonly Tool[] = [];
  #filterFault: McpError | undefined;

  /** Resolves once the tools are known. `ownRules` are for the adapter's own options. */
  static async open(source: ToolSource, options: AdapterOptions, ownRules?: Rules): Promise<ModelTools> {
    checkOptions(options, { ...ADAPTER_RULES, ...ownRules });
    checkValue('the source of the tools', source, TOOL_SOURCE);
    const tools = new ModelTools(source, options);
    await tools.load();
    return tools;
  }

  private constructor(source: ToolSource, options: AdapterOptions) {
    // A spread would leave out the methods of a class, and a filter must not be lost for that.
    const { context, signal, maxResultChars, media } = options;
    this.#options = { filter: options.filter?.bind(options), context, signal, maxResultChars, media };
    this.#source = source.getSource();
    this.#standIn = 'getStandIn' in source ? source.getStandIn() : undefined;
    this.#shared = remembered(bySource, this.#source, () => new Definitions());
    this.own = this.#standIn?.ownTools.map((tool) => new Definition(tool, tool.name, ALL_QUIRKS)) ?? [];
  }

  get hasStandIn(): boolean {
    return this.#standIn !== undefined;
  }

  /** With `fresh` the servers are asked again, for one that announces no changes. */
  async load(fresh?: boolean): Promise<void> {
    await this.#fetch({}, fresh);
    if (this.#filterFault) throw this.#filterFault;
  }

  safeName(tool: Tool): string {
    return this.#shared.of(tool).name;
  }

  isSearch(safeName: string): boolean {
    return safeName === this.own[0]?.name;
  }

  /** Whether this is the tool of the stand-in that runs the others. */
  isRunner(safeName: string): boolean {
    return safeName === this.own[1]?.name;
  }

  /** Of a server's tool, also behind the stand-in. Throws if there is none. */
  found(safeName: string): Definition {
    const name = this.#shared.names.originalName(safeName) ?? safeName;
    const listed = this.#lastListed.get(name);
    if (!listed && (this.#options.filter || this.#standIn)) throw noSuchTool(safeName);
    // An application may call by name what its own list lacks, and the server then decides.
    return this.#shared.of(listed ?? { name, inputSchema: { type: 'object' } });
  }

  /** The call of a server's tool that this would be now, if any. */
  realCall(safeName: string, input: unknown): ToolCall | undefined {
    const route = attempt(() => this.#route(safeName, input, {}));
    return typeof route === 'object' ? route : undefined;
  }

  /** The hits of a search are never cut, as half a schema is of no use. */
  outputOf(safeName: string): ModelOutput {
    const { maxResultChars = Infinity, media } = this.#options;
    return new ModelOutput(this.isSearch(safeName) ? Infinity : maxResultChars, media);
  }

  /** The message of any error is fit for the model. */
  stream(safeName: string, input: unknown, options: CallOptions): Observable<ToolEvent> {
    const { context, signal: ofAdapter } = this.#options;
    const { signal, meta, resume } = options;
    const fail = (error: unknown) => throwError(() => this.outputOf(safeName).readable(error));
    try {
      const route = this.#route(safeName, input, options);
      const params =
        typeof route === 'object' ? { name: route.tool.name, arguments: route.arguments, ...resume } : undefined;
      const run = (call: Call) => {
        if (ofAdapter) abortWith(ofAdapter, call.caller);
        if (typeof route === 'function') return route(signal ?? ofAdapter);
        call.caller.defaultTimeout = SILENT_TOOL;
        if (resume) call.caller.pausesFor = 'elicitation';
        return callAndCatchUp(call, this.#source, this.#view, () => this.#fetch({ isUpdate: true })).catch(notedMisfit);
      };
      return this.#source.owner
        .start('tools/call', params, { signal, meta, context }, TOOL_RULES, withEvents(run))
        .pipe(catchError(fail));
    } catch (error) {
      return fail(error);
    }
  }

  async call(
    safeName: string,
    input: unknown,
    options: CallOptions,
    onProgress: (progress: ToolProgress) => void = noop,
  ): Promise<CallToolResult> {
    const events$ = this.stream(safeName, input, options);
    const last = await lastValueFrom(events$.pipe(tap((event) => event.type !== 'result' && onProgress(event))));
    return (last as Extract<ToolEvent, { type: 'result' }>).result;
  }

  /** Throws for a call that the model may not make. */
  #route(safeName: string, input: unknown, { admits = () => true, wasFound }: CallOptions): ToolRoute {
    const own = !wasFound && this.own.find(({ name }) => name === safeName);
    const permits = (tool: Tool) => admits(tool) && isForModel(tool) && this.#passesFilter(tool);
    if (own && this.#standIn) {
      const all = this.#view?.items ?? [];
      const route = this.#standIn.route(own.tool, own.argumentsFor(input), all, this.#permitted.filter(admits));
      return typeof route === 'function' || permits(route.tool) ? route : raise(noSuchTool(route.tool.name));
    }
    const definition = this.found(safeName);
    const { tool } = definition;
    if (!permits(tool) || !(wasFound || this.#offers(tool))) throw noSuchTool(safeName);
    return { tool, arguments: definition.argumentsFor(input) };
  }

  #fetch(need: ToolsNeed, fresh?: boolean): Promise<void> {
    const { context, signal } = this.#options;
    const fetch = async (call: Call) => this.#take(await this.#source.tools(call, need));
    const fetched$ = this.#source.owner.start('tools/list', undefined, { context, signal, fresh }, READ_RULES, fetch);
    // A filter that reads the async context must see its own user there.
    return firstValueFrom(subscribedIn(this.#maker, fetched$));
  }

  #take(view: ToolsView): void {
    const { items: tools } = view;
    const before = this.#following;
    this.#view = view;
    this.#following = ModelTools.#followWeakly(view.changes$, new WeakRef(this), this.#source.owner);
    before.unsubscribe();
    abandoned.unregister(this);
    abandoned.register(this, this.#following, this);

    this.#shared.names.add(tools);
    for (const tool of tools) this.#lastListed.set(tool.name, tool);
    this.#filterFault = undefined;
    this.#permitted = toolsForModel(tools).filter((tool) => this.#passesFilter(tool));
    const offered = this.#permitted.filter((tool) => this.#offers(tool));
    this.definitions = [...this.own, ...offered.map((tool) => this.#shared.of(tool))];
    this.onChange();
  }

  /** The source must not hold an adapter: that holds its maker's async context, and so perhaps a whole web request. */
  static #followWeakly(changes$: Observable<unknown>, reference: WeakRef<ModelTools>, owner: Owner): Subscription {
    return subscribedIn(owner.context, changes$).subscribe(() => {
      const tools = reference.deref();
      // If it fails, the last list stays until the next change.
      if (tools) tools.#fetch({ isUpdate: true }).catch(noop);
    });
  }

  /** A tool that the application's filter fails on does not pass. */
  #passesFilter(tool: Tool): boolean {
    const { filter } = this.#options;
    try {
      return !filter || verdictOf(filter(snapshot(tool)));
    } catch (cause) {
      this.#filterFault ??= configError(`filter failed on ${tool.name}: ${messageOf(cause)}`, cause);
      return false;
    }
  }

  #offers(tool: Tool): boolean {
    return this.#standIn?.offers(tool) ?? true;
  }
}

function notedMisfit(error: unknown): CallToolResult {
  const result = misfitIn(error) ?? raise(error);
  return { ...result, content: [...result.content, { type: 'text', text: `[${MISFIT_NOTE}]` }] };
}

/** A call that announces a change of the list gives its result only once that is in, so the agent's next step has it. */
export async function callAndCatchUp(
  call: Call,
  source: Source,
  view: ToolsView | undefined,
  update: () => unknown = noop,
): Promise<CallToolResult> {
  const list = view?.listOf(String(call.params?.name));
  const announced = list?.announced;
  const result = await source.callTool(call);
  if (!list || (list.announced === announced && !list.partition.isClosed)) return result;
  const caughtUp$ = defer(() => list.confirm(call).catch(noop).then(update).catch(noop));
  await call.caller.wait(merge(caughtUp$, after(LONGEST_CATCH_UP)));
  return result;
}
