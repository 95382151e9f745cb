import { passingFault } from '../../protocol/errors.js';
import type { JsonRpcNotification } from '../../protocol/json-rpc.js';
import { Meta } from '../../protocol/versions.js';
import { fieldsOf } from '../../support/objects.js';
import { requestIdOf } from '../progress-tokens.js';
import { CANCELLED, type Receiver } from '../rpc/channel.js';
import type { PendingRequest } from '../rpc/pending-request.js';
import { ACKNOWLEDGED } from './listen-stream.js';
import { ServerRequests } from './server-requests.js';

/** Takes what a server says unasked to whoever it concerns. */
export class Inbox extends ServerRequests implements Receiver {
  /** Each side counts its own ids, so the revision alone tells whose request a cancellation names. */
  serverCancels: 'its own requests' | 'our streams' = 'its own requests';

  notification(notification: JsonRpcNotification, during?: PendingRequest): void {
    const { method, params } = notification;
    if (method === CANCELLED) return this.#cancellation(params?.requestId);
    if (method === 'notifications/progress') return this.#progress(notification);
    const subscriptionId = fieldsOf(params?._meta)[Meta.subscriptionId];
    const owner = subscriptionId == null ? during : (this.channel.find(subscriptionId) ?? during);
    const isOwned = owner !== undefined && !owner.isSettled;
    // Its subscription has been replaced, and the new one brings the same.
    if (subscriptionId != null && !isOwned) return;
    if (isOwned && owner.notify(notification) === false) return;
    if (method !== ACKNOWLEDGED) this.channel.parts.announce(notification);
  }

  #progress(notification: JsonRpcNotification): void {
    const { parts } = this.channel;
    const token = notification.params?.progressToken;
    const claim = parts.state.progress.find(token);
    const shown =
      claim?.chosen == null
        ? notification
        : { ...notification, params: { ...notification.params, progressToken: claim.chosen } };
    (claim ?? this.channel.find(requestIdOf(token)))?.notify(shown);
    parts.announce(shown);
  }

  #cancellation(id: unknown): void {
    if (this.serverCancels === 'its own requests') return this.drop(id);
    const stream = this.channel.find(id);
    if (stream?.expectation.isStream)
      this.channel.fail(stream, passingFault('the server ended the subscription', 'unknown'));
  }
}
