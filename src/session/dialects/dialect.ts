import type { Observable } from 'rxjs';
import type { McpError } from '../../protocol/errors.js';
import type { Capability } from '../../protocol/methods.js';
import type {
  InitializeResult,
  JsonSchema,
  LoggingLevel,
  ServerCapabilities,
  Tool,
} from '../../protocol/types/index.js';
import type { JsonObject } from '../../support/objects.js';
import type { SendOptions } from '../../transport/transport.js';
import type { Clock } from '../clock.js';

/** A request in no revision's terms. */
export interface Intent {
  method: string;
  params?: JsonObject;
  headers?: Record<string, string>;
  /** The schema of `params.arguments`, where it is known. */
  inputSchema?: JsonSchema;
}

/** A request as it goes on the wire. */
export interface Framed {
  method: string;
  params?: JsonObject;
  options: SendOptions;
  /** Whether giving up on it sends `notifications/cancelled`. */
  announcesCancel: boolean;
}

export type ListKind = 'tools' | 'resources' | 'prompts';

/** What someone wants to hear of. */
export type Topic = ListKind | 'logs' | { uri: string; headers?: Record<string, string> };

/** All that differs between the revisions that open with a handshake and the stateless ones. One serves one connection. */
export interface Dialect {
  readonly server: InitializeResult;
  /** Whether a tool's definition must be known before it is called. */
  readonly needsToolDefinitions: boolean;
  /** For what the transport sends by itself, such as its farewell. */
  readonly sendOptions?: SendOptions;
  frame(intent: Intent): Framed;
  /** If a result only asks for input: the params to add when sending the request again. */
  nextRound(result: unknown, clock: Clock): Observable<JsonObject> | undefined;
  /** Whether an error shows that the server has been replaced by one of another era. */
  isOutdatedBy(error: McpError): boolean;
  /** Why a tool must be left out of lists, if it must. */
  faultOf(tool: Tool): string | undefined;
  /** Asks for notifications while subscribed. Emits once they flow, and again whenever some may have been missed. */
  watch(topic: Topic): Observable<void>;
  /** Emits once the server has been told, if the last watcher of a resource has just left. */
  unwatched(uri: string): Observable<unknown>;
  setLogLevel(level: LoggingLevel, intent?: Partial<Intent>): Observable<unknown>;
  announceRoots(): Observable<unknown>;
}

/** Whether the server has ruled a capability out. One that declares nothing is asked anyway. */
export function lacks({ capabilities, protocolVersion }: InitializeResult, capability: Capability): boolean {
  if (capability === 'resources.subscribe' ? capabilities.resources?.subscribe : capabilities[capability]) return false;
  // The first revision had completion, but no way to declare it.
  if (capability === 'completions' && protocolVersion === '2024-11-05') return false;
  return declaresAny(capabilities);
}

function declaresAny({ tools, resources, prompts }: ServerCapabilities): boolean {
  return Boolean(tools ?? resources ?? prompts);
}
