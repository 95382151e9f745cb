import { firstValueFrom, lastValueFrom } from 'rxjs';
import { ANYTHING, checkOptions, checkValue, FUNCTION, rule } from '../../protocol/check-options.js';
import { fromAwaitable } from '../../support/awaitable.js';
import { IGNORE } from '../../support/objects.js';
import { Ledger } from './ledger.js';
import { messageIn } from './message.js';
import { readPost, refusal } from './post.js';
import { SECRET } from './secret.js';
import { findSigner } from './signature.js';
import type { WebhookHandlerOptions, WebhookUpdate } from './types.js';

const SECRETS = rule(`${SECRET.expected}, or a list of such`, (value) => [value].flat().every(SECRET.holds));
const SECRET_OPTION = rule(
  `${SECRETS.expected}, or a function that finds them`,
  (value) => typeof value === 'function' || (SECRETS.holds(value) && [value].flat().length > 0),
);
const OR_NOTHING = { defaultValue: undefined };

/** Takes webhook deliveries, in any process that has their secret. The function that it returns never rejects. */
export function createWebhookHandler<Data = Record<string, unknown>>(
  options: WebhookHandlerOptions<Data>,
): (request: Request) => Promise<Response> {
  checkOptions(options, { secret: ANYTHING, onUpdate: ANYTHING, onError: FUNCTION });
  checkValue('secret', options.secret, SECRET_OPTION);
  checkValue('onUpdate', options.onUpdate, FUNCTION);
  const { secret, onUpdate, onError } = options;
  const findSecrets = secretFinder(secret);
  const ledger = new Ledger();

  async function receive(request: Request): Promise<Response> {
    const post = await readPost(request);
    if (post instanceof Response) return post;
    const secrets = await findSecrets(post.subscriptionId, request);
    // A first delivery can overtake the news of its subscription, so the server is to try again.
    if (secrets.length === 0) return refusal(503, 'The subscription is not known');
    const signer = await findSigner(post, secrets);
    if (!signer) return refusal(401, 'No signature matches');

    const message = messageIn(post, signer);
    if (message.type === 'malformed') return refusal(400, 'The body is neither an event nor a control message');
    if (message.type === 'verification') return Response.json({ challenge: message.challenge });
    if (message.type === 'unknown') return acknowledgement();

    // An event that is replayed from a cursor may come under a new webhook-id.
    const id = message.type === 'event' ? message.eventId : post.id;
    const handle = () => fromAwaitable(() => onUpdate(message as WebhookUpdate<Data>, request));
    // The signer counts, or one server could use up the ids of another's subscription.
    const identity = [signer, post.subscriptionId, message.type, id];
    const outcome = await ledger.once(identity, () => lastValueFrom(handle(), OR_NOTHING));
    return outcome === 'handled' ? acknowledgement() : refusal(503, 'The delivery is still being handled');
  }

  return (request) =>
    receive(request).catch((error: unknown) => {
      fromAwaitable(() => onError?.(error)).subscribe(IGNORE);
      return refusal(500, 'The delivery was not handled');
    });
}

function secretFinder(secret: WebhookHandlerOptions['secret']): (id: string, request: Request) => Promise<string[]> {
  if (typeof secret !== 'function') {
    const secrets = [secret].flat();
    return () => Promise.resolve(secrets);
  }
  return async (id, request) => {
    const found$ = fromAwaitable(() => secret(id, request));
    const found = (await firstValueFrom(found$, OR_NOTHING)) ?? [];
    checkValue('the result of secret()', found, SECRETS);
    return [found].flat();
  };
}

function acknowledgement(): Response {
  return new Response(null, { status: 204 });
}
