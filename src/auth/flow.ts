import type { Target } from './discovery/target.js';
import type { Renewal } from './renewal.js';
import type { IssuedClient, Tokens } from './store/records.js';

export interface GrantRequest {
  renewal: Renewal;
  target: Target;
  scopes: string[];
}

export interface LoginRequest extends GrantRequest {
  /** Whether the client that needs the login has a policy for URLs. */
  hasPolicy?: boolean;
  /** Stores the tokens that the login yields. */
  keep(tokens: Tokens): Promise<void>;
  /** Whether another process or tab has stored tokens that will do. */
  doneElsewhere(): Promise<boolean>;
}

interface UnattendedFlow {
  grant(request: GrantRequest): Promise<Tokens>;
}

export interface InteractiveFlow {
  /** Whether a request that needs a login may begin one. */
  readonly beginsByItself: boolean;
  login(request: LoginRequest): Promise<void>;
  /** The authorization server no longer knows this client. */
  dropClient(issuer: string, client: IssuedClient | undefined): Promise<void>;
}

/** The way in which a provider gets tokens when it has none to refresh. */
export type Flow = UnattendedFlow | InteractiveFlow;
