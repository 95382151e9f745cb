import { map, NEVER, of, startWith, type Observable } from 'rxjs';
import type { AsyncContext } from '../../platform/async-context.js';
import { amend, ErrorCode, protocolError, type McpError } from '../../protocol/errors.js';
import { isRepeatable, mayAskForInput } from '../../protocol/methods.js';
import { encodeHeaderValue, paramHeaders, routingName } from '../../protocol/mirrored-headers.js';
import type { InitializeResult } from '../../protocol/types.js';
import { Meta, STATELESS_VERSION } from '../../protocol/versions.js';
import { fieldsOf, isObject, merged, type JsonObject } from '../../support/objects.js';
import { withHandlers } from '../handlers.js';
import type { SessionParts } from '../parts.js';
import type { Channel } from '../rpc/channel.js';
import type { Frame } from '../rpc/pending-request.js';
import { selfDescription, type Era, type Intent, type Topic } from './era.js';
import { LISTEN, subjectOf } from './listen-stream.js';
import { Listener } from './listener.js';

export const DISCOVER = 'server/discover';
const TASKS_EXTENSION = 'io.modelcontextprotocol/tasks';
/** This revision reserves them for a request that the server would not take. */
const REFUSALS: unknown[] = [ErrorCode.headerMismatch, ErrorCode.missingClientCapability, ErrorCode.unsupportedVersion];

/** The `_meta` that every request of this client carries. One with handlers of its own declares those too. */
function envelopeFor({ settings, handlers }: SessionParts, intent?: Intent): JsonObject {
  const { roots, extensions, ...capabilities } = withHandlers(handlers.capabilities, intent?.handlers);
  if (intent?.pausesFor === 'elicitation') capabilities.elicitation ??= { form: {}, url: {} };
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

export function frameModern(channel: Channel, intent: Intent, envelope = envelopeFor(channel.parts)): Frame {
  const { method, params = {}, headers, inputSchema } = intent;
  const enveloped = merged(params, { _meta: merged(envelope, fieldsOf(params._meta)) });
  if (!channel.transport.streamPerRequest)
    return { method, params: enveloped, options: { headers }, isCancellable: true };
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
export class ModernEra implements Era {
  readonly mirrorsArguments: boolean | undefined;
  server!: InitializeResult;
  #describedAt = 0;
  readonly #envelope: JsonObject;
  /** Tasks come and go, and a server may refuse a whole stream for one, so they share none with the rest. */
  readonly #listeners: Listener[] = [];

  constructor(
    private readonly channel: Channel,
    discovered: JsonObject,
  ) {
    this.#take(discovered);
    this.#envelope = envelopeFor(channel.parts);
    this.mirrorsArguments = channel.transport.streamPerRequest;
  }

  frame(intent: Intent): Frame {
    const { channel } = this;
    const { logLevel, watchers } = channel.parts.state;
    // Whoever began to watch before this request expects to hear of what it changes.
    if (intent.method !== LISTEN && !isRepeatable(intent.method)) this.#listeners.forEach((each) => each.flush());
    // Without a level the server sends no logs at all, where a legacy server sends what it likes.
    const level = logLevel ?? (watchers.logs > 0 && this.server.capabilities.logging && 'debug');
    const basic = (intent.handlers ?? intent.pausesFor) ? envelopeFor(channel.parts, intent) : this.#envelope;
    const envelope = level ? { ...basic, [Meta.logLevel]: level } : basic;
    return frameModern(channel, intent.method === 'ping' ? { ...intent, method: DISCOVER } : intent, envelope);
  }

  requiresInput(result: unknown, method: string): boolean {
    const resultType = fieldsOf(result).resultType ?? 'complete';
    const isInterim = resultType === 'task' || resultType === 'input_required';
    if (resultType === 'complete' || (isInterim && mayAskForInput(method))) return resultType === 'input_required';
    const message = `the result is of the ${isInterim ? 'impossible' : 'unknown'} type ${JSON.stringify(resultType)}`;
    throw protocolError(message, result);
  }

  interpret(error: McpError): McpError {
    return error.kind === 'remote' && REFUSALS.includes(error.code) ? amend(error, { delivery: 'rejected' }) : error;
  }

  describe(context?: AsyncContext): Observable<InitializeResult> {
    const { channel } = this;
    const { ttlMs, cacheScope } = this.server;
    const isFresh = typeof ttlMs === 'number' && performance.now() < this.#describedAt + ttlMs;
    if (isFresh && (cacheScope === 'public' || !channel.transport.credentialsVary)) return of(this.server);
    const timeout = channel.parts.settings.requestTimeout;
    return channel.ask(this.frame({ method: DISCOVER }), { timeout }, context).pipe(
      map((result) => {
        if (isObject(result) && isObject(result.capabilities)) this.#take(result);
        return this.server;
      }),
    );
  }

  watch(topic: Topic): Observable<void> {
    if (typeof topic === 'string' && (topic === 'logs' || !this.server.capabilities[topic]?.listChanged))
      return NEVER.pipe(startWith(undefined));
    const place = Number(typeof topic !== 'string' && 'taskId' in topic);
    this.#listeners[place] ??= new Listener(this.channel, (params) => this.frame({ method: LISTEN, params }));
    return this.#listeners[place].watch(subjectOf(topic));
  }

  unwatched(): Observable<unknown> | undefined {
    return this.#listeners[0]?.settled();
  }

  #take(discovered: JsonObject): void {
    const serverInfo = fieldsOf(discovered._meta)[Meta.serverInfo] || discovered.serverInfo;
    const fields = { ...discovered, serverInfo, protocolVersion: STATELESS_VERSION };
    this.server = selfDescription(fields, this.channel.parts.reporter);
    this.#describedAt = performance.now();
  }
}
