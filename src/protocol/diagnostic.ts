/** Something odd that the client coped with. */
export interface Diagnostic {
  /**
   * - `malformed`: input that was repaired or skipped
   * - `stray`: a message that belongs to no request
   * - `schema`: a tool's schema that could not be applied
   * - `negotiation`: how the transport or revision was settled
   * - `retry`: a request that is being repeated
   * - `background`: work that no caller waits for has failed
   * - `handler`: a function of the application has thrown
   * - `auth`: a step or oddity of authorization
   * - `withheld`: a hub holds back a tool that fits no pin
   */
  kind: 'malformed' | 'stray' | 'schema' | 'negotiation' | 'retry' | 'background' | 'handler' | 'auth' | 'withheld';
  message: string;
}

export type Report = (kind: Diagnostic['kind'], message: string) => void;
