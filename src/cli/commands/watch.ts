import { isDeepStrictEqual } from 'node:util';
import { distinctUntilChanged, filter, map, merge, pairwise, skip, startWith, tap, type Observable } from 'rxjs';
import type { ReadResourceResult } from '../../index.js';
import { noop } from '../../support/objects.js';
import { printResource } from '../content.js';
import type { Options } from '../options.js';
import type { Run } from '../run.js';
import type { Connection } from '../servers/connection.js';
import { oneLine } from '../terminal/printable.js';
import { questionHandlers } from '../terminal/questions.js';
import { print, printJson, say } from '../terminal/streams.js';

const SIGNS = { added: '+', removed: '-', changed: '~' };

/** Runs until it is interrupted. */
export async function watch(run: Run): Promise<void> {
  const {
    operands: [uri],
    options,
  } = run;
  const connection = run.connect(await run.target(), uri ? questionHandlers() : {});
  const { hub, named } = connection;
  if (uri) {
    const show = tap((result: ReadResourceResult) => printResource(result, { ...options, isOneOfMany: true }));
    return connection.withResource(uri, (server) => follow(connection, hub.watchResource(uri, server).pipe(show)));
  }
  await connection.assertAvailable();
  connection.reportFailures();
  return follow(
    connection,
    showingChanges('tool', hub.tools$.pipe(map(named)), options),
    showingChanges(
      'resource',
      hub.resources$.pipe(map((all) => all.map((each) => ({ ...each, name: each.uri })))),
      options,
    ),
    showingChanges('prompt', hub.prompts$.pipe(map(named)), options),
  );
}

/** Subscribes to the outputs, and meanwhile tells of servers that go and come back. */
async function follow({ hub, target }: Connection, ...outputs: Observable<unknown>[]): Promise<void> {
  const outages = target.startable.map(({ name }) =>
    hub.status$.pipe(
      filter((status) => status[name]?.state !== 'disconnected'),
      map((status) => status[name]?.state === 'connected'),
      distinctUntilChanged(),
      skip(1),
      tap((isUp) => say(isUp ? `"${name}" is connected again.` : `"${name}" was lost. Reconnecting…`)),
    ),
  );
  await merge(...outputs, ...outages).forEach(noop);
}

/** The first list counts as added. */
function showingChanges(kind: string, list$: Observable<{ server: string; name: string }[]>, { json }: Options) {
  return list$.pipe(
    startWith([]),
    map((items) => new Map(items.map((item) => [JSON.stringify([item.server, item.name]), item]))),
    pairwise(),
    tap(([before, now]) => {
      for (const [key, { server, name }] of new Map([...before, ...now])) {
        if (isDeepStrictEqual(before.get(key), now.get(key))) continue;
        const change = before.has(key) ? (now.has(key) ? 'changed' : 'removed') : 'added';
        if (json) printJson({ change, kind, server, name }, true);
        else print(`${SIGNS[change]} ${kind} ${oneLine(name)}`);
      }
    }),
  );
}
