/** Bounds on what a server can make the client do. docs/guarantees.md states them. */
export const LIMITS = {
  /** Whatever `maxMessageBytes` says: V8 has no string of 512 Mi characters. */
  messageBytes: 500 * 2 ** 20,
  nesting: 256,
  pages: 1000,
  inputRounds: 16,
  /** For a person, where no handler's answer is sure to end the wait: at a URL, or for a question of some other call. */
  personWait: 15 * 60_000,
  queuedRequests: 10_000,
  concurrentServerRequests: 1000,
  schemaNodes: 10_000,
  /** Subschema visits in one validation, besides an allowance for each value checked. */
  schemaSteps: 100_000,
} as const;
