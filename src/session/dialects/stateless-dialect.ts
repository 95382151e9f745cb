import { defer, map, merge, Observable, of, toArray } from 'rxjs';
import { amend, ErrorCode, protocolError, type McpError } from '../../protocol/errors.js';
import { isRepeatable, mayAskForInput } from '../../protocol/methods.js';
import { encodeHeaderValue, paramHeaders, routingName } from '../../protocol/mirrored-headers.js';
import type { InitializeResult } from '../../protocol/types/index.js';
import { Meta, STATELESS_VERSION } from '../../protocol/versions.js';
import { fieldsOf, isObject, remembered, type JsonObject } from '../../support/objects.js';
import type { Caller } from '../caller.js';
import { withHandlers } from '../handlers.js';
import type { SessionParts } from '../parts.js';
import { ask } from '../rpc/ask.js';
import type { Channel } from '../rpc/channel.js';
import type { Frame } from '../rpc/pending-request.js';
import { CANCELLED } from './dialect.js';
import type { Dialect, Intent, Listening, Questions, Topic } from './dialect.js';
import { LISTEN, ListenStream, subjectOf } from './listen-stream.js';
import { Listener } from './listener.js';
import { selfDescription } from './self-description.js';

export const DISCOVER = 'server/discover';
const TASKS_EXTENSION = 'io.modelcontextprotocol/tasks';
/** This revision reserves them for a request that the server would not take. */
const REFUSALS: unknown[] = [ErrorCode.headerMismatch, ErrorCode.missingClientCapability, ErrorCode.unsupportedVersion];

/** The `_meta` that every request of this client carries. One with handlers of its own declares those too. */
export function envelopeFor({ settings, handlers }: SessionParts, ofRequest?: Intent['handlers']): JsonObject {
  const { roots, extensions, ...capabilities } = withHandlers(handlers.capabilities, ofRequest);
  return {
    [Meta.protocolVersion]: STATELESS_VERSION,
    [Meta.clientInfo]: settings.clientInfo,
    [Meta.clientCapabilities]: {
      ...capabilities,
      ...(roots && { roots: {} }),
      extensions: { [TASKS_EXTENSION]: {}, ...extensions },
    },
  };
}

export function frameStateless(channel: Channel, envelope: JsonObject, intent: Intent): Frame {
  const { method, params = {}, headers, inputSchema } = intent;
  const enveloped = { ...params, _meta: { ...envelope, ...(params._meta as JsonObject | undefined) } };
  if (!channel.transport.streamPerRequest)
    return { method, params: enveloped, options: { headers }, cancelledBy: CANCELLED };
  const name = routingName(method, params);
  const protocolHeaders = {
    'mcp-protocol-version': STATELESS_VERSION,
    'mcp-method': encodeHeaderValue(method),
    ...(typeof name === 'string' && { 'mcp-name': encodeHeaderValue(name) }),
    ...(inputSchema && paramHeaders(inputSchema, params.arguments)),
  };
  return { method, params: enveloped, options: { headers, protocolHeaders } };
}

/** Revision 2026-07-28. */
export class StatelessDialect implements Dialect {
  readonly mirrorsArguments: boolean;
  server: InitializeResult;
  #describedAt = performance.now();
  readonly #envelope: JsonObject;
  /** One, and one for tasks, unless callers subscribe with credentials of their own. */
  readonly #listeners = new Map<unknown, Listener>();
  #logWatchers = 0;

  constructor(
    private readonly channel: Channel,
    discovered: JsonObject,
    private readonly parts: SessionParts,
  ) {
    this.server = this.#describe(discovered);
    this.#envelope = envelopeFor(parts);
    this.mirrorsArguments = channel.transport.streamPerRequest === true;
  }

