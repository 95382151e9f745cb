export interface Options {
  config?: string;
  url?: string;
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
  tools?: boolean;
  resources?: boolean;
  prompts?: boolean;
  scope?: string[];
  browser?: boolean;
}

/** What the command line asks for. */
export interface Invocation {
  options: Options;
  /** Without the server's URL, which is in `options`. */
  operands: string[];
  /** What follows `--`. */
  serverCommand?: string[];
}
