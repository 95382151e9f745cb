import type { JWK } from 'jose';
import type { FetchResponse } from '../../transport/http/fetch.js';
import { randomToken, sha256 } from '../encoding.js';
import { loadJose } from './jose.js';

/** A private JWK. It is stored with the tokens that are bound to it. */
export interface DpopKey {
  alg: string;
}

const ALGORITHMS = ['ES256', 'ES384', 'ES512', 'PS256', 'RS256', 'EdDSA'];

export async function createDpopKey(supported: string[] | undefined): Promise<DpopKey> {
  const { exportJWK, generateKeyPair } = await loadJose();
  const alg = ALGORITHMS.find((candidate) => supported?.includes(candidate)) ?? 'ES256';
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
