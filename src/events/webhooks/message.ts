import { parseJson } from '../../support/json.js';
import { parseObject } from '../../support/objects.js';
import { remoteError } from '../faults.js';
import type { Post } from './post.js';
import { withoutSecret } from './secret.js';
import type { WebhookUpdate } from './types.js';

export type Message =
  WebhookUpdate | { type: 'verification'; challenge: string } | { type: 'unknown' } | { type: 'malformed' };

/** What a post says, once it is known to be signed with `secret`. */
export function messageIn({ id, subscriptionId, body }: Post, secret: string): Message {
  const frame = parseObject(new TextDecoder().decode(body), parseJson);
  if (!frame) return { type: 'malformed' };
  const { name, challenge } = frame;
  const cursor = typeof frame.cursor === 'string' ? frame.cursor : null;
  switch (frame.type) {
    case undefined: {
      if (typeof name !== 'string') return { type: 'malformed' };
      const eventId = String(frame.eventId ?? '') || id;
      return { data: {}, ...frame, type: 'event', subscriptionId, eventId, name, cursor };
    }
    case 'gap':
      return { type: 'gap', subscriptionId, cursor };
    case 'terminated': {
      const error = withoutSecret(remoteError('the server ended the subscription', frame), secret);
      return { type: 'terminated', subscriptionId, cursor: null, error };
    }
    case 'verification':
      return typeof challenge === 'string' ? { type: 'verification', challenge } : { type: 'malformed' };
    default:
      return { type: 'unknown' };
  }
}
