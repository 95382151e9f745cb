import type { Observable } from 'rxjs';
import type { CallToolResult, InitializeResult, Tool } from '../protocol/types.js';
import type { Call } from '../session/call.js';
import type { ListKind } from '../session/eras/era.js';
import type { Owner } from '../session/owner.js';
import type { SessionPort } from '../session/session.js';
import { valuesOf } from './follow.js';
import { Lists, type Items, type LiveList } from './live-list.js';
import type { CallToolOptions, McpClientOptions, ReadOptions } from './options.js';
import { Requester } from './requester.js';
import { callTool } from './tools/call-tool.js';
import { ToolLists } from './tools/tool-lists.js';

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
  readonly toolLists: ToolLists;
  readonly #lists: { [Kind in ListKind]?: Lists<Items[Kind]> };
  #isFollowing = false;

  constructor(
    readonly port: SessionPort,
    options: McpClientOptions,
  ) {
    this.owner = port.owner;
    this.requester = new Requester(port, options.interceptors);
    this.toolLists = new ToolLists(this.requester, options);
    this.#lists = { tools: this.toolLists };
  }

  /** What the server has said of itself on nobody's connection, or else on the latest that a user has opened. */
  get server(): InitializeResult | undefined {
    const { partitions, known } = this.port;
    return partitions.nobody.latest?.era.server ?? known.server;
  }

  lists<Kind extends ListKind>(kind: Kind): Lists<Items[Kind]> {
    const lists: { [Each in Kind]?: Lists<Items[Each]> } = this.#lists;
    lists[kind] ??= new Lists(kind, this.requester);
    return lists[kind];
  }

  callTool(call: Call<CallToolOptions>): Promise<CallToolResult> {
    return callTool(call, this.toolLists);
  }

  tools(call: Call<ReadOptions>): Promise<ToolsView> {
    return this.port.partitions.use(call, async ({ caller }, partition) => {
      const list = this.toolLists.for(partition, caller.context);
      // The list that all callers share is followed from now on, so that an adapter for each web request costs nothing.
      const isShared = list === this.toolLists.of();
      if (isShared && !this.#isFollowing) list.follow().subscribe();
      this.#isFollowing ||= isShared;
      if (isShared && !list.items) await caller.wait(valuesOf(list.outcomes$, partition));
      else await list.upToDate(call);
      return { items: list.items ?? [], changes$: list.changesFromNow(), listOf: () => list };
    });
  }
}
