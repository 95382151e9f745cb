import { filter, take, takeUntil, type Subscription } from 'rxjs';
import { mirroringOf } from '../../protocol/mirrored-headers.js';
import type { PaginatedResult, Tool } from '../../protocol/types.js';
import type { Call } from '../../session/call.js';
import type { Partition } from '../../session/partition.js';
import { Recent } from '../../support/collections.js';
import { IGNORE } from '../../support/objects.js';
import { Lists } from '../live-list.js';
import type { ListOptions, McpClientOptions } from '../options.js';
import type { Requester, Route } from '../requester.js';

const MOST_NOTED = 1000;

/** What a client knows of its server's tools: each user's list, the options for calling them, and what calls have shown. */
export class ToolLists extends Lists<Tool> {
  readonly listsByItself: boolean;
  readonly timeouts: McpClientOptions['toolTimeouts'];
  readonly validator: McpClientOptions['jsonSchemaValidator'];
  /** The tools whose last result was a challenge. */
  challenging: Recent<string, true> | undefined;
  /** The tools that a new list did not hold either. */
  unlisted: Recent<string, true> | undefined;
  /** A list that no call has needed yet must not open a login. */
  readonly #mayListUnasked: boolean;

  constructor(
    requester: Requester,
    { enableCallToolSchemaCaching = true, toolTimeouts, jsonSchemaValidator, auth }: McpClientOptions,
  ) {
    super('tools', requester);
    this.listsByItself = enableCallToolSchemaCaching;
    this.timeouts = toolTimeouts && { ...toolTimeouts };
    this.validator = jsonSchemaValidator;
    this.#mayListUnasked = enableCallToolSchemaCaching && !auth;
    const { saved } = requester.port.known;
    if (!saved?.capabilities) return;
    this.lastFetched = this.of();
    this.lastFetched.takeSaved(saved.tools);
  }

  /** A state holds only the tools that are no user's own. */
  get saveable(): readonly Tool[] | undefined {
    return this.of().items ?? (this.lastFetched?.isPublic ? this.lastFetched.items : undefined);
  }

  note(finding: 'challenging' | 'unlisted', name: string): void {
    this[finding] ??= new Recent(MOST_NOTED);
    this[finding].set(name, true);
  }

  /** While it lasts, a probe takes a list along, so that a first call finds the definitions. */
  listWithProbe(partition: Partition): Subscription | undefined {
    if (!this.#mayListUnasked || this.lastFetched?.isFresh) return undefined;
    // A legacy server has refused it, and is not asked again before a call needs that.
    const isInVain$ = partition.status$.pipe(
      filter(() => Boolean(partition.current && !partition.current.era.mirrorsArguments)),
    );
    return partition.probes$
      .pipe(take(1))
      .subscribe(() => this.of(partition).load().pipe(takeUntil(isInVain$)).subscribe(IGNORE));
  }

  /** It leaves out the tools whose arguments cannot be mirrored as they ask. */
  override async request(call: Call<ListOptions>, route: Route): Promise<PaginatedResult> {
    const result = await super.request(call, route);
    if (!route.partition?.latest?.era.mirrorsArguments) return result;
    const isUsable = ({ name, inputSchema }: Tool) => {
      const { fault } = mirroringOf(inputSchema);
      if (fault) this.requester.port.reporter.report('schema', `left out the tool "${name}": ${fault}`);
      return !fault;
    };
    return { ...result, tools: (result.tools as Tool[]).filter(isUsable) };
  }
}