  frame(intent: Intent): Frame {
    // Whoever began to watch before this request expects to hear of what it changes.
    if (intent.method !== LISTEN && !isRepeatable(intent.method)) this.#listeners.forEach((each) => each.flush());
    // Without a level the server sends no logs at all, where a server of the other era sends what it likes.
    const isWatched = this.#logWatchers > 0 && this.server.capabilities.logging;
    const level = this.parts.state.logLevel ?? (isWatched ? 'debug' : undefined);
    const basic = intent.handlers ? envelopeFor(this.parts, intent.handlers) : this.#envelope;
    const envelope = level ? { ...basic, [Meta.logLevel]: level } : basic;
    return frameStateless(this.channel, envelope, intent.method === 'ping' ? { ...intent, method: DISCOVER } : intent);
  }

  questionsIn(result: unknown, method: string): Questions | undefined {
    if (!isObject(result)) return undefined;
    const { resultType, inputRequests, requestState } = result;
    const isInterim = resultType === 'task' || resultType === 'input_required';
    if (resultType != null && resultType !== 'complete' && !(isInterim && mayAskForInput(method))) {
      const message = `the result is of the ${isInterim ? 'impossible' : 'unknown'} type ${JSON.stringify(resultType)}`;
      throw protocolError(message, result);
    }
    if (resultType !== 'input_required') return undefined;
    return {
      requests: fieldsOf(inputRequests),
      state: requestState == null ? {} : { requestState },
    };
  }

  interpret(error: McpError): McpError {
    return error.kind === 'remote' && REFUSALS.includes(error.code) ? amend(error, { delivery: 'rejected' }) : error;
  }

  describeFor(caller: Caller, headers: Intent['headers'], hasOwnCredentials: boolean): Observable<InitializeResult> {
    const { ttlMs, cacheScope } = this.server;
    const isFresh = typeof ttlMs === 'number' && performance.now() < this.#describedAt + ttlMs;
    if (isFresh && (cacheScope === 'public' || !hasOwnCredentials)) return of(this.server);
    return ask(
      this.channel,
      this.frame({ method: DISCOVER, headers }),
      this.parts.settings.requestTimeout,
      caller,
    ).pipe(
      map((result) => {
        if (!isObject(result) || !isObject(result.capabilities)) return this.server;
        const server = this.#describe(result);
        if (hasOwnCredentials && server.cacheScope !== 'public') return server;
        this.server = server;
        this.#describedAt = performance.now();
        return server;
      }),
    );
  }

  watch(topic: Topic): Observable<void> {
    if (typeof topic !== 'string') return defer(() => this.#listenerFor(topic).watch(subjectOf(topic)));
    if (topic !== 'logs' && this.server.capabilities[topic]?.listChanged)
      return defer(() => this.#listenerFor({}).watch(topic));
    return new Observable((subscriber) => {
      const weight = topic === 'logs' ? 1 : 0;
      this.#logWatchers += weight;
      subscriber.next();
      return () => {
        this.#logWatchers -= weight;
      };
    });
  }

  unwatched(): Observable<unknown> {
    return merge(...[...this.#listeners.values()].map((listener) => listener.settled())).pipe(toArray());
  }

  /** The level travels with each later request. */
  setLogLevel(): Observable<unknown> {
    return of(undefined);
  }

  /** The server asks for the roots whenever it needs them. */
  announceRoots(): Observable<unknown> {
    return of(undefined);
  }

  #describe(discovered: JsonObject): InitializeResult {
    const serverInfo = fieldsOf(discovered._meta)[Meta.serverInfo] || discovered.serverInfo;
    return selfDescription({ ...discovered, serverInfo, protocolVersion: STATELESS_VERSION }, this.parts.reporter);
  }

  #listenerFor(listening: Listening): Listener {
    const { channel, parts } = this;
    const { headers, context } = listening;
    // Tasks come and go, and a server may refuse a whole stream for one, so they share none with the rest.
    const isTask = 'taskId' in listening;
    const key = context ?? JSON.stringify([isTask, (channel.transport.streamPerRequest && headers) || {}]);
    const frame = (params: JsonObject) => this.frame({ method: LISTEN, params, headers });
    const newStream = (subjects: Set<string>) => new ListenStream(subjects, { channel, frame, context, parts });
    return remembered(this.#listeners, key, () => new Listener(newStream, () => this.#listeners.delete(key)));
  }
}
