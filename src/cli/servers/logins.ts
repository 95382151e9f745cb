// A config entry uses the login of its URL until it has logged in under its own name, and never after that.
import { join } from 'node:path';
import { fileStore, oauth, type OAuthOptions, type OAuthProvider } from '../../auth/index.js';
import { addressOf } from '../../auth/urls.js';
import { configHome } from './find-target.js';
import type { Server } from './target.js';

export const LOGINS_FILE = join(configHome, 'rx-mcp', 'auth.json');

const store = fileStore(LOGINS_FILE);

/** Uses and renews the stored logins. A request never opens a browser: only `login()` does. */
export function storedLogins(options: OAuthOptions): OAuthProvider {
  return oauth({ store, interactive: false, ...options });
}

/** The note outlasts a logout, after which the entry would else run as whoever has logged in to the URL. */
export async function noteOwnLogin(name: string, url: string): Promise<void> {
  await store.set(keyOf(name, url), {});
}

export async function findAccount(server: Server): Promise<void> {
  const { name, file, entry } = server;
  try {
    if (file && entry.url && (await store.get(keyOf(name, entry.url)))) server.account = name;
  } catch {
    // The provider reports a damaged file for its own server, and the others still work.
    server.account = name;
  }
}

/** A stored format. */
function keyOf(name: string, url: string): string {
  return `entry ${encodeURIComponent(name)} ${addressOf(new URL(url))}`;
}
