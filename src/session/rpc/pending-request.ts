import type { Subscription } from 'rxjs';
import type { Delivery, McpError } from '../../protocol/errors.js';
import type { McpNotification } from '../../protocol/types.js';
import type { JsonObject } from '../../support/objects.js';
import type { Secrets } from '../../support/secrets.js';
import type { Credentials, Sender, SendOptions } from '../../transport/transport.js';
import type { Caller } from '../call.js';
import type { Deadline } from '../clock.js';

/** A request as it goes on the wire. */
export interface Frame {
  method: string;
  params?: JsonObject;
  options: SendOptions;
  /** Whether the server is sent `notifications/cancelled` when the reply is no longer wanted. */
  isCancellable?: boolean;
}

/** How a reply is waited for. */
export interface Expectation {
  /** Progress starts it again. */
  timeout?: number;
  /** Without them the transport resolves its own. */
  credentials?: Credentials;
  /** It stays open by design: that is no sign of a busy server, and any of its notifications counts as progress. */
  isStream?: boolean;
  /** It opens the connection, so an error without an id can only be its own. */
  isOpening?: boolean;
  /** Gets the notifications that belong to the request. `false` keeps one from everyone else. */
  notify?(notification: McpNotification): boolean | void;
  /** For a request that starts a task, which no notification cancels: gets a result that nobody waits for any more. */
  onLateResult?(result: unknown): void;
}

type Stage = Parameters<Sender['reached']>[0];

/** Follows one message through the transport: whether it has left, whether it waits for a login, and with which secrets. */
export class Transit implements Sender {
  isSettled = false;
  #stage: Stage | undefined;
  #heedLogins: (() => void) | undefined;

  constructor(
    readonly caller: Caller,
    private readonly secrets: Secrets,
    readonly credentials?: Credentials,
  ) {}

  get context(): unknown {
    return this.caller.context.given;
  }

  /** `not-sent` only where the transport has said so. */
  get delivery(): Delivery {
    return this.#stage === 'held' ? 'not-sent' : 'unknown';
  }

  reached(stage: Stage, credentials?: Pick<Credentials, 'secrets'>): void {
    // Resuming a stream takes a further HTTP request, which does not make the message unsent.
    if (this.isSettled || (stage === 'held' && this.#stage)) return;
    const mayMeetLogins = credentials !== undefined || this.#stage === 'authorizing';
    this.#stage = stage;
    this.#heedLogins?.();
    this.#heedLogins = stage === 'sent' && mayMeetLogins ? this.caller.clock.ignoreLogins() : undefined;
    // They stay hidden for as long as the call can still fail, however many others come meanwhile.
    if (credentials?.secrets.length) this.caller.add(this.secrets.hold(credentials.secrets));
  }

  settle(): void {
    this.isSettled = true;
    this.#heedLogins?.();
  }
}

/** One try of a request, from when the channel takes it until it is settled. */
export class PendingRequest extends Transit {
  deadline: Deadline | undefined;
  /** The subscription to the transport's `send`. */
  sending: Subscription | undefined;
  /** The transport has no more to say of it: a reply can only come on the shared channel. */
  isSent = false;

  constructor(
    readonly id: number,
    readonly frame: Frame,
    readonly expectation: Expectation,
    public resolve: (result: unknown) => void,
    public reject: (error: McpError) => void,
    caller: Caller,
    secrets: Secrets,
  ) {
    super(caller, secrets, expectation.credentials);
  }

  extendTimeout(): void {
    this.deadline?.extend();
  }

  notify(notification: McpNotification): boolean | void {
    if (this.expectation.isStream || notification.method === 'notifications/progress') this.extendTimeout();
    return this.expectation.notify?.(notification);
  }

  override settle(): void {
    super.settle();
    this.deadline?.unsubscribe();
    this.sending?.unsubscribe();
  }
}
