import { catchError, map, of, type Observable } from 'rxjs';
import { ErrorCode, type McpError } from '../protocol/errors.js';
import { customMethod } from '../protocol/methods.js';
import type { Result } from '../protocol/types/index.js';
import type { RequestOptions } from '../session/options.js';
import type { Requester } from './requester.js';

/** A server that answers that it has no `ping` is there all the same. */
export function ping(requester: Requester, options?: RequestOptions): Observable<Result> {
  return requester.request(customMethod('ping'), undefined, options).pipe(
    catchError((error: McpError) => {
      if (error?.code !== ErrorCode.methodNotFound) throw error;
      return of(undefined);
    }),
    map(() => ({})),
  );
}
