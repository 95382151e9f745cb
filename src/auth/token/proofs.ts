// How a client proves who it is, and that a token is its own.
import type { JWK } from 'jose';
import { lazily } from '../../platform/load-module.js';
import { configError } from '../../protocol/errors.js';
import { encodeForm, randomToken, sha256 } from '../encoding.js';
import { exchange, type Answer } from '../exchange.js';
import type { ClientIdentity } from '../options.js';
import type { Renewal } from '../renewal.js';

const loadJose = lazily(() => import('jose'));

export type Client = Omit<ClientIdentity, 'clientAuthMethod'> & { clientAuthMethod?: string };

export type Fields = Record<string, string | undefined>;

const BASIC = 'client_secret_basic';
const POST = 'client_secret_post';
/** Some providers look for `client_id` in the form whatever the method, and others refuse to find it twice. */
const BASIC_WITH_ID = 'client_secret_basic with client_id';
const SECRET_FIELDS = [
  'code',
  'code_verifier',
  'token',
  'refresh_token',
  'assertion',
  'subject_token',
  'client_assertion',
];

/** The usual algorithm for each type of key. A key imports only under one that fits it. */
const ALGORITHMS = ['ES256', 'RS256', 'ES384', 'ES512', 'EdDSA'];

/** Where the client's credentials may go in a request, the likeliest first. */
export function placementsFor({ clientSecret, privateKey, clientAuthMethod }: Client, supported?: string[]): string[] {
  if (privateKey) return ['private_key_jwt'];
  const method = clientSecret ? (clientAuthMethod ?? secretMethod(supported)) : 'none';
  if (method === 'none') return [method];
  return method === POST ? [POST, BASIC, BASIC_WITH_ID] : [BASIC, BASIC_WITH_ID, POST];
}

/** Posts a form, with the proof of who the client is. `audience` is for an assertion. */
export async function postAsClient(
  renewal: Renewal,
  url: string,
  client: Client,
  placement: string,
  audience: string,
  fields: Fields,
  moreHeaders?: Record<string, string>,
): Promise<Answer> {
  const { clientId = '', clientSecret = '', privateKey } = client;
  const basic =
    placement.startsWith(BASIC) && btoa(`${encodeURIComponent(clientId)}:${encodeURIComponent(clientSecret)}`);
  const form: Fields = {
    ...fields,
    ...(placement !== BASIC && { client_id: clientId }),
    ...(placement === POST && { client_secret: clientSecret }),
    ...(privateKey && {
      client_assertion_type: 'urn:ietf:params:oauth:client-assertion-type:jwt-bearer',
      client_assertion: await signAssertion(client, privateKey, audience),
    }),
  };
  renewal.conceal(clientSecret, basic, ...SECRET_FIELDS.map((name) => form[name]));
  const headers = {
    'content-type': 'application/x-www-form-urlencoded',
    ...(basic && { authorization: `Basic ${basic}` }),
    ...moreHeaders,
  };
  return exchange(renewal, url, { method: 'POST', headers, body: encodeForm(form).toString() });
}

export function secretMethod(supported?: string[]): string {
  return [BASIC, POST, 'none'].find((method) => supported?.includes(method)) ?? BASIC;
}

async function signAssertion(client: Client, privateKey: string | JWK, audience: string): Promise<string> {
  const { importJWK, importPKCS8, SignJWT } = await loadJose();
  const jwk = typeof privateKey === 'string' ? undefined : privateKey;
  const named = client.algorithm ?? jwk?.alg;
  for (const alg of named ? [named] : ALGORITHMS) {
    try {
      const key = await (jwk ? importJWK(jwk, alg) : importPKCS8((privateKey as string).trim(), alg));
      return await new SignJWT({ iss: client.clientId, sub: client.clientId, aud: audience, jti: randomToken() })
        .setProtectedHeader({ alg, kid: client.keyId ?? jwk?.kid })
        .setIssuedAt()
        .setExpirationTime('5m')
        .sign(key);
    } catch {
      continue;
    }
  }
  throw configError(
    `"privateKey" cannot sign with ${named ?? ALGORITHMS.join(', ')}. It must be a private JWK, or a PEM text of ` +
      'type PRIVATE KEY (PKCS #8), which `openssl pkcs8 -topk8 -nocrypt` makes from other types.',
  );
}

const DPOP_ALGORITHMS = ['ES256', 'ES384', 'ES512', 'PS256', 'RS256', 'EdDSA'];

/** A private JWK. It is stored with the tokens that are bound to it. */
export async function createDpopKey(supported?: string[]) {
  const { exportJWK, generateKeyPair } = await loadJose();
  const alg = DPOP_ALGORITHMS.find((candidate) => supported?.includes(candidate)) ?? 'ES256';
  const { privateKey } = await generateKeyPair(alg, { extractable: true });
  return { ...(await exportJWK(privateKey)), alg };
}

/** RFC 9449. `nonce` is the last that the receiver has given. */
export async function proveDpop(
  key: JWK & { alg: string },
  method: string,
  url: string,
  nonce?: string,
  accessToken?: string,
) {
  const { SignJWT } = await loadJose();
  const { alg, kty, crv, x, y, n, e } = key;
  const { origin, pathname } = new URL(url);
  const ath = accessToken && (await sha256(accessToken));
  return new SignJWT({ jti: randomToken(), htm: method, htu: origin + pathname, ath, nonce })
    .setProtectedHeader({ typ: 'dpop+jwt', alg, jwk: { kty, crv, x, y, n, e } })
    .setIssuedAt()
    .sign(key);
}
