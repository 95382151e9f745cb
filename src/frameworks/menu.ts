import type { Observable } from 'rxjs';
import type { Tool } from '../protocol/types/index.js';
import { argumentsFor, definitionOf, noSuchTool, type Definition } from '../providers/definition.js';
import { attempt, remembered } from '../support/objects.js';
import { snapshot } from '../support/snapshot.js';
import { ALL_QUIRKS } from './common-tools.js';
import type { AdapterOptions } from './options.js';
import type { Route, StandIn, ToolCall } from './stand-in.js';
import { ToolFilter } from './tool-filter.js';
import type { ToolList } from './tool-list.js';

/** What one adapter offers its model, and what a call of it means. */
export class Menu {
  /** Each stays the same object until its tool is listed again. */
  definitions: readonly Definition[] = [];
  readonly changed$: Observable<void>;

  private readonly filter: ToolFilter;
  private readonly own: Definition[];
  private permitted: readonly Tool[] = [];
  /** A framework may change a schema, which must not show in another adapter. */
  private readonly copies = new WeakMap<Tool, Definition>();
  /** A tool that has left the list may be back by the time of its call, as after a restart. */
  private readonly lastListed = new Map<string, Tool>();

  constructor(
    private readonly list: ToolList,
    private readonly standIn: StandIn | undefined,
    private readonly options: Pick<AdapterOptions, 'filter'>,
  ) {
    this.filter = new ToolFilter(options.filter);
    this.own = standIn?.ownTools.map((tool) => definitionOf(snapshot(tool), tool.name, ALL_QUIRKS)) ?? [];
    list.changed$.subscribe(() => this.update());
    // Later subscribers hear of a change after the menu has taken it in.
    this.changed$ = list.changed$;
  }

  /** Throws if the application's filter has failed. */
  assertSound(): void {
    if (this.filter.fault) throw this.filter.fault;
  }

  get hasStandIn(): boolean {
    return this.standIn !== undefined;
  }

  safeName(tool: Tool): string {
    return this.list.common.names.safeName(tool.name);
  }

  isSearch(safeName: string): boolean {
    return safeName === this.standIn?.searchTool.name;
  }

  /** Whether this is a tool of the stand-in, and of no server. */
  isOwn(safeName: string): boolean {
    return this.own.some(({ name }) => name === safeName);
  }

  /** Whether this is the tool of the stand-in that runs the others. */
  isRunner(safeName: string): boolean {
    return this.isOwn(safeName) && !this.isSearch(safeName);
  }

  /** Of a tool behind the stand-in. Throws if there is none. */
  found(safeName: string): Definition {
    const tool = this.toolNamed(safeName);
    if (!tool) throw noSuchTool(safeName);
    return this.copyFor(tool);
  }

  /** Throws for a call that the model may not make. `admits` narrows the filter for this call. */
  route(safeName: string, input: unknown, admits: (tool: Tool) => boolean = () => true, wasFound = false): Route {
    const own = !wasFound && this.own.find(({ name }) => name === safeName);
    const permits = (tool: Tool) => admits(tool) && this.filter.permits(tool);
    if (own && this.standIn) {
      const stock = { all: this.list.tools, permitted: this.permitted.filter(admits) };
      const route = this.standIn.route({ name: own.name, arguments: argumentsFor(own, input) }, stock);
      if ('tool' in route && !permits(route.tool)) throw noSuchTool(route.tool.name);
      return route;
    }
    const tool = this.toolNamed(safeName);
    if (!tool || !permits(tool) || (!wasFound && this.standIn?.offers(tool) === false)) throw noSuchTool(safeName);
    return { tool, arguments: argumentsFor(this.list.common.definitionOf(tool), input) };
  }

  /** The call of a server's tool that this would be now, if any. */
  realCall(safeName: string, input: unknown): ToolCall | undefined {
    const route = attempt(() => this.route(safeName, input));
    return route && 'tool' in route ? route : undefined;
  }

  private toolNamed(safeName: string): Tool | undefined {
    const name = this.list.common.names.originalName(safeName) ?? safeName;
    const known = this.lastListed.get(name);
    // An application may call by name what its own list lacks, and the server then decides.
    return known ?? (this.options.filter || this.standIn ? undefined : { name, inputSchema: {} });
  }

  private update(): void {
    for (const tool of this.list.tools) this.lastListed.set(tool.name, tool);
    this.permitted = this.filter.select(this.list.tools);
    const offered = this.permitted.filter((tool) => this.standIn?.offers(tool) ?? true);

    this.definitions = [...this.own, ...offered.map((tool) => this.copyFor(tool))];
  }

  private copyFor(tool: Tool): Definition {
    return remembered(this.copies, tool, () => snapshot(this.list.common.definitionOf(tool)));
  }
}
