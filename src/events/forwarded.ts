import type { RequestOptions } from '../index.js';

/** The caller's options that go with every request made for a subscription. */
export type ForwardedOptions = Pick<RequestOptions, 'headers' | 'meta' | 'context'>;

export function forwarded(options: ForwardedOptions): ForwardedOptions {
  return { headers: options.headers, meta: options.meta, context: options.context };
}
