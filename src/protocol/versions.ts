/** Revisions that open with `initialize`, newest first. */
export const HANDSHAKE_VERSIONS = ['2025-11-25', '2025-06-18', '2025-03-26', '2024-11-05'] as const;
export const STATELESS_VERSION = '2026-07-28';
export const PROTOCOL_VERSIONS = [STATELESS_VERSION, ...HANDSHAKE_VERSIONS] as const;

export type ProtocolVersion = (typeof PROTOCOL_VERSIONS)[number];

/** The `_meta` keys that the specification reserves. */
export const Meta = {
  protocolVersion: 'io.modelcontextprotocol/protocolVersion',
  clientInfo: 'io.modelcontextprotocol/clientInfo',
  clientCapabilities: 'io.modelcontextprotocol/clientCapabilities',
  serverInfo: 'io.modelcontextprotocol/serverInfo',
  logLevel: 'io.modelcontextprotocol/logLevel',
  subscriptionId: 'io.modelcontextprotocol/subscriptionId',
} as const;

/** Whether `structuredContent` may be any JSON value. Before that it was an object, so a `null` there stands for none. */
export function allowsAnyStructuredContent(version: string): boolean {
  return version >= STATELESS_VERSION;
}
