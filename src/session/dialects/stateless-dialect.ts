import { defer, map, Observable, throwError, toArray } from 'rxjs';
import { ErrorCode, McpError } from '../../protocol/errors.js';
import { isRepeatable } from '../../protocol/methods.js';
import { encodeHeaderValue, mirroringOf, paramHeaders, routingName } from '../../protocol/mirrored-headers.js';
import type { InitializeResult, Tool } from '../../protocol/types/index.js';
import { Meta, STATELESS_VERSION } from '../../protocol/versions.js';
import { extended, isObject, type JsonObject } from '../../support/objects.js';
import { merge, of } from '../../support/operators.js';
import { after } from '../../support/timers.js';
import type { Clock } from '../clock.js';
import type { Link } from '../link.js';
import type { Dialect, Framed, Intent, Topic } from './dialect.js';
import { LISTEN, Listener } from './listener.js';

const TASKS_EXTENSION = 'io.modelcontextprotocol/tasks';
/** A server that asks for no input, only to be asked again, is shedding load. */
const EMPTY_ROUND_PAUSE = 100;
const WANTS_HANDSHAKE = /session|protocol.version|not initialized/i;

/** The `_meta` that every request of this client carries. */
export function envelopeFor({ scope }: Link): JsonObject {
  const { roots, extensions, ...capabilities } = scope.inputs.capabilities;
  return {
    [Meta.protocolVersion]: STATELESS_VERSION,
    [Meta.clientInfo]: scope.settings.clientInfo,
    [Meta.clientCapabilities]: {
      ...capabilities,
      ...(roots && { roots: {} }),
      extensions: { [TASKS_EXTENSION]: {}, ...extensions },
    },
  };
}

export function frameStateless(
  link: Link,
  envelope: JsonObject,
  { method, params = {}, headers, inputSchema }: Intent,
): Framed {
  const enveloped = extended(params, { _meta: extended(envelope, params._meta ?? {}) });
  if (!link.connection.streamPerRequest)
    return { method, params: enveloped, options: { headers }, announcesCancel: true };
  const name = routingName(method, params);
  const protocolHeaders = {
    'mcp-protocol-version': STATELESS_VERSION,
    'mcp-method': encodeHeaderValue(method),
    ...(typeof name === 'string' && { 'mcp-name': encodeHeaderValue(name) }),
    ...(inputSchema && paramHeaders(inputSchema, params.arguments)),
  };
  return { method, params: enveloped, options: { headers, protocolHeaders }, announcesCancel: false };
}

/** Revision 2026-07-28. */
export class StatelessDialect implements Dialect {
  readonly needsToolDefinitions: boolean;
  private readonly envelope: JsonObject;
  /** One, unless callers subscribe with headers of their own. */
  private readonly listeners = new Map<string, Listener>();
  private logWatchers = 0;

  constructor(
    private readonly link: Link,
    readonly server: InitializeResult,
  ) {
    this.envelope = envelopeFor(link);
    this.needsToolDefinitions = link.connection.streamPerRequest === true;
  }

  frame(intent: Intent): Framed {
    // Whoever began to watch before this request expects to hear of what it changes.
    if (this.listeners.size > 0 && intent.method !== LISTEN && !isRepeatable(intent.method))
      for (const listener of this.listeners.values()) listener.flush();
    // Without a level the server sends no logs at all, where a server of the other era sends what it likes.
    const level =
      this.link.scope.logLevel ?? (this.logWatchers > 0 && this.server.capabilities.logging ? 'debug' : undefined);
    const envelope = level ? { ...this.envelope, [Meta.logLevel]: level } : this.envelope;
    return frameStateless(
      this.link,
      envelope,
      intent.method === 'ping' ? { ...intent, method: 'server/discover' } : intent,
    );
  }

  nextRound(result: unknown, clock: Clock): Observable<JsonObject> | undefined {
    if (!isObject(result)) return undefined;
    const type = result.resultType ?? 'complete';
    if (type === 'complete' || type === 'task') return undefined;
    if (type !== 'input_required') {
      const message = `the result is of the unknown type ${JSON.stringify(type)}`;
      return throwError(() => new McpError('protocol', message, { data: result, delivery: 'unknown' }));
    }
    const { inputRequests, requestState } = result;
    const state = requestState == null ? {} : { requestState };
    if (!isObject(inputRequests) || Object.keys(inputRequests).length === 0)
      return after(EMPTY_ROUND_PAUSE).pipe(map(() => state));
    return this.link.scope.inputs
      .answerAll(inputRequests, clock)
      .pipe(map((inputResponses) => ({ inputResponses, ...state })));
  }

  isOutdatedBy({ code, status, delivery, message }: McpError): boolean {
    if (code === ErrorCode.unsupportedVersion) return true;
    return (
      status === 400 && delivery === 'rejected' && code !== ErrorCode.headerMismatch && WANTS_HANDSHAKE.test(message)
    );
  }

  faultOf(tool: Tool): string | undefined {
    return this.needsToolDefinitions ? mirroringOf(tool.inputSchema).fault : undefined;
  }

  watch(topic: Topic): Observable<void> {
    if (typeof topic !== 'string' || (topic !== 'logs' && this.server.capabilities[topic]?.listChanged)) {
      return defer(() => this.listenerFor(typeof topic === 'string' ? undefined : topic.headers).watch(topic));
    }
    return new Observable((subscriber) => {
      const weight = topic === 'logs' ? 1 : 0;
      this.logWatchers += weight;
      subscriber.next();
      return () => (this.logWatchers -= weight);
    });
  }

  unwatched(): Observable<unknown> {
    return merge([...this.listeners.values()].map((listener) => listener.settled())).pipe(toArray());
  }

  /** The level travels with each later request. */
  setLogLevel(): Observable<unknown> {
    return of(undefined);
  }

  /** The server asks for the roots whenever it needs them. */
  announceRoots(): Observable<unknown> {
    return of(undefined);
  }

  private listenerFor(headers: Intent['headers']): Listener {
    const key = JSON.stringify((this.link.connection.streamPerRequest && headers) || {});
    const listener =
      this.listeners.get(key) ??
      new Listener(
        this.link,
        (intent) => this.frame({ ...intent, headers }),
        () => this.listeners.delete(key),
      );
    this.listeners.set(key, listener);
    return listener;
  }
}
