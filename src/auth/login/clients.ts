import { noop } from '../../support/objects.js';
import { unite } from '../challenge.js';
import type { GrantRequest } from '../flow.js';
import type { OAuthOptions } from '../options.js';
import { Entry } from '../store/entry.js';
import { Registration, type IssuedClient } from '../store/records.js';
import type { AuthStore } from '../store/store.js';
import { canonical, withoutSlash } from '../urls.js';
import { isReusable, register } from './registration.js';

const MOST_NOTED = 10;

/** No `client` means the configured one. */
export interface Choice {
  client?: IssuedClient;
  redirectUri: string;
}

interface Login extends GrantRequest {
  expiresAt: number;
  /** Makes ready to take the redirect, at `preferred` if it can, and returns the redirect URI. */
  prepare(preferred?: string): Promise<string>;
  /** Asks the provider. `undefined` if its answers do not tell. */
  isKnown(stored: Registration): Promise<boolean | undefined>;
}

/** Picks who the client is to an authorization server: as configured, its metadata document, or a registration. */
export class Clients {
  constructor(
    private readonly options: OAuthOptions,
    private readonly store: AuthStore,
  ) {}

  async choose(login: Login): Promise<Choice> {
    const { clientId, clientMetadataUrl } = this.options;
    const { issuer, readsClientMetadata } = login.target.authServer;
    if (clientId) return { redirectUri: await login.prepare() };
    if (clientMetadataUrl && readsClientMetadata) {
      return { client: { clientId: clientMetadataUrl }, redirectUri: await login.prepare() };
    }
    const [entry, usersCopy] = this.entries(issuer);
    return entry.exclusively(async () => {
      const stored = await entry.read();
      const copy = await usersCopy?.read();
      const fits = stored && isReusable(stored, login.scopes);
      const known =
        fits && (await (usersCopy ? keepsShared(stored, ownPart(stored, copy), login) : keepsOwn(stored, login)));
      // Many servers pin the port of a loopback redirect, so another port takes another registration.
      const redirectUri = await login.prepare(known ? stored.redirectUri : undefined);
      const chosen =
        known && stored.redirectUri === redirectUri
          ? stored
          : await register({ ...login, scopes: unite(stored?.scopes, login.scopes) }, redirectUri, this.options);
      await entry.write(withBegun(chosen, login));
      await usersCopy?.write(withBegun(ownPart(chosen, copy), login));
      return { client: chosen.client, redirectUri };
    }, login.renewal.signal);
  }

  /** Notes whether the authorization server still knows a client. This is only a hint for the next login. */
  async note(issuer: string, client: IssuedClient | undefined, known: boolean): Promise<void> {
    if (!client) return;
    const update = async (entry: Entry<Registration>) => {
      const stored = await entry.read();
      if (stored?.client.clientId !== client.clientId) return;
      await (known ? entry.write(withNoneBegun(stored)) : entry.remove());
    };
    for (const entry of this.entries(issuer)) await entry?.exclusively(() => update(entry)).catch(noop);
  }

  /** Where the registration is, and where one that is shared has this user's logins counted. */
  private entries(issuer: string): [Entry<Registration>, Entry<Registration>?] {
    const { store, options } = this;
    const { registrationStore = store, redirectUri = '-' } = options;
    const entryIn = (each: AuthStore) => new Entry(each, `client ${withoutSlash(issuer)} ${redirectUri}`, Registration);
    return registrationStore === store ? [entryIn(store)] : [entryIn(registrationStore), entryIn(store)];
  }
}

/**
 * A provider that has forgotten a client says so to the person and never redirects, so all that shows here is a login
 * that does not finish. In doubt, one user's registration is cheap to replace.
 */
async function keepsOwn(stored: Registration, login: Login): Promise<boolean> {
  return failuresIn(stored, login) === 0 || (await login.isKnown(stored)) === true;
}

/** Of many users some always walk away, so in doubt it is kept until the same user has failed twice. */
async function keepsShared(stored: Registration, usersCopy: Registration, login: Login): Promise<boolean> {
  return stored.unfinished === 0 || ((await login.isKnown(stored)) ?? failuresIn(usersCopy, login) < 2);
}

/** A login to another server may still be under way. */
function failuresIn({ begun, unfinished }: Registration, { renewal }: Login): number {
  const server = canonical(renewal.server);
  return begun?.filter((each) => each.server === server || each.expiresAt <= Date.now()).length ?? unfinished;
}

function ownPart(shared: Registration, copy: Registration | undefined): Registration {
  return copy?.client.clientId === shared.client.clientId ? copy : withNoneBegun(shared);
}

function withBegun(registration: Registration, { renewal, expiresAt }: Login): Registration {
  const begun = [...(registration.begun ?? []), { server: canonical(renewal.server), expiresAt }];
  return { ...registration, unfinished: registration.unfinished + 1, begun: begun.slice(-MOST_NOTED) };
}

function withNoneBegun(registration: Registration): Registration {
  return { ...registration, unfinished: 0, begun: undefined };
}
