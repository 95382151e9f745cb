import { concatMap, defer, type Observable } from 'rxjs';
import { unsent } from '../protocol/errors.js';
import type { InitializeResult } from '../protocol/types.js';
import type { RequestOptions } from './options.js';
import { LIST_RULES, ownOptions } from './settings.js';

/** Sends a request that only reads, to a server that offers the extension, with the options as they were at subscription. */
export function onceOffered<Options extends RequestOptions, Result>(
  client: { initialize(options: RequestOptions): Observable<InitializeResult> },
  extension: 'skills' | 'events',
  options: Options & { cursor?: unknown; fresh?: unknown },
  send: (options: Options) => Observable<Result>,
): Observable<Result> {
  return defer(() => {
    const own = ownOptions(options, LIST_RULES);
    const { cursor, fresh, ...general } = own;
    return client.initialize(general).pipe(
      concatMap(({ capabilities, serverInfo }) => {
        if (!capabilities.extensions?.[`io.modelcontextprotocol/${extension}`])
          throw unsent('unsupported', `${serverInfo.name} does not offer ${extension}`);
        return send({ ...own, retry: own.retry !== false && { repeatUnsafe: true, ...own.retry } });
      }),
    );
  });
}
