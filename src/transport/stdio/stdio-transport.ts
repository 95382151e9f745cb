import { Observable } from 'rxjs';
import {
  ANYTHING,
  checkOptions,
  checkValue,
  FLAG,
  listOf,
  rule,
  TEXT,
  WORD,
  type Rules,
} from '../../protocol/check-options.js';
import { Inlet } from '../../support/inlet.js';
import { fieldsOf, isObject } from '../../support/objects.js';
import { standaloneContext } from '../context.js';
import { forbidden } from '../policy.js';
import type { McpConnection, McpTransport, TransportContext } from '../transport.js';
import { secretsOf } from './environment.js';
import { launch } from './launch.js';
import type { StdioServer } from './parameters.js';
import { StdioConnection } from './stdio-connection.js';

const COMMAND = rule('a non-empty string', (value) => TEXT.holds(value) && value !== '');
const RULES: Rules = {
  type: ANYTHING,
  command: COMMAND,
  args: listOf('an array of strings', WORD),
  env: rule('an object of names and values', (value) => isObject(value) && Object.values(value).every(WORD.holds)),
  inheritEnv: FLAG,
  cwd: rule('a path', (value) => TEXT.holds(value) || fieldsOf(value).protocol === 'file:'),
};

/** Starts a server process for each connection, and speaks newline-delimited JSON on its stdin and stdout. */
export class StdioClientTransport implements McpTransport {
  readonly label: string;
  /** @internal */
  readonly kind = 'stdio';
  readonly #server: StdioServer;
  readonly #stderr = new Inlet<string>();
  /** The lines that the server writes to stderr, across restarts. */
  readonly stderr$: Observable<string> = this.#stderr.stream$;

  constructor(server: StdioServer) {
    checkValue('command', server?.command, COMMAND);
    checkOptions(server, RULES);
    const { command, args = [], env = {}, inheritEnv, cwd } = server;
    this.#server = { command, args: args.map(String), env: { ...env }, cwd, ...(inheritEnv && { inheritEnv }) };
    this.label = command;
  }

  /** @internal */
  identity(): { address: unknown } {
    return { address: this.#server };
  }

  connect(lent: TransportContext = standaloneContext()): Observable<McpConnection> {
    const stderr = (line: string) => {
      this.#stderr.next(line);
      lent.stderr(line);
    };
    const context = { ...lent, stderr };
    return new Observable((subscriber) => {
      if (context.policy?.stdio === false) throw forbidden('a command', 'stdio');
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
