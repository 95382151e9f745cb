// What a test tells a fake server, and what it learns from it.
import { Subject } from 'rxjs';
import type { RequestId } from '../protocol/json-rpc.js';
import type { LoggingLevel, ServerCapabilities, Tool } from '../protocol/types.js';
import { STATELESS_VERSION, type ProtocolVersion } from '../protocol/versions.js';
import type { Awaitable } from '../support/awaitable.js';

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- a test knows the shape of what it sent itself
type Fields = Record<string, any>;

/** Gets a tool's or prompt's arguments, or a method's params. */
export type FakeHandler = (input: Fields, call: FakeCall) => Awaitable<unknown>;

/** What a handler can do while it runs. */
export interface FakeCall {
  /** Aborts when the client cancels or goes away. */
  readonly signal: AbortSignal;
  progress(progress: number, total?: number, message?: string): void;
  log(level: LoggingLevel, data: unknown): void;
  /** Sends any notification on this request's stream. */
  notify(method: string, params?: object): void;
  /** Asks the client, as for `roots/list`. In 2026-07-28 the handler runs again from its start for each answer. */
  ask<Result = Fields>(method: string, params?: object): Promise<Result>;
}

export interface FakeTool extends Partial<Omit<Tool, 'name'>> {
  run: FakeHandler;
}

export interface FakeServerOptions {
  /** The one revision that it speaks. Default 2026-07-28. */
  protocolVersion?: ProtocolVersion;
  name?: string;
  instructions?: string;
  /** Default: tools, resources, prompts and logging, with all their notifications. */
  capabilities?: ServerCapabilities;
  /** Entries in one page of a list. Default: all. */
  pageSize?: number;
  /** A tool returns a whole result, an object for `structuredContent`, or anything else for text. */
  tools?: Record<string, FakeHandler | FakeTool>;
  /** Texts by URI. */
  resources?: Record<string, string>;
  /** A prompt returns a whole result, or the text of one message. */
  prompts?: Record<string, FakeHandler>;
  /** More methods, or replacements for the built-in ones. */
  methods?: Record<string, FakeHandler>;
}

/** What the server does in place of answering. */
export type Fault =
  /** Cuts the connection, or over Streamable HTTP the request's own. */
  | 'drop'
  /** The same, once the handler has run. */
  | 'drop-after-running'
  | 'silence'
  | { error: { code: number; message: string; data?: unknown } }
  /** Sends this text as the reply. */
  | { raw: string | ((id: RequestId) => string) }
  /** Answers the POST so. Only for a server that is reached over HTTP. */
  | { status: number; body?: string; headers?: Record<string, string> };

/** A message from the client. */
export interface Received {
  id?: RequestId | null;
  method?: string;
  params?: Fields;
  result?: Fields;
  error?: Fields;
  /** Over HTTP: its headers, with names in lower case. */
  headers?: Record<string, string>;
}

/** The script and the record of one fake server, which all its connections share. */
export class Stage {
  readonly received: Received[] = [];
  readonly arrivals = new Subject<Received>();
  /** Notifications for every client that listens. */
  readonly announcements = new Subject<{ method: string; params?: Fields }>();
  /** Emits when all connections are to be cut and all sessions forgotten. */
  readonly outages = new Subject<void>();
  faults: { method: string; fault: Fault; times: number }[] = [];

  constructor(public options: FakeServerOptions) {}

  get isStateless(): boolean {
    return this.options.protocolVersion === STATELESS_VERSION;
  }

  record(message: object): void {
    this.received.push(message);
    this.arrivals.next(message);
  }
}

/** A fake server's loopback port. */
export interface HttpFront {
  /** Listens, on the same port as before, and resolves to the URL. */
  open(): Promise<string>;
  close(): Promise<unknown>;
}
