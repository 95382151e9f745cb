/** The part of `fetch` that the transports use. The built-in one, undici's and node-fetch all fit. */
export type FetchLike = (url: string, init: FetchInit) => Promise<FetchResponse>;

/** A `fetch` that a connection holds, and gives back. */
export interface HeldFetch {
  fetch: FetchLike;
  release(): void;
  /** A cheaper kind, whose signals only this `fetch` understands. */
  AbortController?: new () => AbortController;
}

export interface FetchInit {
  method: string;
  /** Names are in lower case. */
  headers: Record<string, string>;
  body?: string;
  signal?: AbortSignal;
  redirect?: 'manual' | 'follow';
  /** @internal Stands for the token in `authorization`, and stays the same when that is refreshed. */
  login?: string;
  /** @internal For headers that hold for one URL only: gives them anew after each redirect. */
  headersFor?(url: string): Promise<Record<string, string>>;
}

export interface FetchResponse {
  readonly status: number;
  readonly url?: string;
  readonly headers: { get(name: string): string | null };
  /** A web stream or a Node stream. Where there is none, `text()` is read. */
  readonly body?: unknown;
  text(): Promise<string>;
}
