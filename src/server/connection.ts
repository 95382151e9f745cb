import { isJSONRPCRequest, type Server, type Transport } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { Subscription } from 'rxjs';
import { fieldsOf } from '../support/objects.js';
import { createServer, listen, notify, type Offer } from './handlers.js';

/** Serves a client of either era on a channel of its own. Closing the result ends that, and it closes when the client leaves. */
export function serveConnection(offer: Offer, transport: Transport, context: unknown): Subscription {
  let server: Server | undefined;
  const handle = serveStdio(({ era }) => (server = createServer(offer, era === 'modern', () => context)), {
    transport,
  });
  const connection = new Subscription(() => void handle.close());
  const streams = new Map<unknown, Subscription>();
  const { onmessage, onclose } = transport;

  transport.onclose = () => {
    onclose?.();
    connection.unsubscribe();
  };
  // The official package answers `subscriptions/listen` itself, and does not say what it was asked for.
  transport.onmessage = (message) => {
    const { method, params } = fieldsOf(message);
    if (method === 'notifications/cancelled') streams.get(fieldsOf(params).requestId)?.unsubscribe();
    if (method !== 'subscriptions/listen' || !isJSONRPCRequest(message)) return onmessage?.(message);

    const stream = new Subscription(() => streams.delete(message.id));
    streams.set(message.id, stream);
    connection.add(stream);
    void listen(offer, message, context, stream, (event) => server && notify(server, event)).then(
      () => stream.closed || onmessage?.(message),
    );
  };
  return connection;
}
