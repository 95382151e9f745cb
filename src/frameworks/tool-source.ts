// All that differs between a client and a hub, as a source of tools.
import { defer, map, of, startWith, type Observable } from 'rxjs';
import type { McpAsyncClient } from '../client/async-client.js';
import { followAgain } from '../hub/follow-again.js';
import type { McpHub } from '../hub/hub.js';
import type { Tool } from '../protocol/types/index.js';

export type Servers = McpAsyncClient | McpHub;

/** The tools that all callers share: now, then after each change. `undefined` means that each must ask for its own. */
export function commonTools(source: Servers): Observable<Tool[] | undefined> {
  if (isHub(source)) return source.commonTools$;
  // A custom transport says only once it is connected that it has credentials of its own.
  const unlessPersonal = (tools: Tool[]) => (source.credentialsFollowCaller ? undefined : tools);
  return defer(() =>
    source.credentialsFollowCaller
      ? source.toolChanges$.pipe(
          startWith(undefined),
          map(() => undefined),
        )
      : source.everyList('tools').pipe(map(unlessPersonal)),
  );
}

/** Goes on after a failure of `tools$`. A hub's does not fail. */
export function untiring<T>(source: Servers, tools$: Observable<T>): Observable<T> {
  return isHub(source) ? tools$ : tools$.pipe(followAgain(source));
}

/** The tools as the subscriber sees them now. */
export function ownTools(source: Servers, context?: unknown): Observable<Tool[]> {
  const listed$: Observable<{ tools: Tool[] }> = isHub(source)
    ? source.listTools({ context })
    : source.listTools({ fresh: true, context });
  return listed$.pipe(map(({ tools }) => tools));
}

/**
 * Asks the server of this tool, or every server, again for the common list. Emits that list if `commonTools` will not
 * have it by then.
 */
export function relistCommon(source: Servers, tool?: string): Observable<Tool[] | void> {
  if (!isHub(source)) return source.credentialsFollowCaller ? of(undefined) : ownTools(source);
  if (tool === undefined) return source.refreshTools();
  const owner = source.resolveName(tool);
  return owner ? source.refreshTools(owner.server) : of(undefined);
}

/** The client that has this tool. */
export function clientOf(source: Servers, tool: string): McpAsyncClient | undefined {
  if (!isHub(source)) return source;
  const owner = source.resolveName(tool);
  return owner && source.getClient(owner.server);
}

function isHub(source: Servers): source is McpHub {
  return 'resolveName' in source;
}
