import { defer, map } from 'rxjs';
import { standaloneContext } from '../../transport/context.js';
import { connectionsOf, transportsFor, type McpServer } from '../../transport/server.js';
import type { McpTransport } from '../../transport/transport.js';
import { absolute, startFile } from './file.js';
import { Scribe } from './scribe.js';

/**
 * A transport to `server` that writes what is said to a file, without the secrets that the client knows, for `replay`.
 * It replaces the file at once, and throws if it cannot. Node only.
 */
export function record(server: McpServer, path: string | URL): McpTransport {
  const transports = transportsFor(server);
  const append = startFile(absolute(path));
  let count = 0;
  const recording = (transport: McpTransport) =>
    overlay(transport, {
      connect: (context = standaloneContext()) =>
        connectionsOf(transport, context).pipe(
          map((connection) => {
            const write = (line: object) => append(line, context.redact);
            const scribe = new Scribe(connection, write, () => ++count);
            return overlay(connection, {
              incoming$: scribe.incoming$,
              send: (message, options) => defer(() => scribe.send(message, options)),
            });
          }),
        ),
    });
  const candidates = transports.map(recording) as typeof transports;
  return overlay(candidates[0], { candidates });
}

/** `base` with some members replaced. All others stay its own, also getters and those that only the client knows of. */
function overlay<T extends object>(base: T, changes: Partial<T>): T {
  return new Proxy(changes as T, {
    get(_changes, key) {
      const value: unknown = Reflect.get(Object.hasOwn(changes, key) ? changes : base, key);
      return typeof value === 'function' ? value.bind(base) : value;
    },
  });
}
