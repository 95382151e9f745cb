import { createInterface } from 'node:readline';
import type { OAuthProvider } from '../../auth/index.js';
import { registeredClientIn } from '../../config/registered-client.js';
import { filterFields, raise } from '../../support/objects.js';
import { causeOf, Failure, statusOf } from '../failure.js';
import type { Options } from '../options.js';
import type { Run } from '../run.js';
import { LOGINS_FILE, noteLogin, storedLogins } from '../servers/logins.js';
import type { Server } from '../servers/target.js';
import { openPage } from '../terminal/questions.js';
import { say, sayVerbatim } from '../terminal/streams.js';

const SHARED = 'This also holds for each config entry with that URL that has never logged in under its own name.';

export async function login(run: Run): Promise<void> {
  const server = await remoteServer(run);
  const { name, url, file } = server;
  const account = file && name;
  const client = clientOf(server, run.options);
  const provider = storedLogins({
    ...client,
    account,
    openUrl(page, { signal }) {
      sayVerbatim(`Log in at:\n  ${page}`);
      if (run.options.browser) openPage(page);
      else takePastedAddress(provider, signal);
    },
  });
  await provider
    .login(url, { scopes: run.options.scope, signal: run.signal })
    // The usual advice for such an error is to log in.
    .catch((error) => raise(new Failure(`The login to "${name}" failed: ${causeOf(error)}`, statusOf(error))));
  // No later logout would find the tokens of another client.
  if (server.account === account && server.client?.clientId !== client?.clientId) await forget(server);
  await noteLogin(account, url, client);
  say(`Logged in to "${name}". The login is kept in ${LOGINS_FILE}.`);
  if (!account) say(SHARED);
}

/** Each flag replaces its part of the entry's `oauth`. With another ID, the rest of that is not used. */
function clientOf({ entry }: Server, { clientId, clientSecret, issuer, callbackPort }: Options) {
  const flags = filterFields({ clientId, clientSecret, issuer, callbackPort }, Boolean);
  // A file must not say where a secret goes that it does not hold.
  const client = registeredClientIn({ ...(!clientId && entry.oauth), ...flags, ...(clientSecret && { issuer }) });
  if (!client && (issuer || callbackPort)) throw new Failure('--issuer and --callback-port need --client-id.');
  return client;
}

/** A browser on another machine cannot reach this one's port, but it shows the address that it was sent to. */
function takePastedAddress(provider: OAuthProvider, signal: AbortSignal): void {
  say('If the browser ends at a page that it cannot load, paste the address of that page here.');
  createInterface({ input: process.stdin, signal }).on('line', (line) => {
    const refuse = () => line && !signal.aborted && say('That is not the address at which this login has ended.');
    provider.finishLogin(line.trim()).then((server) => server ?? refuse(), refuse);
  });
}

function forget({ client, account, url }: Server & { url: string }): Promise<void> {
  return storedLogins({ ...client, account }).logout(url);
}

export async function logout(run: Run): Promise<void> {
  const server = await remoteServer(run);
  const { name, url, account } = server;
  await forget(server);
  // The note may hold a secret.
  if (server.client) await noteLogin(account, url);
  say(`No login to "${name}" is kept now.`);
  if (!account) say(SHARED);
}

async function remoteServer(run: Run): Promise<Server & { url: string }> {
  const target = await run.target(run.operands);
  target.assertStartable();
  const remote = target.startable.flatMap((server) => (server.entry.url ? { ...server, url: server.entry.url } : []));
  const [only, ...others] = remote;
  if (only && others.length === 0) return only;
  if (only) throw new Failure(`Name one server: ${remote.map(({ name }) => name).join(', ')}.`);
  const faults = target.startable.flatMap(({ entry }) => entry.error ?? []);
  throw new Failure(faults.join('\n') || 'A login is for a server at a URL. A command gets its keys as variables.');
}
