// An MCP server and its authorization server, on two loopback ports. Specs bend either through `on` and the fields.
import { createHash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { firstValueFrom } from 'rxjs';
import { McpAsyncClient } from 'rx-mcp';
import { oauth } from 'rx-mcp/auth';
import '../support/time-apart.js';

const cleanups = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

export const RESOURCE_METADATA = '/.well-known/oauth-protected-resource/mcp';
export const ISSUER_METADATA = '/.well-known/oauth-authorization-server';

export function tempFile() {
  const folder = mkdtempSync(join(tmpdir(), 'rx-mcp-auth-'));
  cleanups.push(() => rmSync(folder, { recursive: true, force: true }));
  return join(folder, 'auth.json');
}

/** A route returns `{ status, headers, body }`, or nothing to leave the request to the route that it replaced. */
export async function site(routes = {}, port = 0) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const url = new URL(incoming.url, origin);
    const body = await text(incoming);
    const params = body.startsWith('{')
      ? JSON.parse(body)
      : Object.fromEntries(new URLSearchParams(body || url.search));
    const request = { method: incoming.method, path: url.pathname, headers: incoming.headers, params, response };
    requests.push(request);
    const answer = (await routes[url.pathname]?.(request)) ?? { status: 404 };
    if (response.headersSent) return;
    response.writeHead(answer.status ?? 200, { 'content-type': 'application/json', ...answer.headers });
    response.end(typeof answer.body === 'string' ? answer.body : JSON.stringify(answer.body));
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  const origin = `http://127.0.0.1:${server.address().port}`;
  const close = () => {
    server.close();
    server.closeAllConnections();
  };
  cleanups.push(close);
  return {
    origin,
    requests,
    close,
    at: (path) => requests.filter((request) => request.path === path),
    on(path, route) {
      const before = routes[path];
      routes[path] = async (request) => (await route(request, before)) ?? before?.(request);
    },
  };
}

/** Pins redirect URIs, checks PKCE, and takes each refresh token once. */
export async function identityProvider() {
  const codes = new Map();
  const refreshTokens = new Map();
  const denied = (error) => ({ status: 400, body: { error } });
  const issue = (scope, { headers }, refreshable) => {
    const body = { access_token: `at-${randomUUID()}`, token_type: headers.dpop ? 'DPoP' : 'Bearer', expires_in: 3600 };
    idp.accessTokens.set(body.access_token, scope?.split(' ') ?? []);
    if (refreshable) {
      body.refresh_token = `rt-${randomUUID()}`;
      refreshTokens.set(body.refresh_token, scope);
    }
    return { body };
  };
  const idp = {
    ...(await site({
      [ISSUER_METADATA]: () => ({ body: idp.metadata }),
      '/register'({ params }) {
        const client_id = `client-${randomUUID()}`;
        idp.clients.set(client_id, params.redirect_uris);
        return { status: 201, body: { ...params, client_id } };
      },
      '/authorize'({ params }) {
        const pinned = idp.clients.get(params.client_id);
        if (params.client_id.startsWith('client-') && !pinned?.includes(params.redirect_uri)) return { status: 400 };
        const code = `code-${randomUUID()}`;
        codes.set(code, params);
        const query = new URLSearchParams({ code, state: params.state, ...idp.redirectParams });
        return { status: 302, headers: { location: `${params.redirect_uri}?${query}` } };
      },
      '/token'(request) {
        const { grant_type, code, code_verifier, redirect_uri, refresh_token, scope } = request.params;
        if (grant_type === 'refresh_token') {
          const granted = refreshTokens.get(refresh_token);
          return refreshTokens.delete(refresh_token) ? issue(granted, request, true) : denied('invalid_grant');
        }
        if (grant_type !== 'authorization_code') return issue(scope, request, false);
        const asked = codes.get(code);
        const challenge = createHash('sha256').update(code_verifier).digest('base64url');
        const valid = codes.delete(code) && asked.code_challenge === challenge && asked.redirect_uri === redirect_uri;
        return valid ? issue(asked.scope, request, true) : denied('invalid_grant');
      },
    })),
    clients: new Map(),
    accessTokens: new Map(),
    refreshTokens,
    redirectParams: {},
    grants: () => idp.at('/token').map(({ params }) => params.grant_type),
    logins: () => idp.at('/authorize').map(({ params }) => params),
  };
  idp.metadata = {
    issuer: idp.origin,
    authorization_endpoint: `${idp.origin}/authorize`,
    token_endpoint: `${idp.origin}/token`,
    registration_endpoint: `${idp.origin}/register`,
    code_challenge_methods_supported: ['S256'],
  };
  return idp;
}

export function replyTo({ id, method, params }) {
  const results = {
    initialize: { protocolVersion: '2025-11-25', capabilities: { tools: {} }, serverInfo: { name: 's', version: '1' } },
    ping: {},
    'tools/list': { tools: [] },
    'tools/call': { content: [{ type: 'text', text: params?.name }] },
  };
  const result = results[method];
  return { jsonrpc: '2.0', id, ...(result ? { result } : { error: { code: -32601, message: 'Method not found' } }) };
}

export const tokenOf = ({ headers }) => headers.authorization?.split(' ')[1];

/** A tool whose name has a colon needs the scope of that name. */
export async function world(given?) {
  const idp = given ?? (await identityProvider());
  const challenge = (status, params) => ({ status, headers: { 'www-authenticate': `Bearer ${params}` } });
  const server = await site({
    [RESOURCE_METADATA]: () => ({ body: server.metadata }),
    '/mcp'(request) {
      const scopes = idp.accessTokens.get(tokenOf(request));
      if (!scopes) return challenge(401, `resource_metadata="${server.origin}${RESOURCE_METADATA}"`);
      if (request.method !== 'POST') return { status: 405 };
      const name = request.params.params?.name;
      if (name?.includes(':') && !scopes.includes(name))
        return challenge(403, `error="insufficient_scope", scope="${name}"`);
      if (request.params.id === undefined) return { status: 202 };
      return { body: replyTo(request.params), headers: { 'mcp-session-id': 'one-session' } };
    },
  });
  const url = `${server.origin}/mcp`;
  server.metadata = { resource: url, authorization_servers: [idp.origin] };
  return { idp, server, url };
}

/** What a browser does with a user who consents. */
export const visit = (url) => fetch(url).then((response) => response.text());
export const redirectOf = async (url) => (await fetch(url, { redirect: 'manual' })).headers.get('location');
export const login = (options = {}) => oauth({ openUrl: visit, ...options });

export function connect(server, auth, options = {}) {
  const client = new McpAsyncClient(typeof server === 'string' ? { url: server } : server, {
    auth,
    retry: false,
    ...options,
  });
  cleanups.push(() => client.close());
  return client;
}

export const call = (client, name = 'echo', options?) =>
  firstValueFrom(client.callTool({ name, arguments: {} }, options)).then((result) => result.content[0].text);

export const failure = (promise) =>
  promise.then(
    (value) => Promise.reject(new Error(`Expected a failure, got ${value}`)),
    (error) => error,
  );

export async function until(condition) {
  for (let tries = 0; !(await condition()); tries++) {
    if (tries === 4000) throw new Error(`It never came true: ${condition}`);
    await new Promise((resolve) => setTimeout(resolve, 5));
  }
}

/** A promise with its resolver attached. */
export function gate() {
  let open;
  return Object.assign(new Promise((resolve) => (open = resolve)), { open });
}
