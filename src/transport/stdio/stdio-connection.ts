import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import type { Socket } from 'node:net';
import { defer, ignoreElements, Observable, Subject } from 'rxjs';
import { amend, McpError } from '../../protocol/errors.js';
import { encode, type JsonRpcMessage } from '../../protocol/json-rpc.js';
import type { Timer } from '../../support/timers.js';
import type { McpConnection, TransportContext } from '../transport.js';
import { launchFailure } from './launch.js';
import { LineSplitter } from './line-splitter.js';
import { guardAgainstOrphan } from './orphan-guard.js';
import type { StdioServer } from './parameters.js';
import { endProcessTree } from './process-tree.js';
import { StdinWriter } from './stdin-writer.js';
import { StdoutReader } from './stdout-reader.js';

const STDERR_LINE_BYTES = 65_536;
const STDERR_TAIL_CHARS = 2000;
/** The exit code and the last output arrive in either order, and a grandchild may hold the pipes open for ever. */
const LAST_WORDS = 150;

/** One run of a server process. */
export class StdioConnection implements McpConnection {
  readonly kind = 'stdio';
  private readonly incoming = new Subject<JsonRpcMessage>();
  readonly incoming$ = this.incoming.asObservable();
  private readonly stdin: StdinWriter;
  private readonly stderrLines: LineSplitter;
  private readonly stopGuarding: () => void;
  private readonly awaitingCause: ((cause: McpError) => void)[] = [];
  private stderrTail = '';
  private cause: McpError | undefined;
  private lastWords: Timer | undefined;
  private ended: Promise<void> | undefined;

  constructor(
    server: StdioServer,
    private readonly child: ChildProcessWithoutNullStreams,
    private readonly context: TransportContext,
  ) {
    this.stopGuarding = guardAgainstOrphan(child.pid as number);
    this.stdin = new StdinWriter(child.stdin, (tell) => {
      if (this.cause) return tell(this.cause);
      this.awaitingCause.push(tell);
      this.expectEnd();
    });
    const stdout = new StdoutReader(
      context,
      (message) => this.incoming.next(message),
      (error) => this.fail(error),
    );
    const hear = (line: string) => this.hearStderr(line);
    this.stderrLines = new LineSplitter(STDERR_LINE_BYTES, { line: hear, overflow: (head) => hear(`${head}…`) });

    child.stdout.on('data', (chunk: Buffer) => this.cause ?? stdout.push(chunk)).on('error', this.expectEnd);
    child.stdout.on('end', () => (stdout.end(), this.expectEnd()));
    child.stderr.on('data', (chunk: Buffer) => this.stderrLines.push(chunk)).on('error', this.expectEnd);
    child.on('exit', this.expectEnd).on('close', () => this.fail(this.obituary()));
    child.on('error', (error) => this.fail(launchFailure(server, error)));
    if (context.background)
      for (const handle of [child, child.stdin, child.stdout, child.stderr]) (handle as Socket).unref();
  }

  send(message: JsonRpcMessage): Observable<never> {
    return new Observable((subscriber) => {
      if (this.cause) throw amend(this.cause, { delivery: 'not-sent' });
      this.stdin.write(asLine(encode(message)), subscriber);
    });
  }

  close(): Observable<never> {
    return defer(() => this.end()).pipe(ignoreElements());
  }

  /** Ends the process tree, once. */
  end(): Promise<void> {
    if (this.ended) return this.ended;
    const { child } = this;
    this.ended = endProcessTree(child, child.pid as number, () => this.stdin.end()).then(() => {
      this.stopGuarding();
      for (const pipe of [child.stdin, child.stdout, child.stderr]) pipe.destroy();
    });
    this.settle(new McpError('closed', 'the connection is closed'));
    this.incoming.complete();
    return this.ended;
  }

  private readonly expectEnd = (): void => {
    // The immediate lets output that is already in the pipes be read first, however late the timer fires.
    if (!this.cause) this.lastWords ??= setTimeout(() => setImmediate(() => this.fail(this.obituary())), LAST_WORDS);
  };

  private fail(error: McpError): void {
    if (this.cause) return;
    this.cause = error;
    this.incoming.error(error);
    void this.end();
  }

  private settle(fallback: McpError): void {
    const cause = (this.cause ??= fallback);
    clearTimeout(this.lastWords);
    for (const tell of this.awaitingCause.splice(0)) tell(cause);
  }

  private hearStderr(raw: string): void {
    const line = this.context.redact(raw.replace(/\r$/, ''));
    this.stderrTail = `${this.stderrTail}\n${line}`.slice(-STDERR_TAIL_CHARS);
    this.context.stderr(line);
  }

  private obituary(): McpError {
    this.stderrLines.flush();
    const { exitCode, signalCode } = this.child;
    const stderr = this.stderrTail.trim();
    let fate = 'closed its pipes';
    if (signalCode) fate = `was killed by ${signalCode}`;
    else if (exitCode !== null) fate = `exited with code ${exitCode}`;
    return new McpError('transport', `the server process ${fate}${stderr && `. Its stderr ended with:\n${stderr}`}`, {
      data: { exitCode, signal: signalCode, stderr },
      delivery: 'unknown',
      transient: true,
    });
  }
}

/** JSON allows these two in a string, but the `readline` of newer Node versions ends a line at them. */
function asLine(json: string): string {
  return json.replace(/[\u2028\u2029]/g, (separator) => `\\u${separator.charCodeAt(0).toString(16)}`);
}
