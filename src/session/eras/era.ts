import type { Observable } from 'rxjs';
import type { AsyncContext } from '../../platform/async-context.js';
import { unsent, type McpError } from '../../protocol/errors.js';
import type { Capability } from '../../protocol/methods.js';
import { conform } from '../../protocol/repairs.js';
import { initializeResult } from '../../protocol/schemas.js';
import type { InitializeResult, JsonSchema, LoggingLevel } from '../../protocol/types.js';
import { fieldsOf, mapValues, type JsonObject } from '../../support/objects.js';
import type { QuestionHandlers } from '../options.js';
import type { Reporter } from '../reporter.js';
import type { Frame } from '../rpc/pending-request.js';

/** A request in no revision's terms. */
export interface Intent {
  method: string;
  params?: JsonObject;
  headers?: Record<string, string>;
  /** The schema of `params.arguments`, which says which of them to mirror in headers. */
  inputSchema?: JsonSchema;
  /** Those that were given for this request alone. */
  handlers?: QuestionHandlers;
  /** `elicitation`: whoever waits takes any elicitation as the result, which is as good as a handler. */
  pausesFor?: string;
}

export type ListKind = 'tools' | 'resources' | 'prompts';

/** What someone wants to be notified of. */
export type Topic = ListKind | 'logs' | { uri: string } | { taskId: string };

/** All that differs between the legacy revisions, which open with a handshake, and the modern ones. One serves one connection. */
export interface Era {
  readonly server: InitializeResult;
  /** Whether a request cannot be written without its `inputSchema`. */
  readonly mirrorsArguments?: boolean;
  /** Emits once the stream is open on which the server may ask for input, if there is one. A call holds it open. */
  readonly inputStream$?: Observable<unknown>;
  frame(intent: Intent): Frame;
  /**
   * Asks for notifications while subscribed. Emits once they flow, and again whenever some may have been missed. For a
   * task it emits only if the server has promised them.
   */
  watch(topic: Topic): Observable<void>;
  /** Emits once the server has been told, if the last watcher of a resource has just left. */
  unwatched(uri: string): Observable<unknown> | undefined;
  /** Whether this is an `InputRequiredResult`. Throws for a result of a type that the request cannot have. */
  requiresInput?(result: unknown, method: string): boolean;
  /** Adds what the error's code means in this revision. */
  interpret?(error: McpError): McpError;
  /** What the server says of itself, asked again if `server` may no longer hold. */
  describe?(context?: AsyncContext): Observable<InitializeResult>;
  /** The modern revisions need neither: the level goes with each request, and the server asks for the roots. */
  setLogLevel?(level: LoggingLevel, intent?: Partial<Intent>, context?: AsyncContext): Observable<unknown>;
  announceRoots?(): Observable<unknown> | undefined;
}

/** How long background work waits after a start from a saved state. A short-lived process then never pays for it. */
export const FIRST_CALL_FIRST = 200;

/** Whether the server has ruled a capability out. One that declares nothing is asked anyway. */
export function lacks(
  { capabilities = {}, protocolVersion }: Partial<Pick<InitializeResult, 'capabilities' | 'protocolVersion'>>,
  capability: Capability,
): boolean {
  if (capability === 'resources.subscribe' ? capabilities.resources?.subscribe : capabilities[capability]) return false;
  // The first revision had completion, but no way to declare it.
  if (capability === 'completions' && protocolVersion === '2024-11-05') return false;
  return Boolean(capabilities.tools ?? capabilities.resources ?? capabilities.prompts);
}

export function missing(capability: Capability): McpError {
  return unsent('unsupported', `the server does not offer the "${capability}" capability`);
}

/** What a server says of itself, in the same shape for every revision. */
export function selfDescription(fields: JsonObject, { report, label }: Reporter): InitializeResult {
  const capabilities = mapValues(fieldsOf(fields.capabilities), (value) => (value === true ? {} : value));
  const server = conform<InitializeResult>(initializeResult, { ...fields, capabilities }, 'self-description', report);
  return { ...server, serverInfo: { name: label, version: '', ...(server.serverInfo as object) } };
}
