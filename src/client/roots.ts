import { defer, map, type Observable } from 'rxjs';
import type { Inputs } from '../session/inputs.js';
import type { McpClientSession } from '../session/session.js';
import { of } from '../support/operators.js';

/** Makes the change, and tells the server. One that is not connected asks for the roots when it is. */
export function changeRoots(session: McpClientSession, change: (roots: Inputs) => void): Observable<void> {
  return defer(() => {
    change(session.scope.inputs);
    return session.dialect ? announceRoots(session) : of(undefined);
  });
}

export function announceRoots(session: McpClientSession): Observable<void> {
  return defer(() => {
    session.scope.inputs.requireRoots();
    const plan = { method: 'notifications/roots/list_changed', options: {} };
    return session.perform({ ...plan, run: ({ dialect }) => dialect.announceRoots() }).pipe(map(() => undefined));
  });
}
