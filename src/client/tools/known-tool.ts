import { noop } from 'rxjs';
import type { McpError } from '../../protocol/errors.js';
import type { Tool } from '../../protocol/types.js';
import type { Call } from '../../session/call.js';
import type { Partition } from '../../session/partition.js';
import { messageOf } from '../../support/objects.js';
import type { LiveList } from '../live-list.js';
import type { CallToolOptions } from '../options.js';
import type { ToolLists } from './tool-lists.js';

/** What one call knows of its tool. See `LiveList` for what a hint may decide. */
export class KnownTool {
  readonly name: string;
  /** The caller's own. Unless the client `listsByItself`, it has only what `listTools` has brought. */
  readonly #list: LiveList<Tool>;

  /** The request is `call` as the interceptors have passed it on. `call` outlasts it, and so does the waiting. */
  constructor(
    readonly lists: ToolLists,
    readonly call: Call<CallToolOptions>,
    { params, caller, options }: Call,
    readonly partition: Partition,
  ) {
    this.name = String(params?.name);
    this.#list = lists.for(partition, caller.context, options.headers);
  }

  /** Whether some list is recent enough to tell if the definition matters. */
  get hasRecentList(): boolean {
    return !this.lists.listsByItself || this.#freshest.isFresh;
  }

  /** The caller's own, or one that is everyone's. Only this may shape the request. */
  get own(): Tool | undefined {
    const list = this.#freshest;
    const isOwn = list === this.#list || list.isPublic;
    return isOwn && (list.isFresh || !this.lists.listsByItself) ? list.find(this.name) : undefined;
  }

  /** Perhaps saved, outdated or another user's. */
  get hint(): Tool | undefined {
    return this.#freshest.find(this.name);
  }

  get current(): Tool | undefined {
    return this.#freshest.isCurrent ? this.own : undefined;
  }

  /** Has the tools listed, without waiting for that. */
  prefetch(): void {
    const { report } = this.partition.parts.reporter;
    this.#list.load().subscribe({
      error: (error: McpError) =>
        error?.delivery === 'not-sent' ||
        report('background', `tools are called without their definitions: ${messageOf(error)}`),
    });
  }

  /** From a current list of the caller's, if that can be had. */
  async confirm(): Promise<Tool | undefined> {
    return this.current ?? this.#findIn(this.#list.confirm(this.call));
  }

  /** The same from a new list, since the tool may have been changed or added. */
  doubt(): Promise<Tool | undefined> {
    return this.#findIn(this.#list.doubt(this.call, this.name));
  }

  /** Whether running the tool twice does no more than running it once. A hint can only say no. */
  async isRepeatable(): Promise<boolean> {
    const { hint } = this;
    return (hint ? declaresRepeatable(hint) : this.lists.listsByItself) && declaresRepeatable(await this.confirm());
  }

  get #freshest(): LiveList<Tool> {
    const { lastFetched: latest } = this.lists;
    return latest && !this.#list.isFresh && (latest.isFresh || !this.#list.items) ? latest : this.#list;
  }

  async #findIn(listed: Promise<unknown>): Promise<Tool | undefined> {
    return (await listed.catch(noop)) ? this.#list.find(this.name) : undefined;
  }
}

function declaresRepeatable(tool: Tool | undefined): boolean {
  return tool?.annotations?.readOnlyHint === true || tool?.annotations?.idempotentHint === true;
}
