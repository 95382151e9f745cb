import { defer, map, of, type Observable } from 'rxjs';
import type { Roots } from '../session/roots.js';
import type { McpClientSession } from '../session/session.js';

/** Makes the change, and tells the server. One that is not connected asks for the roots when it is. */
export function changeRoots(session: McpClientSession, change: (roots: Roots) => void): Observable<void> {
  return defer(() => {
    change(session.handlers.roots);
    return session.isConnected ? announceRoots(session) : of(undefined);
  });
}

export function announceRoots(session: McpClientSession): Observable<void> {
  return session.forCaller('notifications/roots/list_changed', undefined, {}, {}, (call) => {
    session.handlers.roots.require();
    return session.perform(call, ({ dialect }) => dialect.announceRoots()).pipe(map(() => undefined));
  });
}
