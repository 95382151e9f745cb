// A stand-in for an identity provider, so that the example runs offline. It believes the cookie `user`.
import { createHash, randomUUID } from 'node:crypto';
import { text } from 'node:stream/consumers';

/** Returns the user whose token a request has. Any other request it answers itself. */
export function toyLogins() {
  const codes = new Map();
  const users = new Map();

  const routes = {
    '/.well-known/oauth-protected-resource/mcp': ({ origin }) => ({
      resource: `${origin}/mcp`,
      authorization_servers: [origin],
    }),
    '/.well-known/oauth-authorization-server': ({ origin }) => ({
      issuer: origin,
      authorization_endpoint: `${origin}/authorize`,
      token_endpoint: `${origin}/token`,
      registration_endpoint: `${origin}/register`,
      code_challenge_methods_supported: ['S256'],
    }),
    '/register': () => ({ client_id: randomUUID() }),
    '/authorize'({ searchParams: query }, request, response) {
      const code = randomUUID();
      codes.set(code, {
        user: /\buser=(\w+)/.exec(request.headers.cookie)?.[1],
        challenge: query.get('code_challenge'),
      });
      const location = `${query.get('redirect_uri')}?${new URLSearchParams({ code, state: query.get('state') })}`;
      response.writeHead(302, { location });
      return {};
    },
    async '/token'(_url, request, response) {
      const form = new URLSearchParams(await text(request));
      const { user, challenge } = codes.get(form.get('code')) ?? {};
      const proof = createHash('sha256')
        .update(form.get('code_verifier') ?? '')
        .digest('base64url');
      if (!codes.delete(form.get('code')) || proof !== challenge) {
        response.writeHead(400);
        return { error: 'invalid_grant' };
      }
      const token = `token-${randomUUID()}`;
      users.set(`Bearer ${token}`, user);
      return { access_token: token, token_type: 'Bearer' };
    },
  };

  return async (request, response) => {
    const url = new URL(request.url, `http://${request.headers.host}`);
    const route = routes[url.pathname];
    const user = users.get(request.headers.authorization);
    if (route) response.end(JSON.stringify(await route(url, request, response)));
    else if (!user) response.writeHead(401, { 'www-authenticate': 'Bearer' }).end();
    return route ? undefined : user;
  };
}
