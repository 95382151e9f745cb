import { once } from 'node:events';
import { createServer, request as forward } from 'node:http';
import { pipeline } from 'node:stream';

export interface CorsPolicy {
  /** Default: whichever are asked for. */
  allowHeaders?: string;
  exposeHeaders?: string;
  /** Whether a route has CORS at all. Default: all do. */
  covers?(method: string, path: string): boolean;
}

/** Puts CORS in front of a loopback server. */
export async function corsFront(target: string, policy: CorsPolicy = {}) {
  const { allowHeaders, exposeHeaders = 'mcp-session-id', covers = () => true } = policy;
  const front = createServer((request, response) => {
    const { method, url, headers } = request;
    if (covers(headers['access-control-request-method'] ?? method, url)) {
      response.setHeader('access-control-allow-origin', '*');
      response.setHeader('access-control-allow-methods', 'GET, POST, DELETE');
      response.setHeader(
        'access-control-allow-headers',
        allowHeaders ?? headers['access-control-request-headers'] ?? '',
      );
      response.setHeader('access-control-expose-headers', exposeHeaders);
    }
    if (method === 'OPTIONS') return void response.writeHead(204).end();
    const upstream = forward(new URL(url, target), { method, headers, agent: false }, (answer) => {
      const { connection, ...rest } = answer.headers;
      response.writeHead(answer.statusCode, rest).flushHeaders();
      pipeline(answer, response, () => {});
    });
    request.pipe(upstream).on('error', () => response.destroy());
    response.on('close', () => upstream.destroy());
  });
  await once(front.listen(0, '127.0.0.1'), 'listening');
  const url = Object.assign(new URL(target), { port: front.address().port }).href;
  return { url, stop: () => front.close().closeAllConnections() };
}
