// oidc-provider on a loopback port: `node oidc-server.mjs <public JWK of the client "with-key">`. It prints its issuer.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import Provider from 'oidc-provider';

const server = createServer();
await once(server.listen(0, '127.0.0.1'), 'listening');
const issuer = `http://127.0.0.1:${server.address().port}`;
const machine = { grant_types: ['client_credentials'], response_types: [], redirect_uris: [] };

const provider = new Provider(issuer, {
  clients: [
    { ...machine, client_id: 'with-secret', client_secret: 'a secret: 100% +odd' },
    {
      ...machine,
      client_id: 'with-key',
      token_endpoint_auth_method: 'private_key_jwt',
      jwks: { keys: [JSON.parse(process.argv[2])] },
    },
  ],
  cookies: { keys: [randomBytes(32).toString('hex')] },
  rotateRefreshToken: true,
  features: {
    clientCredentials: { enabled: true },
    registration: { enabled: true },
    dPoP: { enabled: true, nonceSecret: randomBytes(32), requireNonce: () => true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: (_context, audience) => ({
        audience,
        scope: 'tools:read tools:write',
        accessTokenFormat: 'jwt',
      }),
    },
  },
});
server.on('request', provider.callback());
console.log(issuer);
