import { isDeepStrictEqual } from 'node:util';
import {
  concatMap,
  distinctUntilChanged,
  filter,
  lastValueFrom,
  map,
  merge,
  pairwise,
  skip,
  startWith,
  tap,
  type Observable,
} from 'rxjs';
import { Status } from '../failure.js';
import { printResource } from '../output/content.js';
import { prepareFolder } from '../output/save.js';
import type { Run } from '../run.js';
import type { Connection } from '../servers/connection.js';
import { serverOfResource, withSuggestion } from '../servers/resource-server.js';
import { oneLine } from '../terminal/printable.js';
import { questionHandlers } from '../terminal/questions.js';
import { say } from '../terminal/stderr.js';
import { print, printJson } from '../terminal/stdout.js';

interface Change {
  change: keyof typeof SIGNS;
  kind: 'tool' | 'resource' | 'prompt';
  server: string;
  name: string;
}

const SIGNS = { added: '+', removed: '-', changed: '~' };

/** Runs until it is interrupted. */
export async function watch(run: Run): Promise<number> {
  const [uri] = run.operands;
  const connection = run.connect(await run.target(), uri === undefined ? {} : questionHandlers());
  await (uri === undefined ? watchLists(run, connection) : watchResource(run, connection, uri));
  return Status.ok;
}

async function watchResource({ options }: Run, connection: Connection, uri: string): Promise<unknown> {
  const server = await serverOfResource(connection, uri);
  prepareFolder(options.save);
  const contents$ = connection.hub
    .watchResource(uri, server)
    .pipe(tap((result) => printResource(result, options, { isOneOfMany: true })));
  return follow(connection, contents$).catch(withSuggestion(connection, uri));
}

async function watchLists({ options }: Run, connection: Connection): Promise<unknown> {
  const { hub } = connection;
  await connection.assertAvailable();
  connection.reportFailures();
  const changes$ = merge(
    changesOf('tool', hub.tools$.pipe(map((tools) => connection.named(tools)))),
    changesOf('resource', hub.resources$.pipe(map((all) => all.map((each) => ({ ...each, name: each.uri }))))),
    changesOf('prompt', hub.prompts$.pipe(map((prompts) => connection.named(prompts)))),
  );
  const show = (each: Change) =>
    options.json
      ? printJson(each, { onOneLine: true })
      : print(`${SIGNS[each.change]} ${each.kind} ${oneLine(each.name)}`);
  return follow(connection, changes$.pipe(tap(show)));
}

/** Subscribes to `output$`, and meanwhile tells of servers that go and come back. */
function follow({ hub, target }: Connection, output$: Observable<unknown>): Promise<unknown> {
  const outages = target.startable.map(({ name }) =>
    hub.status$.pipe(
      map((status) => status[name]?.state),
      filter((state) => state !== 'disconnected'),
      map((state) => state === 'connected'),
      distinctUntilChanged(),
      skip(1),
      tap((isUp) => say(isUp ? `"${name}" is connected again.` : `"${name}" was lost. Reconnecting…`)),
    ),
  );
  return lastValueFrom(merge(output$, ...outages), { defaultValue: undefined });
}

/** The first list counts as added. */
function changesOf(kind: Change['kind'], list$: Observable<{ server: string; name: string }[]>): Observable<Change> {
  return list$.pipe(
    startWith([]),
    map((items) => new Map(items.map((item) => [JSON.stringify([item.server, item.name]), item]))),
    pairwise(),
    concatMap(([before, now]) =>
      [...new Map([...before, ...now])].flatMap(([key, { server, name }]): Change[] => {
        if (isDeepStrictEqual(before.get(key), now.get(key))) return [];
        const change = before.has(key) ? (now.has(key) ? 'changed' : 'removed') : 'added';
        return [{ change, kind, server, name }];
      }),
    ),
  );
}
