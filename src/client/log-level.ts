import { map, tap, type Observable } from 'rxjs';
import type { LoggingLevel } from '../protocol/types/index.js';
import { badOption, type RequestOptions } from '../session/options.js';
import type { McpRequest } from './options.js';
import type { Requester } from './requester.js';

const LEVELS = ['debug', 'info', 'notice', 'warning', 'error', 'critical', 'alert', 'emergency'];

/** The session remembers the level: it sets it again after a reconnect, or sends it with each request. */
export function setLogLevel(requester: Requester, level: LoggingLevel, options: RequestOptions): Observable<void> {
  const { session } = requester;
  const method = 'logging/setLevel';
  const send = (request: McpRequest) => {
    const wanted = request.params?.level as LoggingLevel;
    const { headers, meta } = request.options;
    return session
      .perform({
        method,
        options: request.options,
        capability: 'logging',
        run: ({ dialect }) => dialect.setLogLevel(wanted, { headers, params: meta && { _meta: meta } }),
      })
      .pipe(tap(() => (session.scope.logLevel = wanted)));
  };
  return session.bound({ method, options }, () => {
    if (!LEVELS.includes(level)) throw badOption('the level', `one of ${LEVELS.join(', ')}`);
    return requester.intercept(method, { level }, options, send).pipe(map(() => undefined));
  });
}
