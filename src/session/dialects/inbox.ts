import { passingFault } from '../../protocol/errors.js';
import type { JsonRpcNotification, JsonRpcRequest } from '../../protocol/json-rpc.js';
import { Meta } from '../../protocol/versions.js';
import { fieldsOf } from '../../support/objects.js';
import { requestIdOf } from '../progress-tokens.js';
import type { Channel, Receiver } from '../rpc/channel.js';
import type { PendingRequest } from '../rpc/pending-request.js';
import type { SessionState } from '../state.js';
import { CANCELLED } from './dialect.js';
import type { ServerRequests } from './server-requests.js';

/** Takes what a server says unasked to whoever it concerns. */
export class Inbox implements Receiver {
  /** Each side counts its own ids, so the revision alone tells whose request a cancellation names. */
  serverCancels: 'its own requests' | 'our streams' = 'its own requests';

  constructor(
    private readonly channel: Channel,
    readonly serverRequests: ServerRequests,
    private readonly state: SessionState,
  ) {}

  request(request: JsonRpcRequest, during?: PendingRequest): void {
    this.serverRequests.answer(request, during);
  }

  notification(notification: JsonRpcNotification, during?: PendingRequest): void {
    const { method, params } = notification;
    if (method === CANCELLED) return this.#cancellation(params?.requestId);
    if (method === 'notifications/progress') return this.#progress(notification);
    const subscriptionId = fieldsOf(params?._meta)[Meta.subscriptionId];
    const owner = subscriptionId == null ? during : (this.channel.find(subscriptionId) ?? during);
    const isOwned = owner !== undefined && !owner.isSettled;
    // Its subscription has been replaced, and the new one brings the same.
    if (subscriptionId != null && !isOwned) return;
    if (isOwned && owner.handler.notify?.(notification) === false) return;
    if (method !== 'notifications/subscriptions/acknowledged') this.state.announce(notification);
  }

  settled(pending: PendingRequest): void {
    this.serverRequests.refuseThoseOf(pending);
  }

  closing(): void {
    this.serverRequests.dropAll();
  }

  #progress(notification: JsonRpcNotification): void {
    const token = notification.params?.progressToken;
    const claim = this.state.progress.find(token);
    const shown =
      claim?.chosen == null
        ? notification
        : { ...notification, params: { ...notification.params, progressToken: claim.chosen } };
    (claim ?? this.channel.find(requestIdOf(token))?.handler)?.notify?.(shown);
    this.state.announce(shown);
  }

  #cancellation(id: unknown): void {
    if (this.serverCancels === 'its own requests') return this.serverRequests.drop(id);
    const stream = this.channel.find(id);
    const ended = passingFault('the server ended the subscription', 'unknown');
    if (stream?.handler.longLived) this.channel.fail(stream, ended);
  }
}
