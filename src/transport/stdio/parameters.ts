/** A server that the client starts. */
export interface StdioServer {
  type?: 'stdio';
  /** Run directly, never through a shell. */
  command: string;
  args?: readonly string[];
  /** Merged over a small safe set, such as `PATH` and `HOME`. `undefined` takes a variable out. */
  env?: Record<string, string | undefined>;
  cwd?: string;
}
