/** Takes the query of the redirect, and settles with the outcome of the login. */
export type OnCallback = (params: URLSearchParams) => Promise<unknown>;

export interface Listener {
  /** With the port that is listened on. */
  redirectUri: string;
  close(): void;
}
