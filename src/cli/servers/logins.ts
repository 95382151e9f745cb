// A config entry uses the login of its URL until it has logged in under its own name, and never after that.
import { join } from 'node:path';
import { fileStore, oauth, type OAuthOptions, type OAuthProvider } from '../../auth/index.js';
import { addressOf } from '../../auth/urls.js';
import type { RegisteredClient } from '../../config/registered-client.js';
import { fieldsOf } from '../../support/objects.js';
import { configHome } from './find-target.js';
import type { Server } from './target.js';

export const LOGINS_FILE = join(configHome, 'rx-mcp', 'auth.json');

const store = fileStore(LOGINS_FILE);

/** Uses and renews the stored logins. A request never opens a browser: only `login()` does. */
export function storedLogins(options: OAuthOptions): OAuthProvider {
  return oauth({ store, interactive: false, ...options });
}

/**
 * Later commands need the client that a login was made as. An entry's note outlasts a logout, after which the entry
 * would else run as whoever has logged in to the URL.
 */
export async function noteLogin(account: string | undefined, url: string, client?: RegisteredClient): Promise<void> {
  await store.set(keyOf(account, url), { client });
}

export async function findAccount(server: Server): Promise<void> {
  const { name, file, entry } = server;
  if (!entry.url) return;
  try {
    const own = file && (await store.get(keyOf(name, entry.url)));
    if (own) server.account = name;
    server.client = fieldsOf(own || (await store.get(keyOf(undefined, entry.url)))).client as Server['client'];
  } catch {
    // The provider reports a damaged file for its own server, and the others still work.
    server.account = file && name;
  }
}

/** A stored format. */
function keyOf(account: string | undefined, url: string): string {
  return `${account === undefined ? 'url' : `entry ${encodeURIComponent(account)}`} ${addressOf(new URL(url))}`;
}
