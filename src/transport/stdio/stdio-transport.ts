import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { defer, ignoreElements, Observable, ReplaySubject } from 'rxjs';
import { unref, type Timer } from '../../platform/timers.js';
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
import { amend, McpError, refusal, withSigns } from '../../protocol/errors.js';
import { encode, isRequest, type JsonRpcMessage } from '../../protocol/json-rpc.js';
import { Inlet } from '../../support/broadcast.js';
import { fieldsOf, isObject } from '../../support/objects.js';
import { standaloneContext } from '../context.js';
import type { McpConnection, McpTransport, SendOptions, StdioServer, TransportContext } from '../transport.js';
import { launch, launchFailure, secretsOf } from './launch.js';
import { StderrReader, StdoutReader } from './output.js';
import { endProcessTree, guardAgainstOrphan } from './process-tree.js';
import { StdinWriter } from './stdin-writer.js';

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
      if (context.policy?.stdio === false) throw refusal('denied', 'policy.stdio does not allow a command');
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

/** The exit code and the last output arrive in either order, and a grandchild may hold the pipes open for ever. */
const LAST_OUTPUT = 150;

/** One run of a server process. */
class StdioConnection implements McpConnection {
  readonly kind = 'stdio';
  private readonly incoming = new Inlet<JsonRpcMessage>();
  readonly incoming$ = this.incoming.stream$;
  /** It lists the arguments, which may hold secrets. */
  readonly #child: ChildProcessWithoutNullStreams;
  private readonly stdin: StdinWriter;
  readonly #stderr: StderrReader;
  private readonly stopGuarding: () => void;
  /** Emits `cause` once the connection has ended, also to those who come later. */
  private readonly cause$ = new ReplaySubject<McpError>(1);
  private cause: McpError | undefined;
  #lastOutput: Timer | undefined;
  private ended: Promise<void> | undefined;

  constructor(server: StdioServer, child: ChildProcessWithoutNullStreams, context: TransportContext) {
    this.#child = child;
    this.stopGuarding = guardAgainstOrphan(child.pid as number);
    this.stdin = new StdinWriter(child.stdin, (tell) => {
      this.cause$.subscribe(tell);
      this.expectEnd();
    });
    const stdout = new StdoutReader(
      context,
      (message) => this.incoming.next(message),
      (error) => this.fail(error),
    );
    this.#stderr = new StderrReader(context, secretsOf(server));

    child.stdout.on('data', (chunk: Buffer) => this.cause ?? stdout.push(chunk)).on('error', this.expectEnd);
    child.stdout.on('end', () => {
      stdout.end();
      this.expectEnd();
    });
    child.stderr.on('data', (chunk: Buffer) => this.#stderr.push(chunk)).on('error', this.expectEnd);
    child.on('exit', this.expectEnd).on('close', () => this.fail(this.obituary()));
    child.on('error', (error) => this.fail(launchFailure(server, error)));
    if (context.background) [child, child.stdin, child.stdout, child.stderr].forEach(unref);
  }

  send(message: JsonRpcMessage, options?: SendOptions): Observable<never> {
    return new Observable((subscriber) => {
      if (this.cause) throw amend(this.cause, { delivery: 'not-sent' });
      const line = { text: asLine(encode(message)), outcome: subscriber, sender: options?.sender };
      const withdraw = this.stdin.write(line);
      // A request that nobody waits for must not run later. A late cancellation or answer still helps the server.
      return isRequest(message) ? withdraw : undefined;
    });
  }

  lastWords(): string {
    return this.#stderr.lastWords();
  }

  close(): Observable<never> {
    return defer(() => this.end()).pipe(ignoreElements());
  }

  /** Ends the process tree, once. */
  end(): Promise<void> {
    if (this.ended) return this.ended;
    const child = this.#child;
    this.ended = endProcessTree(child, child.pid as number, () => this.stdin.end()).then(() => {
      this.stopGuarding();
      for (const pipe of [child.stdin, child.stdout, child.stderr]) pipe.destroy();
    });
    this.cause ??= new McpError('closed', 'the connection is closed');
    clearTimeout(this.#lastOutput);
    this.cause$.next(this.cause);
    this.cause$.complete();
    this.incoming.complete();
    return this.ended;
  }

  private readonly expectEnd = (): void => {
    // The immediate lets output that is already in the pipes be read first, however late the timer fires.
    if (!this.cause) this.#lastOutput ??= setTimeout(() => setImmediate(() => this.fail(this.obituary())), LAST_OUTPUT);
  };

  private fail(error: McpError): void {
    if (this.cause) return;
    this.cause = error;
    this.incoming.error(error);
    void this.end();
  }

  private obituary(): McpError {
    this.#stderr.end();
    const { exitCode, signalCode } = this.#child;
    const stderr = this.lastWords();
    let fate = 'closed its pipes';
    if (signalCode) fate = `was killed by ${signalCode}`;
    else if (exitCode !== null) fate = `exited with code ${exitCode}`;
    const message = `the server process ${fate}${stderr && `. Its stderr ended with:\n${stderr}`}`;
    const data = { exitCode, signal: signalCode, stderr };
    const details = { reason: 'process-exited', data, delivery: 'unknown', transient: true } as const;
    return withSigns(new McpError('transport', message, details), ['exited']);
  }
}

/** JSON allows these two in a string, but the `readline` of newer Node versions ends a line at them. */
function asLine(json: string): string {
  return json.replace(/[\u2028\u2029]/g, (separator) => `\\u${separator.charCodeAt(0).toString(16)}`);
}
