import type { Report } from '../protocol/diagnostic.js';

/** What a client does for both its transport and its auth provider. */
export interface ClientServices {
  /** Tells `diagnostics$` of an oddity. */
  report: Report;
  /** Registers a credential, which is then blotted out of errors, diagnostics and traffic. */
  conceal(secret: string): void;
  /** Blots the registered credentials out of a text. Needed only before cutting it short. */
  redact(text: string): string;
  /** Shows in `status$` that a person is logging in, and stops the timeouts of the requests that wait for `login`. */
  awaitLogin<T>(login: Promise<T>): Promise<T>;
}
