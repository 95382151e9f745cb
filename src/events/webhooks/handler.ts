import { firstValueFrom, lastValueFrom } from 'rxjs';
import { ANYTHING, badOption, checkOptions, checkValue, FUNCTION, rule } from '../../protocol/check-options.js';
import { redactError } from '../../protocol/errors.js';
import { fromAwaitable } from '../../support/awaitable.js';
import { sha256Of } from '../../support/bytes.js';
import { parseJson } from '../../support/json.js';
import { IGNORE, noop, parseObject, type JsonObject } from '../../support/objects.js';
import { Recent } from '../../support/collections.js';
import { BLOT } from '../../support/secrets.js';
import { remoteError } from '../subscription.js';
import type { WebhookHandlerOptions, WebhookUpdate } from '../types.js';
import { findSigner, hiddenPartOf, SECRET } from './secret.js';

const SECRETS = rule(`${SECRET.expected}, or a list of such`, (value) => [value].flat().every(SECRET.holds));
const SECRET_OPTION = rule(
  `${SECRETS.expected}, or a function that finds them`,
  (value) => typeof value === 'function' || (SECRETS.holds(value) && [value].flat().length > 0),
);

const MAX_BODY_BYTES = 256 * 1024;
const TOLERANCE = 5 * 60_000;
const REMEMBERED = 10_000;
/** Work that hangs, or that its host has frozen, must not turn away every retry. */
const CLAIM_LASTS = 60_000;

/** Takes webhook deliveries, in any process that has their secret. The function that it returns never rejects. */
export function createWebhookHandler<Data = Record<string, unknown>>(
  options: WebhookHandlerOptions<Data>,
): (request: Request) => Promise<Response> {
  checkOptions(options, { secret: ANYTHING, onUpdate: ANYTHING, onError: FUNCTION });
  const { secret, onUpdate, onError } = options;
  checkValue('secret', secret, SECRET_OPTION);
  checkValue('onUpdate', onUpdate, FUNCTION);
  const findSecrets = typeof secret === 'function' ? secret : () => secret;
  /** For each recent delivery: until when it is in hand, or that it has been handled. */
  const claims = new Recent<string, number | 'handled'>(REMEMBERED);

  async function receive(request: Request): Promise<Response> {
    const { method, headers } = request;
    if (method !== 'POST') return new Response('Only POST is accepted', { status: 405, headers: { allow: 'POST' } });
    const id = headers.get('webhook-id');
    const timestamp = headers.get('webhook-timestamp');
    const signatures = headers.get('webhook-signature');
    // The one part that no signature covers.
    const subscriptionId = headers.get('x-mcp-subscription-id');
    if (!id || !timestamp || !signatures || !subscriptionId) return respond(400, 'A webhook header is missing');
    if (!/^\d+$/.test(timestamp) || Math.abs(Date.now() - Number(timestamp) * 1000) > TOLERANCE)
      return respond(401, 'The timestamp is not within five minutes of now');
    if (request.bodyUsed) throw badOption("the request's body", 'unread, since the signature covers its exact bytes');
    const body = await readBody(request).catch(() => respond(400, 'The body broke off'));
    if (body instanceof Response) return body;

    const found$ = fromAwaitable(() => findSecrets(subscriptionId, request));
    const found = (await firstValueFrom(found$, { defaultValue: null })) ?? [];
    checkValue('the result of secret()', found, SECRETS);
    const secrets = [found].flat();
    // A first delivery can overtake the news of its subscription, so the server is to try again.
    if (secrets.length === 0) return respond(503, 'The subscription is not known');
    const signer = await findSigner(await new Blob([`${id}.${timestamp}.`, body]).arrayBuffer(), signatures, secrets);
    if (!signer) return respond(401, 'No signature matches');

    const update = updateIn(parseObject(await body.text(), parseJson) ?? {}, id, subscriptionId, signer);
    if (update instanceof Response) return update;
    // An event that is replayed from a cursor may come under a new webhook-id. The signer counts, or one server could
    // use up the ids of another's subscription. A digest keeps each key short, and free of secrets.
    const identity = [signer, subscriptionId, update.type, update.type === 'event' ? update.eventId : id];
    const key = await sha256Of(new TextEncoder().encode(JSON.stringify(identity)));
    return once(key, () => onUpdate(update as WebhookUpdate<Data>, request));
  }

  /** A duplicate does not wait for the first: an edge runtime may never settle a promise of another request. */
  async function once(key: string, handle: () => unknown): Promise<Response> {
    const held = claims.get(key) ?? 0;
    if (held === 'handled') return respond(204);
    if (held > Date.now()) return respond(503, 'The delivery is still being handled');
    const claim = Date.now() + CLAIM_LASTS;
    claims.set(key, claim);
    try {
      await lastValueFrom(fromAwaitable(handle), { defaultValue: null });
      claims.set(key, 'handled');
      return respond(204);
    } finally {
      if (claims.get(key) === claim) claims.delete(key);
    }
  }

  return (request) =>
    receive(request).catch((error: unknown) => {
      fromAwaitable(() => onError?.(error)).subscribe(IGNORE);
      return respond(500, 'The delivery was not handled');
    });
}

/** What a delivery that `signer` has signed brings for the application, or else the answer to it. */
function updateIn(frame: JsonObject, id: string, subscriptionId: string, signer: string): WebhookUpdate | Response {
  const { type, name, challenge } = frame;
  const cursor = typeof frame.cursor === 'string' ? frame.cursor : null;
  const malformed = () => respond(400, 'The body is neither an event nor a control message');
  switch (type) {
    case undefined:
      if (typeof name !== 'string') return malformed();
      return {
        data: {},
        ...frame,
        type: 'event',
        subscriptionId,
        eventId: String(frame.eventId ?? '') || id,
        name,
        cursor,
      };
    case 'gap':
      return { type, subscriptionId, cursor };
    case 'terminated': {
      const hide = (text: string) => text.replaceAll(hiddenPartOf(signer), BLOT);
      const error = redactError(remoteError('the server ended the subscription', frame), hide);
      return { type, subscriptionId, cursor: null, error };
    }
    case 'verification':
      return typeof challenge === 'string' ? Response.json({ challenge }) : malformed();
    default:
      return respond(204);
  }
}

async function readBody({ body, headers }: Request): Promise<Blob | Response> {
  const tooLarge = () => respond(413, 'The body is over 256 KiB');
  if (Number(headers.get('content-length')) > MAX_BODY_BYTES) return tooLarge();
  if (!body) return new Blob();
  const reader = body.getReader();
  const chunks: BlobPart[] = [];
  let size = 0;
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    size += read.value.length;
    if (size > MAX_BODY_BYTES) {
      // Not awaited: the body of a cloned request settles this only once its twin is cancelled too.
      reader.cancel().catch(noop);
      return tooLarge();
    }
    chunks.push(read.value);
  }
  return new Blob(chunks);
}

function respond(status: number, text?: string): Response {
  return new Response(text, { status });
}
