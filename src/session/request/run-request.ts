import type { Observable } from 'rxjs';
import { mayGoAhead } from '../../protocol/methods.js';
import type { Connection } from '../connection/connection.js';
import type { Connections } from '../connection/connections.js';
import type { SessionParts } from '../parts.js';
import { requireCapability } from './capability.js';
import { HeadStart } from './head-start.js';
import { InputRounds } from './input-rounds.js';
import { intentOf } from './intent.js';
import type { OpenRequest } from './open-request.js';
import { waitForConnection } from './queue.js';
import { Retries } from './retries.js';
import { runAndWait, sendAndWait } from './send.js';

export interface RequestParts extends SessionParts {
  connections: Connections;

  /** Whether callers may differ in their credentials even without `headers` of their own. */
  mayCredentialsDiffer: boolean;
}

/**
 * A request's whole life. Each turn of the loop is one try, with an id of its own. The request may be ended from outside
 * at any time, by its caller or by closing the client; the step that it awaits then never resumes.
 */
export async function runRequest(request: OpenRequest, parts: RequestParts): Promise<void> {
  const { connections, handlers, state } = parts;
  const { method, capability } = request.plan;
  const intentFor = intentOf(request, state);
  const rounds = new InputRounds(request, handlers);
  const retries = new Retries(request, parts);
  const headStart =
    mayGoAhead(method) && !connections.current
      ? new HeadStart(request, connections.probes$, () => intentFor(state.nextId(), undefined))
      : undefined;

  while (!request.isOver) {
    let connection = connections.current;
    try {
      while (!connection?.isUsable) connection = await waitForConnection(request, connections, parts.reporter);
      const { channel, dialect } = connection;
      if (capability && connection.lacks(capability))
        await requireCapability(request, dialect, parts.mayCredentialsDiffer);

      const id = state.nextId();
      const frame = dialect.frame(intentFor(id, rounds.answers));
      const send = () => sendAndWait(request, channel, frame, id);
      const result = await (headStart?.replyOn(connection, send) ?? send());

      const questions = dialect.questionsIn(result, method);
      if (!questions) return request.succeed(rounds.finish(result));
      await rounds.answer(questions);
    } catch (error) {
      await retries.pauseOrFail(error, connection);
    }
  }
}

/** The same for work that is no single request, and whose messages, if any, depend on the dialect. It must be safe to run again. */
export async function runOnConnection<Value>(
  request: OpenRequest<Value>,
  work: (connection: Connection) => Observable<Value>,
  parts: RequestParts,
): Promise<void> {
  const { capability } = request.plan;
  const retries = new Retries(request, parts);

  while (!request.isOver) {
    let connection = parts.connections.current;
    try {
      while (!connection?.isUsable) connection = await waitForConnection(request, parts.connections, parts.reporter);
      const { dialect } = connection;
      if (capability && connection.lacks(capability))
        await requireCapability(request, dialect, parts.mayCredentialsDiffer);
      await runAndWait(request, connection, work);
    } catch (error) {
      await retries.pauseOrFail(error, connection);
    }
  }
}
