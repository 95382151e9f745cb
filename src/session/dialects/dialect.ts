import type { Observable } from 'rxjs';
import type { AsyncContext } from '../../platform/async-context.js';
import type { McpError } from '../../protocol/errors.js';
import type { Capability } from '../../protocol/methods.js';
import type { InitializeResult, JsonSchema, LoggingLevel } from '../../protocol/types/index.js';
import type { JsonObject } from '../../support/objects.js';
import type { Caller } from '../caller.js';
import type { Frame } from '../rpc/pending-request.js';

/** A request in no revision's terms. */
export interface Intent {
  method: string;
  params?: JsonObject;
  headers?: Record<string, string>;
  /** The schema of `params.arguments`, which says which of them to mirror in headers. */
  inputSchema?: JsonSchema;
  /** Those that were given for this request alone. */
  handlers?: Caller['handlers'];
}

/** A result that only asks for the request to be sent again, with answers to `requests` and with `state`. */
export interface Questions {
  requests: JsonObject;
  state: JsonObject;
}

export type ListKind = 'tools' | 'resources' | 'prompts';

/** With a `context`, the server is asked in that caller's name. */
export interface Listening {
  headers?: Record<string, string>;
  context?: AsyncContext;
}

export type ResourceTopic = Listening & { uri: string };
export type TaskTopic = Listening & { taskId: string };

/** What someone wants to hear of. */
export type Topic = ListKind | 'logs' | ResourceTopic | TaskTopic;

export function isResourceTopic(topic: Topic): topic is ResourceTopic {
  return typeof topic !== 'string' && 'uri' in topic;
}

/** All that differs between the revisions that open with a handshake and the stateless ones. One serves one connection. */
export interface Dialect {
  readonly server: InitializeResult;
  /** Whether a request cannot be written without its `inputSchema`. */
  readonly mirrorsArguments: boolean;
  frame(intent: Intent): Frame;
  /** Throws for a result of a type that the request cannot have. */
  questionsIn(result: unknown, method: string): Questions | undefined;
  /** Adds what the error's code means in this revision. */
  interpret(error: McpError): McpError;
  /** What the server says of itself to this caller, asked again if `server` may no longer hold. */
  describeFor(caller: Caller, headers: Intent['headers'], hasOwnCredentials: boolean): Observable<InitializeResult>;
  /**
   * Asks for notifications while subscribed. Emits once they flow, and again whenever some may have been missed. For a
   * task it emits only if the server has promised them.
   */
  watch(topic: Topic): Observable<void>;
  /** Emits once the server has been told, if the last watcher of a resource has just left. */
  unwatched(uri: string): Observable<unknown>;
  setLogLevel(level: LoggingLevel, intent: Partial<Intent>, caller: Caller): Observable<unknown>;
  announceRoots(): Observable<unknown>;
}

export const CANCELLED = 'notifications/cancelled';
/** How long background work waits after a start from a saved state. A short-lived process then never pays for it. */
export const FIRST_CALL_FIRST = 200;

/** Whether the server has ruled a capability out. One that declares nothing is asked anyway. */
export function lacks(
  server: Pick<InitializeResult, 'capabilities' | 'protocolVersion'>,
  capability: Capability,
): boolean {
  const { capabilities, protocolVersion } = server;
  if (capability === 'resources.subscribe' ? capabilities.resources?.subscribe : capabilities[capability]) return false;
  // The first revision had completion, but no way to declare it.
  if (capability === 'completions' && protocolVersion === '2024-11-05') return false;
  return Boolean(capabilities.tools ?? capabilities.resources ?? capabilities.prompts);
}
