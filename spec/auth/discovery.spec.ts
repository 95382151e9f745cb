import { jest } from '@jest/globals';
import fc from 'fast-check';
import { bearer, oauth } from 'rx-mcp/auth';
import { parseChallenge } from '../../src/auth/challenge.js';
import { call, connect, failure, ISSUER_METADATA, login, RESOURCE_METADATA, tokenOf, world } from './world.js';

describe('discovery copes with', () => {
  test.each([
    [
      'a slash after the advertised issuer',
      ({ server, idp }) => (server.metadata.authorization_servers = [`${idp.origin}/`]),
    ],
    [
      'a slash after the published issuer',
      ({ idp }) => {
        idp.metadata.issuer = `${idp.origin}/`;
        idp.redirectParams.iss = idp.metadata.issuer;
      },
    ],
    [
      'a 401 without a challenge',
      ({ server }) => server.on('/mcp', (request) => (tokenOf(request) ? undefined : { status: 401 })),
    ],
    [
      'well-known URLs that refuse before one that works',
      ({ server, idp }) => {
        server.on(RESOURCE_METADATA, () => ({ status: 401 }));
        server.on('/.well-known/oauth-protected-resource', () => ({ body: server.metadata }));
        idp.on(ISSUER_METADATA, () => ({ status: 403 }));
        idp.on('/.well-known/openid-configuration', () => ({ body: idp.metadata }));
      },
    ],
    [
      'a web page in place of a document, and a redirect',
      ({ idp }) => {
        idp.on(ISSUER_METADATA, () => ({ body: '<!doctype html>' }));
        idp.on('/.well-known/openid-configuration', () => ({ status: 301, headers: { location: '/moved' } }));
        idp.on('/moved', () => ({ body: idp.metadata }));
      },
    ],
    [
      'null fields',
      ({ server, idp }) => {
        server.metadata.scopes_supported = null;
        Object.assign(idp.metadata, { scopes_supported: null, token_endpoint_auth_methods_supported: null });
      },
    ],
  ])('%s', async (_habit, bend) => {
    const setting = await world();
    bend(setting);
    expect(await call(connect(setting.url, login()))).toBe('echo');
  });
});

test('the resource is sent exactly as published', async () => {
  const { idp, server, url } = await world();
  server.metadata.resource = server.origin;
  await call(connect(url, login()));
  expect([idp.logins()[0].resource, idp.at('/token')[0].params.resource]).toEqual([server.origin, server.origin]);
});

test.each([
  [
    'an issuer with a tenant path',
    ({ idp }) => {
      idp.metadata.issuer = `${idp.origin}/tenant`;
      return { issuer: idp.metadata.issuer };
    },
    ({ idp }) => [`"${idp.origin}"`, `"${idp.origin}/tenant"`],
  ],
  [
    'another resource',
    ({ server }) => {
      server.metadata.resource = `${server.origin}/m`;
      return { resource: server.metadata.resource };
    },
    ({ server }) => [`${server.origin}/mcp`, `"${server.origin}/m"`],
  ],
  [
    'silence about PKCE',
    ({ idp }) => ({ assumePkce: delete idp.metadata.code_challenge_methods_supported }),
    () => ['S256'],
  ],
])('%s is refused, until the override that the error names is set for that server', async (_habit, bend, shown) => {
  const setting = await world();
  const { idp, url } = setting;
  const override = bend(setting);
  const [[name, value]] = Object.entries(override);
  const { message } = await failure(call(connect(url, login({ overrides: { [`${url}/other`]: override } }))));
  for (const part of shown(setting)) expect(message).toContain(part);
  expect(message).toContain(`overrides: { "${url}": { ${name}: ${JSON.stringify(value)} } }`);
  expect(idp.at('/register')).toEqual([]);
  expect(await call(connect(url, login({ overrides: { [url]: override } })))).toBe('echo');
});

