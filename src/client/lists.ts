import { distinctUntilChanged, filter, take, takeUntil, type Observable, type Subscription } from 'rxjs';
import type { AsyncContext } from '../platform/async-context.js';
import { LIST_PROMPTS, LIST_RESOURCES, LIST_TOOLS, type ListMethod } from '../protocol/methods.js';
import { mirroringOf } from '../protocol/mirrored-headers.js';
import type { PaginatedResult, Tool } from '../protocol/types.js';
import type { Call } from '../session/call.js';
import type { ListKind } from '../session/eras/era.js';
import type { Partition } from '../session/partition.js';
import type { User } from '../session/parts.js';
import { Recent } from '../support/collections.js';
import { IGNORE, isSameJson, remembered, snapshot } from '../support/objects.js';
import { valuesOf } from './follow.js';
import { LiveList, type Items, type Shelf } from './live-list.js';
import type { ListOptions } from './options.js';
import type { Requester, Route } from './requester.js';

const METHODS = { tools: LIST_TOOLS, resources: LIST_RESOURCES, prompts: LIST_PROMPTS };
/** How many different lists a new one is compared with. Users come in few roles. */
const MOST_ROLES = 32;

/** The tools, the resources or the prompts of a client: one `LiveList` for each user. */
export class Lists<Kind extends ListKind> implements Shelf<Items[Kind]> {
  lastFetched: LiveList<Items[Kind]> | undefined;
  readonly #byPartition = new WeakMap<Partition, LiveList<Items[Kind]>>();
  #roles: Recent<unknown, readonly Items[Kind][]> | undefined;

  constructor(
    readonly kind: Kind,
    private readonly requester: Requester,
  ) {}

  /** The one of the partition's user, or nobody's. */
  of(partition = this.requester.port.partitions.nobody): LiveList<Items[Kind]> {
    return remembered(this.#byPartition, partition, () => new LiveList(this, partition));
  }

  /** The one that holds for a caller. Where the client cannot tell users apart, each has a new one. */
  for(partition: Partition, context: AsyncContext, headers?: User['headers']): LiveList<Items[Kind]> {
    return partition.mayHideUsers ? new LiveList(this, partition, { context, headers }) : this.of(partition);
  }

  /** The subscriber's list: now, and whenever it differs. */
  stream(): Observable<Items[Kind][]> {
    const follow = (partition: Partition, context: AsyncContext) =>
      valuesOf(this.for(partition, context).outcomes$, partition).pipe(distinctUntilChanged());
    return this.requester.stream(`${this.kind}$`, follow) as Observable<Items[Kind][]>;
  }

  /** A caller's own `listTools`. What it brings is kept too. */
  async list(call: Call<ListOptions>): Promise<PaginatedResult> {
    const { cursor, meta, headers } = call.options;
    const { announced } = this.of();
    const route: Route = {};
    const result = await this.#pages(call, route);
    // One page is not the list, and `meta` may have asked for another view of it.
    if (route.partition && cursor === undefined && !meta)
      this.for(route.partition, call.caller.context, headers).take(result, announced, snapshot);
    return result;
  }

  /** While it lasts, a probe takes a list along, so that a first call finds the definitions. */
  listWithProbe(partition: Partition): Subscription | undefined {
    if (this.lastFetched?.isFresh) return undefined;
    // A legacy server has refused it, and is not asked again before a call needs that.
    const isInVain$ = partition.status$.pipe(
      filter(() => Boolean(partition.current && !partition.current.era.mirrorsArguments)),
    );
    return partition.probes$
      .pipe(take(1))
      .subscribe(() => this.of(partition).load().pipe(takeUntil(isInVain$)).subscribe(IGNORE));
  }

  fetch(call: Call, route: Route): Promise<PaginatedResult> {
    return this.#pages({ ...call, options: { ...call.options, fresh: true } }, route);
  }

  share(list: unknown, items: Items[Kind][], copy: (items: Items[Kind][]) => Items[Kind][]): readonly Items[Kind][] {
    this.#roles ??= new Recent(MOST_ROLES);
    const equal = [...this.#roles.values()].find((each) => isSameJson(each, items));
    if (equal) return equal;
    const own = copy(items);
    this.#roles.set(list, own);
    return own;
  }

  async #pages(call: Call<ListOptions>, route: Route): Promise<PaginatedResult> {
    const result = await this.requester.list(METHODS[this.kind] as ListMethod<PaginatedResult, never>, call, route);
    if (this.kind !== 'tools' || !route.partition?.latest?.era.mirrorsArguments) return result;
    const isUsable = ({ name, inputSchema }: Tool) => {
      const { fault } = mirroringOf(inputSchema);
      if (fault) this.requester.port.reporter.report('schema', `left out the tool "${name}": ${fault}`);
      return !fault;
    };
    return { ...result, tools: (result.tools as Tool[]).filter(isUsable) };
  }
}
