import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** A way to the loopback server at `url`, on which what clients send can be held up, as a network may do. */
export async function valve(url) {
  const address = new URL(url);
  const target = Number(address.port);
  const sockets = [];
  let trigger;
  let held;
  const server = createServer((client) => {
    const upstream = connect(target, '127.0.0.1');
    sockets.push(client, upstream);
    const pass = (step) => (held ? held.push(step) : step());
    client.on('data', (chunk) => {
      if (trigger !== undefined && chunk.includes(trigger)) held ??= [];
      pass(() => upstream.write(chunk));
    });
    client.on('close', () => pass(() => upstream.end()));
    upstream.on('close', () => client.destroy()).pipe(client);
    for (const socket of [client, upstream]) socket.setNoDelay().on('error', () => {});
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  address.port = server.address().port;
  return {
    url: address.href,
    /** Holds up everything, from the first packet that has `text` in it. */
    shut(text = '') {
      trigger = text;
    },
    open() {
      const steps = held ?? [];
      [trigger, held] = [];
      steps.forEach((step) => step());
    },
    close() {
      server.close();
      sockets.forEach((socket) => socket.destroy());
    },
  };
}
