import type { HubOptions } from '../hub/index.js';
import { Failure } from './failure.js';
import type { Invocation, Options } from './invocation.js';
import { Connection } from './servers/connection.js';
import { findTarget } from './servers/find-target.js';
import { withAccount } from './servers/logins.js';
import { Target } from './servers/target.js';
import { releaseKeyboard } from './terminal/keyboard.js';
import { showStatus } from './terminal/stderr.js';

/** One run of a command: what was asked for, and what has to be closed afterwards. */
export class Run {
  readonly options: Options;
  readonly operands: string[];
  readonly #connections: Connection[] = [];
  readonly #ended = new AbortController();
  readonly signal = this.#ended.signal;

  constructor(private readonly invocation: Invocation) {
    this.options = invocation.options;
    this.operands = invocation.operands;
  }

  /** The servers that the command line points to, narrowed to those of `--server` and `names`. None is started. */
  async target(names: string[] = []): Promise<Target> {
    const target = await findTarget(this.invocation);
    const chosen = [...(this.options.server ?? []), ...names];
    const { servers, origin } = chosen.length > 0 ? target.only(chosen) : target;
    return new Target(await Promise.all(servers.map(withAccount)), origin);
  }

  connect(target: Target, hubOptions?: HubOptions): Connection {
    if (this.signal.aborted) throw new Failure('The command was interrupted.');
    const connection = new Connection(target, this.options, hubOptions);
    this.#connections.push(connection);
    return connection;
  }

  /** Cancels what is under way, and resolves once the servers have heard of it and are shut down. */
  async end(): Promise<void> {
    this.#ended.abort();
    showStatus('');
    releaseKeyboard();
    await Promise.all(this.#connections.map((connection) => connection.close()));
  }
}
