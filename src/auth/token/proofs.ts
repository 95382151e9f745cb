// How a client proves who it is, and that a token is its own.
import type { JWK } from 'jose';
import { lazily } from '../../platform/load-module.js';
import { configError } from '../../protocol/errors.js';
import type { FetchResponse } from '../../transport/http/fetch.js';
import { encodeForm, randomToken, sha256 } from '../encoding.js';
import type { ClientIdentity } from '../options.js';
import { exchange, type Answer, type Renewal } from '../renewal.js';

const loadJose = lazily(() => import('jose'));

export type Client = Omit<ClientIdentity, 'clientAuthMethod'> & { clientAuthMethod?: string };

type Fields = Record<string, string | undefined>;

interface Sender {
  client: Client;
  /** One of those that `placementsFor` gives. */
  placement: string;
  /** For an assertion. */
  audience: string;
}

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

/** Posts a form, with the proof of who the client is. */
export async function postAsClient(
  renewal: Renewal,
  url: string,
  { client, placement, audience }: Sender,
  fields: Fields,
  moreHeaders?: Record<string, string>,
): Promise<Answer> {
  const { clientId = '', clientSecret = '', privateKey } = client;
  const basic =
    placement === BASIC || placement === BASIC_WITH_ID ? basicCredentials(clientId, clientSecret) : undefined;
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

export function secretMethod(supported: string[] | undefined): string {
  return [BASIC, POST, 'none'].find((method) => supported?.includes(method)) ?? BASIC;
}

function basicCredentials(id: string, secret: string): string {
  return btoa(`${encodeURIComponent(id)}:${encodeURIComponent(secret)}`);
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

/** A private JWK. It is stored with the tokens that are bound to it. */
export interface DpopKey {
  alg: string;
}

const DPOP_ALGORITHMS = ['ES256', 'ES384', 'ES512', 'PS256', 'RS256', 'EdDSA'];

export async function createDpopKey(supported: string[] | undefined): Promise<DpopKey> {
  const { exportJWK, generateKeyPair } = await loadJose();
  const alg = DPOP_ALGORITHMS.find((candidate) => supported?.includes(candidate)) ?? 'ES256';
  const { privateKey } = await generateKeyPair(alg, { extractable: true });
  return { ...(await exportJWK(privateKey)), alg };
}

/** Makes DPoP proofs (RFC 9449) for one party, with the last nonce that it gave. */
export class Prover {
  private nonce: string | undefined;

  /** Returns whether the response carries a nonce. */
  note({ headers }: Pick<FetchResponse, 'headers'>): boolean {
    const nonce = headers.get('dpop-nonce');
    if (nonce) this.nonce = nonce;
    return Boolean(nonce);
  }

  async prove(key: DpopKey, method: string, url: string, accessToken?: string): Promise<string> {
    const { SignJWT } = await loadJose();
    const { kty, crv, x, y, n, e } = key as JWK;
    const { origin, pathname } = new URL(url);
    const ath = accessToken && (await sha256(accessToken));
    return new SignJWT({ jti: randomToken(), htm: method, htu: origin + pathname, ath, nonce: this.nonce })
      .setProtectedHeader({ typ: 'dpop+jwt', alg: key.alg, jwk: { kty, crv, x, y, n, e } })
      .setIssuedAt()
      .sign(key);
  }
}
