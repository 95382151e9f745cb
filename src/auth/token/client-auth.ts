import type { JWK } from 'jose';
import { McpError } from '../../protocol/errors.js';
import { randomToken } from '../encoding.js';
import type { ClientIdentity } from '../options.js';
import { loadJose } from './jose.js';

export type Client = Omit<ClientIdentity, 'clientAuthMethod'> & { clientAuthMethod?: string };

interface ClientProof {
  fields: Record<string, string | undefined>;
  /** The credentials of HTTP Basic authentication. */
  basic?: string;
}

/** The usual algorithm for each type of key. A key imports only under one that fits it. */
const ALGORITHMS = ['ES256', 'RS256', 'ES384', 'ES512', 'EdDSA'];

/** What proves the client's identity in one token request. */
export async function proveClient(client: Client, supported: string[] | undefined, audience: string) {
  const { clientId = '', clientSecret, privateKey } = client;
  const proof: ClientProof = { fields: { client_id: clientId } };
  if (privateKey) {
    proof.fields.client_assertion_type = 'urn:ietf:params:oauth:client-assertion-type:jwt-bearer';
    proof.fields.client_assertion = await signAssertion(client, privateKey, audience);
  } else if (clientSecret) {
    const method = client.clientAuthMethod ?? secretMethod(supported);
    if (method === 'client_secret_post') proof.fields.client_secret = clientSecret;
    else if (method !== 'none') return { fields: {}, basic: basicCredentials(clientId, clientSecret) } as ClientProof;
  }
  return proof;
}

export function secretMethod(supported: string[] | undefined): string {
  const methods = ['client_secret_basic', 'client_secret_post', 'none'];
  return methods.find((method) => supported?.includes(method)) ?? 'client_secret_basic';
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
  throw new McpError(
    'config',
    `"privateKey" cannot sign with ${named ?? ALGORITHMS.join(', ')}. It must be a private JWK, or a PEM text of ` +
      'type PRIVATE KEY (PKCS #8), which `openssl pkcs8 -topk8 -nocrypt` makes from other types.',
  );
}
