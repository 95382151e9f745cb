// Logins, refreshes and machine flows against a real authorization server, the oidc-provider package.
import { spawn } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { calculateJwkThumbprint, createRemoteJWKSet, EmbeddedJWK, jwtVerify } from 'jose';
import { clientCredentials, fileStore, oauth } from 'rx-mcp/auth';
import { call, connect, replyTo, RESOURCE_METADATA, site, tempFile, tokenOf } from '../auth/world.js';

const keys = generateKeyPairSync('ec', { namedCurve: 'P-256' });
let child;
let issuer;

beforeAll(async () => {
  const fixture = fileURLToPath(new URL('oidc-server.mjs', import.meta.url));
  const jwk = JSON.stringify(keys.publicKey.export({ format: 'jwk' }));
  child = spawn(process.execPath, [fixture, jwk], { stdio: ['ignore', 'pipe', 'ignore'] });
  for await (issuer of createInterface({ input: child.stdout })) if (issuer.startsWith('http')) break;
  child.stdout.resume();
});
afterAll(() => child.kill());

/** An MCP server that verifies each token's signature, audience and key binding. */
async function protectedServer() {
  const jwks = createRemoteJWKSet(new URL(`${issuer}/jwks`));
  const [seen, revoked] = [new Map(), new Set()];
  async function verify(request) {
    const { payload } = await jwtVerify(tokenOf(request), jwks, { issuer, audience: url });
    if (payload.cnf) {
      const { protectedHeader } = await jwtVerify(request.headers.dpop, EmbeddedJWK, { typ: 'dpop+jwt' });
      if ((await calculateJwkThumbprint(protectedHeader.jwk)) !== payload.cnf.jkt) return undefined;
    }
    if (revoked.has(payload.jti)) return undefined;
    seen.set(payload.jti, payload);
    return payload;
  }
  const server = await site({
    [RESOURCE_METADATA]: () => ({
      body: { resource: url, authorization_servers: [issuer], scopes_supported: ['tools:read'] },
    }),
    async '/mcp'(request) {
      if (request.method !== 'POST') return { status: 405 };
      const claims = await verify(request).catch(() => undefined);
      if (!claims) return { status: 401, headers: { 'www-authenticate': 'Bearer error="invalid_token"' } };
      const name = request.params.params?.name;
      if (name?.includes(':') && !claims.scope.split(' ').includes(name)) {
        return { status: 403, headers: { 'www-authenticate': `Bearer error="insufficient_scope", scope="${name}"` } };
      }
      return request.params.id === undefined ? { status: 202 } : { body: replyTo(request.params) };
    },
  });
  const url = `${server.origin}/mcp`;
  return { url, tokens: () => [...seen.values()], revokeAll: () => seen.forEach((_claims, id) => revoked.add(id)) };
}

/** A browser with cookies, whose user signs in and consents on the provider's own pages. */
function browser() {
  const cookies = new Map();
  async function go(url, body?) {
    const cookie = [...cookies].map((pair) => pair.join('=')).join('; ');
    const response = await fetch(url, { method: body ? 'POST' : 'GET', body, headers: { cookie }, redirect: 'manual' });
    for (const line of response.headers.getSetCookie()) cookies.set(...line.split(';')[0].split('='));
    const page = await response.text();
    const location = response.headers.get('location');
    if (location) return go(new URL(location, url));
    const prompt = /name="prompt" value="(\w+)"/.exec(page)?.[1];
    if (prompt) return go(url, new URLSearchParams({ prompt, login: 'user-1', password: 'any' }));
    if (String(url).startsWith(issuer)) throw new Error(`The provider showed: ${page.slice(-600)}`);
  }
  const user = {
    logins: 0,
    openUrl: (url) => {
      user.logins++;
      return go(url);
    },
  };
  return user;
}

test.each([false, true])('login, refreshes, a restart and a step-up (DPoP: %s)', async (dpop) => {
  const server = await protectedServer();
  const user = browser();
  const file = tempFile();
  const start = () => connect(server.url, oauth({ dpop, store: fileStore(file), openUrl: user.openUrl }));
  const clients = [start()];
  expect(await call(clients[0])).toBe('echo');
  expect(server.tokens()).toMatchObject([{ sub: 'user-1', scope: 'tools:read' }]);

  // The provider rotates refresh tokens, and ends the whole grant when one is used twice.
  clients.push(start());
  for (const count of [2, 3]) {
    server.revokeAll();
    await Promise.all(Array.from({ length: 50 }, (_, index) => call(clients[index % 2])));
    expect(server.tokens()).toHaveLength(count);
  }
  expect(user.logins).toBe(1);

  expect(await call(clients[1], 'tools:write')).toBe('tools:write');
  expect(server.tokens().at(-1).scope).toBe('tools:read tools:write');
  expect(server.tokens().map(({ cnf }) => Boolean(cnf))).toEqual(Array(4).fill(dpop));
});

test.each([
  { clientId: 'with-secret', clientSecret: 'a secret: 100% +odd' },
  { clientId: 'with-key', privateKey: keys.privateKey.export({ format: 'pem', type: 'pkcs8' }), dpop: true },
])('client credentials, $clientId', async (options) => {
  const server = await protectedServer();
  expect(await call(connect(server.url, clientCredentials({ ...options, issuer })))).toBe('echo');
  expect(server.tokens()).toMatchObject([{ client_id: options.clientId, scope: 'tools:read' }]);
});
