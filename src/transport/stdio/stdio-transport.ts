import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { defer, ignoreElements, lastValueFrom, Observable } from 'rxjs';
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
import { fieldsOf, isObject, noop } from '../../support/objects.js';
import { standaloneContext } from '../context.js';
import type { McpConnection, McpTransport, StdioServer, TransportContext } from '../transport.js';
import { launch, launchFailure, secretsOf } from './launch.js';
import { readStderr, StdoutReader } from './output.js';
import { endProcessTree, guardAgainstOrphan } from './process-tree.js';
import { stdinWriter } from './stdin-writer.js';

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
          const connection = connectTo(child, this.#server, context);
          subscriber.add(() => connection.close().subscribe());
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
function connectTo(
  child: ChildProcessWithoutNullStreams,
  server: StdioServer,
  context: TransportContext,
): McpConnection {
  const incoming = new Inlet<JsonRpcMessage>();
  /** Why the connection has ended. */
  let cause: McpError | undefined;
  let lastOutput: Timer | undefined;
  let ended: Promise<void> | undefined;

  const stopGuarding = guardAgainstOrphan(child.pid!);
  const stdin = stdinWriter(child.stdin, async () => {
    expectEnd();
    await lastValueFrom(incoming.stream$).catch(noop);
    return cause!;
  });
  const stdout = new StdoutReader(context, (message) => incoming.next(message), fail);
  const stderr = readStderr(child.stderr, context, secretsOf(server));
  const pipes = [child.stdin, child.stdout, child.stderr];

  child.stdout.on('data', (chunk: Buffer) => cause ?? stdout.push(chunk)).on('error', expectEnd);
  child.stdout.on('end', () => {
    stdout.end();
    expectEnd();
  });
  child.stderr.on('error', expectEnd);
  child.on('exit', expectEnd).on('close', failAsExited);
  child.on('error', (error) => fail(launchFailure(server, error)));
  if (context.background) [child, ...pipes].forEach(unref);

  function expectEnd(): void {
    // The immediate lets output that is already in the pipes be read first, however late the timer fires.
    if (!cause) lastOutput ??= setTimeout(() => setImmediate(failAsExited), LAST_OUTPUT);
  }

  function failAsExited(): void {
    stderr.end();
    fail(obituary(child, stderr.lastWords()));
  }

  function fail(error: McpError): void {
    if (cause) return;
    cause = error;
    incoming.error(error);
    void end();
  }

  /** Ends the process tree, once. */
  function end(): Promise<void> {
    ended ??= endProcessTree(child, stdin.end).then(() => {
      stopGuarding();
      for (const pipe of pipes) pipe.destroy();
    });
    cause ??= new McpError('closed', 'the connection is closed');
    clearTimeout(lastOutput);
    incoming.complete();
    return ended;
  }

  return {
    kind: 'stdio',
    incoming$: incoming.stream$,
    send: (message, options) =>
      new Observable((outcome) => {
        if (cause) throw amend(cause, { delivery: 'not-sent' });
        const withdraw = stdin.write({ text: asLine(encode(message)), outcome, sender: options?.sender });
        // A request that nobody waits for must not run later. A late cancellation or answer still helps the server.
        return isRequest(message) ? withdraw : undefined;
      }),
    lastWords: stderr.lastWords,
    close: () => defer(end).pipe(ignoreElements()),
  };
}

function obituary({ exitCode, signalCode: signal }: ChildProcessWithoutNullStreams, stderr: string): McpError {
  let fate = 'closed its pipes';
  if (signal) fate = `was killed by ${signal}`;
  else if (exitCode !== null) fate = `exited with code ${exitCode}`;
  const message = `the server process ${fate}${stderr && `. Its stderr ended with:\n${stderr}`}`;
  const data = { exitCode, signal, stderr };
  const error = new McpError('transport', message, {
    reason: 'process-exited',
    data,
    delivery: 'unknown',
    transient: true,
  });
  return withSigns(error, ['exited']);
}

/** JSON allows these two in a string, but the `readline` of newer Node versions ends a line at them. */
function asLine(json: string): string {
  return json.replace(/[\u2028\u2029]/g, (separator) => `\\u${separator.charCodeAt(0).toString(16)}`);
}
