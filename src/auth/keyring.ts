import { McpError } from '../protocol/errors.js';
import { excerpt } from '../support/objects.js';
import type { AuthProvider } from '../transport/http/auth-provider.js';

import { AuthorizedFetch } from './authorized-fetch.js';
import type { FlowName } from './check-options.js';
import { Credentials } from './credentials.js';
import type { Flow } from './flow.js';
import { meetChallenge } from './late-challenge.js';
import type { FlowOptions } from './options.js';
import { guardOrigin } from './same-origin.js';
import { Entry } from './store/entry.js';
import { Tokens } from './store/records.js';
import type { AuthStore } from './store/store.js';
import { canonical, label, overrideHint, sameIssuer } from './urls.js';

/** All that one provider holds, by server. */
export class Keyring {
  private readonly servers = new Map<string, Credentials>();
  /** The authorization server that the configured credentials were first used with. */
  private firstIssuer: string | undefined;

  constructor(
    private readonly name: FlowName,
    private readonly flow: Flow,
    private readonly options: FlowOptions,
    private readonly store: AuthStore,
  ) {}

  /** What a client needs of it. */
  asProvider(): AuthProvider {
    return {
      isForOneUser: true,
      identity: () => `${this.name} ${this.options.clientId}`,
      wrapFetch: (next, context) => {
        const authorized = new AuthorizedFetch(next, context, this.of(context.serverUrl));
        return guardOrigin(next, context, (url, init) => authorized.fetch(url, init));
      },
      meetChallenge: (challenge, context) => meetChallenge(this.of(context.serverUrl), challenge, context),
    };
  }

  of(serverUrl: string): Credentials {
    const { name, flow, options, store } = this;
    const server = new URL(serverUrl);
    const address = canonical(server) + server.search;
    let credentials = this.servers.get(address);
    if (credentials) return credentials;
    const overrides = Object.entries(options.overrides ?? {});
    credentials = new Credentials({
      server,
      entry: new Entry(store, `tokens ${name} ${encodeURIComponent(options.clientId ?? '-')} ${address}`, Tokens),
      flow,
      options,
      override: overrides.find(([url]) => canonical(new URL(url)) === canonical(server))?.[1] ?? {},
      checkIssuer: (issuer, previous) => this.checkIssuer(server, issuer, previous),
    });
    this.servers.set(address, credentials);
    return credentials;
  }

  /** A server chooses its authorization server, and so could have configured secrets sent to one of its own. */
  private checkIssuer(server: URL, issuer: string, previous: string | undefined): void {
    const { options, flow } = this;
    if ('login' in flow && !options.clientId && !options.issuer) return;
    this.firstIssuer ??= options.issuer ?? previous ?? issuer;
    const expected = this.firstIssuer;
    if (sameIssuer(expected, issuer)) return;
    throw new McpError(
      'auth',
      `The credentials belong to "${excerpt(expected)}", but ${label(server)} uses "${excerpt(issuer)}", so they were ` +
        `not sent. If they are valid there, give this server a provider with that "issuer". If the server names ` +
        `the wrong one, ${overrideHint(server, 'issuer', expected)}.`,
    );
  }
}