describe('URLs from metadata', () => {
  const url = 'https://mcp.example/mcp';
  const issuer = 'https://id.example';

  /** A network of two hosts that exists only in this function. */
  async function attempt({ named, issuers = [issuer], metadata = {}, moved, server = url, auth }, options = {}) {
    const fetched = [];
    const openUrl = jest.fn(() => Promise.reject(new Error('opened')));
    const fetch = async (to) => {
      fetched.push(to);
      if (to === server) {
        return new Response('', {
          status: 401,
          headers: named ? { 'www-authenticate': `Bearer resource_metadata="${named}"` } : {},
        });
      }
      if (to === `https://mcp.example${RESOURCE_METADATA}` && !named) {
        return moved ? Response.redirect(moved) : Response.json({ resource: url, authorization_servers: issuers });
      }
      if (to !== issuer + ISSUER_METADATA) return new Response('', { status: 404 });
      const endpoints = { authorization_endpoint: `${issuer}/a`, token_endpoint: `${issuer}/t` };
      return Response.json({ issuer, code_challenge_methods_supported: ['S256'], ...endpoints, ...metadata });
    };
    auth ??= oauth({ openUrl, redirectUri: 'https://app.example/', ...options });
    const { message } = await failure(call(connect(server, auth, { fetch })));
    const strays = fetched.filter((to) => !/^https:\/\/(mcp|id)\.example\//.test(to));
    return { message, strays, opened: openUrl.mock.calls.length };
  }

  test.each([
    'http://id.example/x',
    'http://127.0.0.1:8080/x',
    'https://localhost./x',
    'https://2130706433/x',
    'https://10.1.2.3/x',
    'https://169.254.1.1/x',
    'https://[::ffff:7f00:1]/x',
    'https://[fd00::1]/x',
    'https://user:word@other.example/x',
    'file:///tmp/x',
    'javascript:alert(1)',
  ])('%s is neither fetched nor opened', async (bad) => {
    const places = [{ named: bad }, { moved: bad }, { issuers: [bad] }];
    for (const field of ['authorization_endpoint', 'registration_endpoint', 'token_endpoint']) {
      places.push({ metadata: { registration_endpoint: `${issuer}/r`, [field]: bad } });
    }
    for (const place of places) {
      expect(await attempt(place)).toEqual({ message: expect.stringContaining('was not used'), strays: [], opened: 0 });
    }
  });

  test('a private origin can be trusted for one server', async () => {
    const overrides = { [url]: { trustedOrigins: ['https://10.1.2.3'] } };
    const { strays } = await attempt({ issuers: ['https://10.1.2.3'] }, { overrides });
    expect(strays[0]).toBe(`https://10.1.2.3${ISSUER_METADATA}`);
  });

  test('a server on plain http gets no credentials', async () => {
    const server = 'http://mcp.example/mcp';
    const message = expect.stringContaining('neither https nor loopback');
    expect(await attempt({ server })).toEqual({ message, strays: [server, server], opened: 0 });
    expect(await attempt({ server, auth: bearer('a-token') })).toEqual({ message, strays: [], opened: 0 });
  });
});

describe('WWW-Authenticate', () => {
  test.each([
    ['Basic realm="a, scope=b", scope="c", Bearer scope="d e"', { scopes: ['d', 'e'], demandsDpop: false }],
    [
      'bearer resource_metadata=https://a.example/m?x=1 error=invalid_token',
      { resourceMetadata: 'https://a.example/m?x=1' },
    ],
    ['DPoP algs="ES256", error="use_dpop_nonce"', { demandsDpop: true, demandsNonce: true }],
    ['Negotiate abc==, Bearer ERROR = "insufficient_scope", DPoP', { error: 'insufficient_scope', demandsDpop: false }],
  ])('%s', (header, expected) => expect(parseChallenge(header)).toMatchObject(expected));

  test('a quoted value stays one value, whatever it holds', () => {
    const quote = (value) => `"${value.replace(/["\\]/g, '\\$&')}"`;
    const property = fc.property(fc.string(), fc.string(), (realm, location) => {
      const challenge = parseChallenge(
        `Bearer realm=${quote(`${realm}", scope="x`)}, resource_metadata=${quote(location)}`,
      );
      expect(challenge).toMatchObject({ resourceMetadata: location, scopes: [] });
    });
    fc.assert(property, { seed: 1 });
  });
});
