/** Bounds on what a server can make the client do. docs/guarantees.md states them. */
export const LIMITS = {
  nesting: 256,
  pages: 1000,
  inputRounds: 16,
  queuedRequests: 10_000,
  concurrentServerRequests: 1000,
  schemaNodes: 10_000,
  /** Subschema visits in one validation, besides an allowance for each value checked. */
  schemaSteps: 100_000,
} as const;
