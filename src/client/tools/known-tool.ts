import { noop } from 'rxjs';
import type { McpError } from '../../protocol/errors.js';
import type { Tool } from '../../protocol/types.js';
import type { Call } from '../../session/call.js';
import type { Partition } from '../../session/partition.js';
import { messageOf } from '../../support/objects.js';
import type { Lists } from '../lists.js';
import type { LiveList } from '../live-list.js';

/** What one call knows of its tool. See `LiveList` for what a hint may decide. */
export class KnownTool {
  readonly partition: Partition;

  /** `list` is the caller's own. Unless it `listsByItself`, the client goes by what `listTools` has brought. */
  constructor(
    readonly name: string,
    private readonly call: Call,
    private readonly list: LiveList<Tool>,
    private readonly lists: Lists<'tools'>,
    private readonly listsByItself: boolean,
  ) {
    this.partition = list.partition;
  }

  /** Whether some list is recent enough to tell if the definition matters. */
  get hasRecentList(): boolean {
    return !this.listsByItself || this.#freshest.isFresh;
  }

  /** The caller's own, or one that is everyone's. Only this may shape the request. */
  get own(): Tool | undefined {
    const list = this.#freshest;
    const isOwn = list === this.list || list.isPublic;
    return isOwn && (list.isFresh || !this.listsByItself) ? list.find(this.name) : undefined;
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
    this.list.load().subscribe({
      error: (error: McpError) =>
        error?.delivery === 'not-sent' ||
        this.partition.parts.reporter.report(
          'background',
          `tools are called without their definitions: ${messageOf(error)}`,
        ),
    });
  }

  /** From a current list of the caller's, if that can be had. */
  async confirm(): Promise<Tool | undefined> {
    return this.current ?? this.#findIn(this.list.confirm(this.call));
  }

  /** The same from a new list, since the tool may have been changed or added. */
  doubt(): Promise<Tool | undefined> {
    return this.#findIn(this.list.doubt(this.call, this.name));
  }

  /** Whether running the tool twice does no more than running it once. A hint can only say no. */
  async isRepeatable(): Promise<boolean> {
    const { hint } = this;
    return (hint ? declaresRepeatable(hint) : this.listsByItself) && declaresRepeatable(await this.confirm());
  }

  get #freshest(): LiveList<Tool> {
    const { lastFetched: latest } = this.lists;
    return latest && !this.list.isFresh && (latest.isFresh || !this.list.items) ? latest : this.list;
  }

  async #findIn(listed: Promise<readonly Tool[] | undefined>): Promise<Tool | undefined> {
    return (await listed.catch(noop)) ? this.list.find(this.name) : undefined;
  }
}

function declaresRepeatable(tool: Tool | undefined): boolean {
  return tool?.annotations?.readOnlyHint === true || tool?.annotations?.idempotentHint === true;
}
