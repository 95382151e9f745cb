import type { AuthProvider } from '../transport/http/auth-provider.js';
import { failingAs } from '../transport/http/http-client.js';
import { authorize } from './authorize.js';
import type { FlowName } from './check-options.js';
import { Credentials } from './credentials.js';
import type { Flow } from './flow.js';
import { meetChallenge } from './late-challenge.js';
import type { FlowOptions } from './options.js';
import { Entry } from './store/entry.js';
import { holderOf, Tokens } from './store/records.js';
import type { AuthStore } from './store/store.js';
import { addressOf, canonical } from './urls.js';

/** All that one provider holds, by server. */
export class Keyring {
  private readonly servers = new Map<string, Credentials>();

  constructor(
    private readonly name: FlowName,
    private readonly flow: Flow,
    private readonly options: FlowOptions & { account?: string },
    private readonly store: AuthStore,
  ) {}

  /** What a client needs of it. */
  asProvider(): AuthProvider {
    const { clientId, account } = this.options;
    return {
      madeBy: this.name,
      identity: () => `${this.name} ${clientId}${account ? ` ${account}` : ''}`,
      authorizerFor: ({ serverUrl }) => {
        const credentials = this.of(serverUrl);
        return {
          key: () => failingAs('not-sent', () => credentials.tokens.loginId()),
          authorize: (request) => authorize(credentials, request),
          meetChallenge: (challenge, client) => meetChallenge(credentials, challenge, client),
        };
      },
    };
  }

  of(serverUrl: string): Credentials {
    const { name, flow, options, store } = this;
    const server = new URL(serverUrl);
    const address = addressOf(server);
    let credentials = this.servers.get(address);
    if (credentials) return credentials;
    const overrides = Object.entries(options.overrides ?? {});
    credentials = new Credentials({
      server,
      entry: new Entry(store, `tokens ${name} ${holderOf(options)} ${address}`, Tokens),
      flow,
      options,
      override: overrides.find(([url]) => canonical(new URL(url)) === canonical(server))?.[1] ?? {},
    });
    this.servers.set(address, credentials);
    return credentials;
  }
}
