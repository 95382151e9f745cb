import type { Delivery } from '../../protocol/errors.js';
import type { Secrets } from '../../support/secrets.js';
import type { HeaderCredentials as Credentials } from '../../transport/http/headers.js';
import type { Sender } from '../../transport/transport.js';
import type { Caller } from '../caller.js';

type Stage = Parameters<Sender['reached']>[0];

/** Follows one message through the transport: whether it has left, whether it waits for a login, and with which secrets. */
export class Transit implements Sender {
  readonly #caller: Caller;
  readonly #secrets: Secrets;
  readonly #onCredentials: ((credentials: Credentials) => void) | undefined;
  #stage: Stage | undefined;
  #isOver = false;
  #heedLogins: (() => void) | undefined;
  #releaseSecrets: (() => void) | undefined;

  constructor(caller: Caller, secrets: Secrets, onCredentials?: (credentials: Credentials) => void) {
    this.#caller = caller;
    this.#secrets = secrets;
    this.#onCredentials = onCredentials;
  }

  get context(): unknown {
    return this.#caller.context.given;
  }

  /** True only where the transport has said so. */
  get isUnsent(): boolean {
    return this.#stage === 'held';
  }

  get delivery(): Delivery {
    return this.isUnsent ? 'not-sent' : 'unknown';
  }

  reached(stage: Stage, credentials?: Credentials): void {
    // Resuming a stream takes a further HTTP request, which does not make the message unsent.
    if (this.#isOver || (stage === 'held' && this.#stage)) return;
    const mayMeetLogins = credentials !== undefined || this.#stage === 'authorizing';
    this.#stage = stage;
    this.#heedLogins?.();
    this.#heedLogins = stage === 'sent' && mayMeetLogins ? this.#caller.clock.ignoreLogins() : undefined;
    if (!credentials) return;
    this.#releaseSecrets?.();
    this.#releaseSecrets = this.#secrets.hold(credentials.secrets);
    this.#onCredentials?.(credentials);
  }

  end(): void {
    if (this.#isOver) return;
    this.#isOver = true;
    this.#heedLogins?.();
    this.#releaseSecrets?.();
  }
}
