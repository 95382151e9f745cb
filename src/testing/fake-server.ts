import { concat, filter, firstValueFrom, skip, type Observable } from 'rxjs';
import { atLeast, checkOptions, checkValue, OBJECT, oneOf, rule, TEXT } from '../protocol/check-options.js';
import { passingFault } from '../protocol/errors.js';
import { PROTOCOL_VERSIONS, STATELESS_VERSION } from '../protocol/versions.js';
import { isObject } from '../support/objects.js';
import type { McpConnection, McpTransport, TransportContext } from '../transport/transport.js';
import { converse } from './conversation.js';
import { httpFront } from './http-front.js';
import { InMemoryTransport, type InMemoryPeer } from './in-memory-transport.js';
import { UPDATED } from './methods.js';
import { Stage, type FakeServerOptions, type Fault, type HttpFront, type Received } from './script.js';

const SERVER_RULES = {
  protocolVersion: oneOf(...PROTOCOL_VERSIONS),
  name: TEXT,
  instructions: TEXT,
  capabilities: OBJECT,
  pageSize: atLeast(1),
  tools: OBJECT,
  resources: OBJECT,
  prompts: OBJECT,
  methods: OBJECT,
};

const PLAIN_FAULT = oneOf('drop', 'drop-after-running', 'silence');
const FAULT = rule("'drop', 'drop-after-running', 'silence', { error }, { raw } or { status }", (fault) =>
  isObject(fault) ? ['error', 'raw', 'status'].some((field) => field in fault) : PLAIN_FAULT.holds(fault),
);

/** A scriptable MCP server for tests. Give it to a client as its transport, or have it `listen` on a loopback port. */
export class FakeServer implements McpTransport {
  readonly label: string;
  readonly #stage: Stage;
  readonly #fronts: HttpFront[] = [];
  #stopped = false;

  constructor(options: FakeServerOptions = {}) {
    this.#stage = new Stage(merged({}, options));
    this.label = options.name ?? 'the fake server';
  }

  connect(context?: TransportContext): Observable<McpConnection> {
    return new InMemoryTransport((peer) => this.#serve(peer)).connect(context);
  }

  /** Serves Streamable HTTP or HTTP+SSE on a free loopback port until `stop()`, and resolves to the URL. Node only. */
  async listen(type: 'http' | 'sse' = 'http'): Promise<string> {
    checkValue('type', type, oneOf('http', 'sse'));
    const front = httpFront(this.#stage, type);
    this.#fronts.push(front);
    return front.open();
  }

  /** The messages that have arrived, in order: all, or those of one method. */
  received(method?: string): Received[] {
    return this.#stage.received.filter((each) => method === undefined || each.method === method);
  }

  /** Resolves to the first message of a method, or to a later one, whether it has arrived already or not. */
  waitFor(method: string, nth = 1): Promise<Received> {
    checkValue('nth', nth, atLeast(0));
    const { received, arrivals } = this.#stage;
    return firstValueFrom(
      concat(received, arrivals).pipe(
        filter((each) => each.method === method),
        skip(nth - 1),
      ),
    );
  }

  /** Meets the next requests of a method, or of any for `'*'`, with a fault. Faults are used up in the order given. */
  fail(method: string, fault: Fault, times = 1): void {
    checkValue('method', method, TEXT);
    checkValue('fault', fault, FAULT);
    checkValue('times', times, atLeast(0));
    this.#stage.faults.push({ method, fault, times });
  }

  /** Replaces the tools, resources, prompts or methods that are given, and tells the clients what changed. */
  update(changes: Pick<FakeServerOptions, 'tools' | 'resources' | 'prompts' | 'methods'>): void {
    const { resources: before = {} } = this.#stage.options;
    this.#stage.options = merged(this.#stage.options, changes);
    const { resources: after = {} } = this.#stage.options;
    if (changes.tools) this.notify('notifications/tools/list_changed');
    if (changes.prompts) this.notify('notifications/prompts/list_changed');
    if (String(Object.keys(before)) !== String(Object.keys(after))) this.notify('notifications/resources/list_changed');
    for (const uri of Object.keys(before)) if (before[uri] !== after[uri]) this.notify(UPDATED, { uri });
  }

  /** Sends a notification to each client that listens for it. */
  notify(method: string, params?: object): void {
    this.#stage.announcements.next({ method, params });
  }

  /** Cuts all connections, forgets all sessions and unused faults, and serves again at the same URLs, with `changes`. */
  async restart(changes: FakeServerOptions = {}): Promise<void> {
    const options = merged(this.#stage.options, changes);
    this.#stage.outages.next();
    this.#stage.options = options;
    this.#stage.faults = [];
    this.#stopped = false;
    await Promise.all(this.#fronts.map((front) => front.open()));
  }

  /** Cuts all connections, and refuses new ones until `restart()`. */
  async stop(): Promise<void> {
    this.#stopped = true;
    const closed = Promise.all(this.#fronts.map((front) => front.close()));
    this.#stage.outages.next();
    await closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  #serve({ incoming$, send, close }: InMemoryPeer): void {
    if (this.#stopped) throw passingFault('the server is stopped', 'not-sent');
    const stage = this.#stage;
    const conversation = converse(stage, send);
    const serving = incoming$.subscribe({
      next(message) {
        stage.record(message);
        conversation.receive(message, { write: send, reply: send, cut });
      },
      complete: cut,
    });
    serving.add(stage.outages.subscribe(cut));
    function cut(): void {
      serving.unsubscribe();
      close();
      conversation.end();
    }
  }
}

function merged(options: FakeServerOptions, changes: FakeServerOptions): FakeServerOptions {
  checkOptions(changes, SERVER_RULES);
  const protocolVersion = changes.protocolVersion ?? options.protocolVersion ?? STATELESS_VERSION;
  return { ...options, ...changes, protocolVersion };
}
