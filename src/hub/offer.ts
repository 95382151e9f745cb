import type { Items } from '../client/live-list.js';
import type { AsyncContext } from '../platform/async-context.js';
import { amend, configError, refusal, type McpError } from '../protocol/errors.js';
import type { Resource } from '../protocol/types.js';
import type { ListKind } from '../session/eras/era.js';
import { isSameJson, messageOf, remembered, snapshot } from '../support/objects.js';
import { serverPrefix, ToolNames } from '../support/tool-names.js';
import { fingerprint } from './fingerprint.js';
import type { Pins } from './pins.js';
import { toolPasses, verdictOf } from './selection.js';
import type { FromServer, HubOptions, HubPrompt, HubTool, WithheldTool } from './types.js';

export interface HubItems {
  tools: HubTool;
  resources: FromServer<Resource>;
  prompts: HubPrompt;
}
/** The kinds that the hub renames. */
export type Named = 'tools' | 'prompts';

/** A server's list under the hub's names, without what is excluded or withheld. The maps are by original name. */
interface View<Item> {
  items: Item[];
  offered?: Map<string, Item>;
  withheld?: Map<string, WithheldTool>;
}

type Filters = Pick<HubOptions, 'includeTools' | 'excludeTools'>;

/** What the hub offers of a server's lists: it renames the items, and applies the filters and the pins. */
export class Offer {
  readonly names: Record<Named, ToolNames>;
  /** With any pin it offers only the tools that fit one, since another could be a changed tool under a new name. */
  readonly isPinned: boolean;
  #filters: Filters = {};
  /** By the list that each was made from. */
  #views = new WeakMap<object, View<unknown>>();
  /** By original name, the fingerprint that each withheld tool was last reported with. */
  readonly #reported = new Map<string, string>();

  constructor(
    readonly server: string,
    private readonly options: HubOptions,
    private readonly pins: Pins,
    private readonly nobody: AsyncContext,
    private readonly onFilterFault: (error: McpError) => void,
    private readonly onWithheld: (why: string) => void,
  ) {
    const prefix = serverPrefix(server);
    this.names = { tools: new ToolNames(prefix), prompts: new ToolNames(prefix) };
    this.isPinned = pins.cover(server);
  }

  /** Takes the filters of the server's entry. */
  setFilters({ includeTools, excludeTools }: Filters): void {
    const filters = { includeTools, excludeTools };
    if (!isSameJson(filters, this.#filters)) this.#views = new WeakMap();
    this.#filters = filters;
  }

  /** The same list gives the same view, until the filters change. */
  view<Kind extends ListKind>(kind: Kind, listed: readonly Items[Kind][]): View<HubItems[Kind]> {
    // Whoever happens to need a view first must not be the one that `toolFilter` sees.
    const make = () => this.nobody.run(() => this.#makeView(kind, listed));
    return remembered(this.#views, listed, make) as View<HubItems[Kind]>;
  }

  /** The tool or prompt in `listed` that has this name of the hub's. Throws if it is withheld. */
  find<Kind extends Named>(kind: Kind, name: string, listed: readonly Items[Kind][]): HubItems[Kind] | undefined {
    const { offered, withheld } = this.view(kind, listed);
    const original = this.names[kind].originalName(name) as string;
    const changed = withheld?.get(original);
    if (changed) throw amend(refusal('denied', whyWithheld(changed.name)), { data: { withheld: { ...changed } } });
    return offered?.get(original);
  }

  permits(tool: HubTool): boolean {
    const { includeTools, excludeTools, toolFilter } = this.options;
    if (!toolPasses(tool, this.#filters.includeTools, this.#filters.excludeTools)) return false;
    if (!toolPasses(tool, includeTools, excludeTools)) return false;
    try {
      return !toolFilter || verdictOf(toolFilter(snapshot(tool)));
    } catch (error) {
      this.onFilterFault(configError(`toolFilter failed on ${tool.name}: ${messageOf(error)}`));
      return false;
    }
  }

  #makeView(kind: ListKind, listed: readonly { name: string }[]): View<unknown> {
    const { server } = this;
    if (kind === 'resources') return { items: listed.map((item) => ({ ...item, server })) };
    // Excluded tools are named too, so that a filter changes no other tool's name.
    const names = this.names[kind].add(listed);
    const offered = new Map<string, unknown>();
    const withheld = new Map<string, WithheldTool>();
    for (const item of listed) {
      const renamed = { ...item, name: names.safeName(item.name), server, originalName: item.name } as HubTool;
      if (kind === 'tools' && !this.permits(renamed)) continue;
      const changed = kind === 'tools' && this.isPinned && this.#checkPin(renamed);
      if (changed) withheld.set(item.name, changed);
      else offered.set(item.name, renamed);
    }
    // A name that is listed twice is offered only if both definitions fit.
    for (const name of withheld.keys()) offered.delete(name);
    if (kind === 'tools' && this.isPinned) this.#reportChanges(offered.keys(), withheld);
    return { items: [...offered.values()], offered, withheld };
  }

  /** Gives the tool as withheld if it has no pin or differs from it. */
  #checkPin(tool: HubTool): WithheldTool | undefined {
    const { name, originalName } = tool;
    const present = fingerprint(tool);
    return present === this.pins.of(tool) ? undefined : { name, originalName, fingerprint: present };
  }

  #reportChanges(offered: Iterable<string>, withheld: Map<string, WithheldTool>): void {
    for (const original of offered) this.#reported.delete(original);
    for (const [original, tool] of withheld) {
      if (this.#reported.get(original) !== tool.fingerprint) this.onWithheld(whyWithheld(tool.name));
      this.#reported.set(original, tool.fingerprint);
    }
  }
}

function whyWithheld(name: string): string {
  return `The tool ${name} is withheld: it is new or has changed, so pinnedTools does not have its fingerprint.`;
}
