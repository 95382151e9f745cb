import { raise } from '../../support/objects.js';
import { causeOf, Failure, statusOf } from '../failure.js';
import type { Run } from '../run.js';
import { LOGINS_FILE, noteOwnLogin, storedLogins } from '../servers/logins.js';
import type { Server } from '../servers/target.js';
import { openPage } from '../terminal/questions.js';
import { say, sayVerbatim } from '../terminal/streams.js';

const SHARED = 'This also holds for each config entry with that URL that has never logged in under its own name.';

export async function login(run: Run): Promise<void> {
  const { name, url, file } = await remoteServer(run);
  const account = file && name;
  const openUrl = (page: string) => {
    sayVerbatim(`Log in at:\n  ${page}`);
    if (run.options.browser) openPage(page);
  };
  await storedLogins({ openUrl, account })
    .login(url, { scopes: run.options.scope, signal: run.signal })
    // The usual advice for such an error is to log in.
    .catch((error) => raise(new Failure(`The login to "${name}" failed: ${causeOf(error)}`, statusOf(error))));
  if (account) await noteOwnLogin(account, url);
  say(`Logged in to "${name}". The login is kept in ${LOGINS_FILE}.`);
  if (!account) say(SHARED);
}

export async function logout(run: Run): Promise<void> {
  const { name, url, account } = await remoteServer(run);
  await storedLogins({ account }).logout(url);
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
