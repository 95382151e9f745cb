import { noop } from '../../support/objects.js';
import type { GrantRequest } from '../flow.js';
import type { OAuthOptions } from '../options.js';
import { Entry } from '../store/entry.js';
import { Registration, type IssuedClient } from '../store/records.js';
import type { AuthStore } from '../store/store.js';
import { withoutSlash } from '../urls.js';
import { isReusable, register } from './registration.js';

/** Makes ready to take the redirect, at `preferred` if it can, and returns the redirect URI. */
type Prepare = (preferred?: string) => Promise<string>;

/** Picks who the client is to an authorization server: as configured, its metadata document, or a registration. */
export class Clients {
  constructor(
    private readonly options: OAuthOptions,
    private readonly store: AuthStore,
  ) {}

  /** No `client` means the configured one. */
  async choose(request: GrantRequest, prepare: Prepare): Promise<{ client?: IssuedClient; redirectUri: string }> {
    const { clientId, clientMetadataUrl } = this.options;
    const { issuer, readsClientMetadata } = request.target.authServer;
    if (clientId) return { redirectUri: await prepare() };
    if (clientMetadataUrl && readsClientMetadata) {
      return { client: { clientId: clientMetadataUrl }, redirectUri: await prepare() };
    }
    const entry = this.entry(issuer);
    return entry.exclusively(async () => {
      const stored = await entry.read();
      const known = stored && isReusable(stored, request.scopes) ? stored : undefined;
      // Many servers pin the port of a loopback redirect, so another port takes another registration.
      const redirectUri = await prepare(known?.redirectUri);
      const chosen = known?.redirectUri === redirectUri ? known : await register(request, redirectUri, this.options);
      await entry.write({ ...chosen, unfinished: chosen.unfinished + 1 });
      return { client: chosen.client, redirectUri };
    }, request.renewal.signal);
  }

  /** Notes whether the authorization server still knows a client. This is only a hint for the next login. */
  async note(issuer: string, client: IssuedClient | undefined, known: boolean): Promise<void> {
    if (!client) return;
    const entry = this.entry(issuer);
    const update = async () => {
      const stored = await entry.read();
      if (stored?.client.clientId !== client.clientId) return;
      await (known ? entry.write({ ...stored, unfinished: 0 }) : entry.remove());
    };
    await entry.exclusively(update).catch(noop);
  }

  private entry(issuer: string): Entry<Registration> {
    return new Entry(this.store, `client ${withoutSlash(issuer)} ${this.options.redirectUri ?? '-'}`, Registration);
  }
}
