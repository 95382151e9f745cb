import type { Observable } from 'rxjs';
import type { CallToolResult, InitializeResult, Tool } from '../protocol/types.js';
import type { Call } from '../session/call.js';
import type { ListKind } from '../session/eras/era.js';
import type { Owner } from '../session/owner.js';
import type { ClientState } from '../session/saved-state.js';
import type { SessionPort } from '../session/session.js';
import { valuesOf } from './follow.js';
import { Lists } from './lists.js';
import type { LiveList } from './live-list.js';
import type { CallToolOptions, McpClientOptions, ReadOptions } from './options.js';
import { Requester } from './requester.js';
import { Resources } from './resources.js';
import { ToolCalls } from './tools/call-tool.js';

/** What a client and a hub are to the adapters and to search. Their calls start on `owner`. */
export interface Source {
  readonly owner: Owner;
  callTool(call: Call<CallToolOptions>): Promise<CallToolResult>;
  /** The caller's tools. */
  tools(call: Call<ReadOptions>, need?: ToolsNeed): Promise<ToolsView>;
}

export interface ToolsNeed {
  /** Only the server that would have this tool matters. */
  name?: string;
  /** The caller has a list already, and does not wait for servers that are starting. */
  isUpdate?: boolean;
}

export interface ToolsView {
  /** The source's own objects: copy what goes to a user. */
  items: readonly Tool[];
  /** Emits when they may have changed. It holds nothing of the caller. */
  changes$: Observable<unknown>;
  /** The list of the server that has this tool. */
  listOf(name: string): LiveList<Tool> | undefined;
}

/** The inside of a client, which a hub hands its calls to. */
export class ClientSource implements Source {
  readonly owner: Owner;
  readonly requester: Requester;
  readonly toolCalls: ToolCalls;
  #lists: { [Kind in ListKind]?: Lists<Kind> } = {};
  #resources: Resources | undefined;
  #isFollowing = false;

  constructor(
    readonly port: SessionPort,
    options: McpClientOptions,
  ) {
    this.owner = port.owner;
    this.requester = new Requester(port, options.interceptors);
    const tools = this.lists('tools');
    this.toolCalls = new ToolCalls(this.requester, tools, options);
    const { saved } = port.known;
    if (!saved?.capabilities) return;
    tools.lastFetched = tools.of();
    tools.lastFetched.takeSaved(saved.tools);
  }

  get resources(): Resources {
    this.#resources ??= new Resources(this.requester);
    return this.#resources;
  }

  /** What the server has said of itself on nobody's connection, or else on the latest that a user has opened. */
  get server(): InitializeResult | undefined {
    const { partitions, known } = this.port;
    return partitions.nobody.latest?.era.server ?? known.server;
  }

  lists<Kind extends ListKind>(kind: Kind): Lists<Kind> {
    const lists = this.#lists as Record<Kind, Lists<Kind> | undefined>;
    lists[kind] ??= new Lists(kind, this.requester);
    return lists[kind];
  }

  callTool(call: Call<CallToolOptions>): Promise<CallToolResult> {
    return this.toolCalls.call(call);
  }

  tools(call: Call<ReadOptions>): Promise<ToolsView> {
    return this.port.partitions.use(call, async ({ caller }, partition) => {
      const lists = this.lists('tools');
      const list = lists.for(partition, caller.context);
      // The list that all callers share is followed from now on, so that an adapter for each web request costs nothing.
      const isShared = list === lists.of();
      if (isShared && !this.#isFollowing) list.follow().subscribe();
      this.#isFollowing ||= isShared;
      if (isShared && !list.items) await caller.wait(valuesOf(list.outcomes$, partition));
      else await list.upToDate(call);
      return { items: list.items ?? [], changes$: list.changesFromNow(), listOf: () => list };
    });
  }

  /** A state holds only the tools that are no user's own. */
  saveState(): ClientState {
    const lists = this.lists('tools');
    return this.port.saveState(lists.of().items ?? (lists.lastFetched?.isPublic ? lists.lastFetched.items : undefined));
  }
}
