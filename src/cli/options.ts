/** What the command line says beside its operands. */
export interface Options {
  config?: string;
  /** Also from an operand. */
  url?: string;
  /** What follows `--`. */
  command?: string[];
  server?: string[];
  trust?: boolean;
  header?: string[];
  token?: string;
  env?: string[];
  inheritEnv?: boolean;
  /** In ms. */
  timeout?: number;
  json?: boolean;
  verbose?: boolean;
  save?: string;
  tools?: true;
  resources?: true;
  prompts?: true;
  scope?: string[];
  browser?: boolean;
  clientId?: string;
  clientSecret?: string;
  issuer?: string;
  callbackPort?: string;
  /** The command is one that can use a kept server. */
  mayKeep?: true;
  session?: string;
  /** In ms. */
  idle?: number;
  /** The paths of recordings. */
  record?: string;
  replay?: string;
  /** The port. */
  http?: number;
  search?: true;
}
