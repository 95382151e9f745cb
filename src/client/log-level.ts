import { map, tap, type Observable } from 'rxjs';
import { badOption } from '../protocol/check-options.js';
import type { LoggingLevel } from '../protocol/types/index.js';
import type { RequestOptions } from '../session/options.js';
import type { Call } from '../session/request/for-caller.js';
import { READ_RULES } from '../session/settings.js';
import type { Requester } from './requester.js';

const LEVELS = ['debug', 'info', 'notice', 'warning', 'error', 'critical', 'alert', 'emergency'];

/** The session remembers the level: it sets it again after a reconnect, or sends it with each request. */
export function setLogLevel(requester: Requester, level: LoggingLevel, options: RequestOptions): Observable<void> {
  const { session } = requester;
  const send = (sent: Call) => {
    const wanted = sent.params?.level as LoggingLevel;
    const { headers, meta } = sent.options;
    const intent = { headers, params: meta && { _meta: meta } };
    return session
      .perform({ ...sent, capability: 'logging' }, ({ dialect }) => dialect.setLogLevel(wanted, intent, sent.caller))
      .pipe(
        tap(() => {
          session.state.logLevel = wanted;
        }),
      );
  };
  return session.forCaller('logging/setLevel', { level }, options, READ_RULES, (call) => {
    if (!LEVELS.includes(level)) throw badOption('the level', `one of ${LEVELS.join(', ')}`);
    return requester.intercept(call, send).pipe(map(() => undefined));
  });
}
