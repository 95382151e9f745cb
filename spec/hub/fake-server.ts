import { defer, EMPTY, filter, firstValueFrom, Observable, Subject } from 'rxjs';
import { McpError } from 'rx-mcp';
import { McpHub } from 'rx-mcp/hub';

export const loginDown = () => new McpError('auth', 'the identity provider answered 503', { transient: true });

/** A transport with a server inside. A call with `{ hold: true }` is answered only by `release()`. */
export class FakeServer {
  state = 'up';
  connects = 0;
  open = new Set<Subject<object>>();
  received = [];
  held = [];
  failing = new Set();

  constructor(
    public tools = ['echo'],
    public extras = {},
  ) {}

  connect() {
    return new Observable((subscriber) => {
      this.connects++;
      if (this.state === 'silent') return;
      if (this.state === 'login-down') throw loginDown();
      if (this.state !== 'up')
        throw new McpError(this.state === 'locked' ? 'auth' : 'transport', `it is ${this.state}`);
      const incoming$ = new Subject<object>();
      this.open.add(incoming$);
      const send = (message) =>
        defer(() => {
          this.receive(message, incoming$);
          return EMPTY;
        });
      subscriber.next({ kind: 'fake', incoming$, send, close: () => EMPTY });
      return () => this.open.delete(incoming$);
    });
  }

  sent(method) {
    return this.received.filter((message) => message.method === method).map(({ params }) => params);
  }

  notify(method, params = {}) {
    for (const incoming$ of this.open) incoming$.next({ jsonrpc: '2.0', method: `notifications/${method}`, params });
  }

  setTools(tools) {
    this.tools = tools;
    this.notify('tools/list_changed');
  }

  crash(state = 'up') {
    this.state = state;
    for (const incoming$ of [...this.open]) incoming$.complete();
  }

  release() {
    this.held.shift()();
  }

  private receive(message, incoming$) {
    this.received.push(message);
    const { id, method, params } = message;
    if (id === undefined) return;
    const result = this.resultOf(method, params);
    const error = { code: this.failing.has(method) ? -32603 : -32601, message: 'no' };
    const body = result && !this.failing.has(method) ? { result } : { error };
    const answer = () => incoming$.next({ jsonrpc: '2.0', id, ...body });
    if (params?.arguments?.hold) this.held.push(answer);
    else void Promise.resolve().then(answer);
  }

  private resultOf(method, params) {
    const { resources, prompts, resourceTemplates, label } = this.extras;
    const offer = (list) => (list ? { listChanged: true, subscribe: true } : undefined);
    const capabilities = {
      tools: offer(this.tools),
      resources: offer(resources),
      prompts: offer(prompts),
      logging: {},
    };
    return {
      initialize: { protocolVersion: '2025-11-25', capabilities, serverInfo: { name: 'fake', version: '1' } },
      ping: {},
      'resources/subscribe': {},
      'tools/list': this.tools && { tools: this.tools.map((name) => ({ name, inputSchema: { type: 'object' } })) },
      'tools/call': { content: [], structuredContent: { label, tool: params?.name } },
      'resources/list': resources && { resources: resources.map((uri) => ({ uri, name: uri })) },
      'resources/templates/list': resourceTemplates && { resourceTemplates },
      'resources/read': { contents: [{ uri: params?.uri, text: label }] },
      'prompts/list': prompts && { prompts: prompts.map((name) => ({ name })) },
      'prompts/get': { description: `${label} ${params?.name}`, messages: [] },
    }[method];
  }
}

const hubs = [];
afterEach(() => Promise.all(hubs.splice(0).map((hub) => firstValueFrom(hub.closeGracefully()))));

/** A hub that is closed after the test. */
export function hubOf(mcpServers, options = {}, problems = []) {
  hubs.push(new McpHub({ mcpServers, problems }, options));
  return hubs.at(-1);
}

export const namesOf = async (hub, options = {}) =>
  (await firstValueFrom(hub.listTools(options))).tools.map(({ name }) => name);
export const until = (stream$, condition) => firstValueFrom(stream$.pipe(filter(condition)));
export const call = (hub, name, args = {}, options = {}) =>
  firstValueFrom(hub.callTool({ name, arguments: args }, options));
export const failure = (promise) =>
  promise.then(
    () => Promise.reject(new Error('It did not fail')),
    (error) => error,
  );

export function record(stream$) {
  const seen = { values: [], completed: false };
  stream$.subscribe({ next: (value) => seen.values.push(value), complete: () => (seen.completed = true) });
  return seen;
}
