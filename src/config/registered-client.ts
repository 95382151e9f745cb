import { fieldsOf } from '../support/objects.js';
import { lookUp, textOf } from './tree.js';

/** A client that was registered with an authorization server beforehand, as options of `oauth()`. */
export interface RegisteredClient {
  clientId: string;
  clientSecret?: string;
  issuer?: string;
  redirectUri?: string;
  scopes?: string[];
}

/** The one that an entry's `oauth` names, in the words of any host. */
export function registeredClientIn(oauth: unknown): RegisteredClient | undefined {
  const text = (...keys: string[]) => [lookUp(oauth, ...keys)].flat().map(textOf).join(' ').trim() || undefined;
  const [clientId, port] = [text('clientId'), text('callbackPort')];
  if (!clientId) return undefined;
  // The provider knows the address that the host uses: Codex's has the number, and Claude Code's the name.
  const host = 'client_id' in fieldsOf(oauth) ? '127.0.0.1' : 'localhost';
  const callback = text('redirectUri', 'callbackUrl') ?? `http://${host}/callback`;
  return {
    clientId,
    clientSecret: text('clientSecret'),
    issuer: text('issuer'),
    redirectUri: port ? callback.replace(/^http:\/\/[^/:]+(?=\/)/, `$&:${port}`) : callback,
    scopes: text('scopes')?.split(/\s+/),
  };
}

export function namesClient({ key, value }: { key: string; value: unknown }): boolean {
  return key === 'oauth' && registeredClientIn(value) !== undefined;
}
