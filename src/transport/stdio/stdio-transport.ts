import { Observable, Subject } from 'rxjs';
import { McpError } from '../../protocol/errors.js';
import { isObject } from '../../support/objects.js';
import { standaloneContext } from '../context.js';
import type { McpConnection, McpTransport, TransportContext } from '../transport.js';
import { secretsOf } from './environment.js';
import { launch } from './launch.js';
import type { StdioServer } from './parameters.js';
import { StdioConnection } from './stdio-connection.js';

/** Starts a server process for each connection, and speaks newline-delimited JSON on its stdin and stdout. */
export class StdioClientTransport implements McpTransport {
  readonly label: string;
  readonly #server: StdioServer;
  readonly #stderr = new Subject<string>();
  /** The lines that the server writes to stderr, across restarts. */
  readonly stderr$: Observable<string> = this.#stderr.asObservable();

  constructor(server: StdioServer) {
    const { command, args = [], env = {}, cwd } = server ?? {};
    if (typeof command !== 'string' || command === '')
      throw new McpError('config', 'command must be a non-empty string');
    if (!Array.isArray(args)) throw new McpError('config', 'args must be an array of strings');
    if (!isObject(env)) throw new McpError('config', 'env must be an object of names and values');
    this.#server = { command, args: args.map(String), env: { ...env }, cwd };
    this.label = command;
  }

  connect(lent: TransportContext = standaloneContext()): Observable<McpConnection> {
    const context = { ...lent, stderr: (line: string) => (this.#stderr.next(line), lent.stderr(line)) };
    return new Observable((subscriber) => {
      secretsOf(this.#server).forEach(context.conceal);
      launch(this.#server).then(
        (child) => {
          const connection = new StdioConnection(this.#server, child, context);
          subscriber.add(() => void connection.end());
          subscriber.next(connection);
        },
        (error) => subscriber.error(error),
      );
    });
  }
}
