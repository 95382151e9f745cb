// The host's back end. It has two origins: one for its own page, and one for the sandbox that the app runs in.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { appOf } from 'rx-mcp/apps';
import { policyOf } from './policy.mjs';

const PAGE = '<!doctype html><title>MCP Apps</title><h1>An app</h1><script type="module" src="/page.js"></script>';
const SANDBOX = readFileSync(new URL('sandbox.html', import.meta.url));

/** Calls a tool as a model would, and serves its app. A real host keeps one for each user and call, behind a login. */
export async function startHost(hub, call) {
  const app = await appOf(hub, call.name);
  if (!app) throw new Error(`${call.name} has no app.`);
  const result = await hub.promises.callTool(call);
  const script = await bundle('page.js');

  const site = await listen(async (request, response) => {
    if (request.method === 'POST') return answer(request, response);
    if (request.url === '/page.js') return send(response, 'text/javascript', script);
    const policy = `default-src 'self'; frame-src ${sandbox.origin}; frame-ancestors 'none'`;
    send(response, 'text/html', PAGE, { 'content-security-policy': policy });
  });
  // The policy is a header, and the back end chooses it, so nothing in the browser can loosen it.
  const sandbox = await listen((_request, response) =>
    send(response, 'text/html', SANDBOX, { 'content-security-policy': policyOf(app.csp, site.origin) }),
  );

  const { html, csp } = app;
  const routes = new Map([
    ['/open', () => ({ html, csp, sandbox: sandbox.origin, input: call.arguments, result })],
    ['/call-tool', app.callTool],
    ['/read-resource', app.readResource],
  ]);

  async function answer(request, response) {
    const route = routes.get(request.url);
    // Only the host's page may ask: not another site, and not the app itself.
    if (!route || request.headers.origin !== site.origin) return response.writeHead(403).end();
    const left = new AbortController();
    response.on('close', () => left.abort());
    const reply = await json(request)
      .then(async (params) => ({ value: await route(params, { signal: left.signal }) }))
      // A message may name the host's servers and files, so the app is told the reason alone.
      .catch(({ reason = 'bad-request' }) => ({ reason }));
    send(response, 'application/json', JSON.stringify(reply));
  }

  return { origin: site.origin, close: () => Promise.all([site.close(), sandbox.close()]) };
}

function send(response, type, body, headers) {
  response.writeHead(200, { 'content-type': `${type}; charset=utf-8`, ...headers }).end(body);
}

async function listen(handle) {
  const server = createServer(handle);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { origin: `http://127.0.0.1:${server.address().port}`, close: () => once(server.close(), 'close') };
}

async function bundle(file) {
  const entryPoints = [fileURLToPath(new URL(file, import.meta.url))];
  const { outputFiles } = await build({ entryPoints, bundle: true, format: 'esm', write: false });
  return outputFiles[0].text;
}
