import { map, merge, Subject } from 'rxjs';
import { isHttpUrl } from './checks.js';
import * as storage from './storage.js';

const NOT_IN_HUB = { state: 'disconnected', toolCount: 0 };

/** Keeps the hub, the storage and other tabs on one list of servers. Tokens live here only, in memory. */
export function keepServers(hub) {
  const servers = new Map(storage.loadServers().map((server) => [server.name, server]));
  const changed$ = new Subject();

  function apply() {
    // What is left of a shortened address may be another server's, such as production's without `?env=staging`.
    const reachable = [...servers.values()].filter(({ isShortened }) => !isShortened);
    const entries = reachable.map(({ name, url, token }) => [
      name,
      { url, headers: token ? { Authorization: `Bearer ${token}` } : undefined },
    ]);
    hub.applyConfig({ mcpServers: Object.fromEntries(entries) });
    changed$.next();
  }

  function set(server) {
    const { name, url } = server;
    // Under another address it is another server, to which no old call, result or fault belongs.
    if (Object.hasOwn(hub.snapshot(), name) && servers.get(name).url !== url) hub.removeServer(name);
    servers.set(name, server);
    apply();
  }

  function put(name, { url, token }) {
    if (!isHttpUrl(url)) throw new Error('The address must start with http:// or https://.');
    const added = servers.get(name)?.added ?? Date.now();
    set({ name, url, token: token.trim().replace(/^Bearer\s+/i, ''), added, isShortened: false });
    storage.saveServer(servers.get(name));
  }

  function drop(name) {
    servers.delete(name);
    apply();
  }

  function adopt(server) {
    const own = servers.get(server.name);
    const { url, isShortened } = own ? storage.storedAddress(own) : {};
    // For the same address this tab may hold secrets, which the stored record lacks.
    if (url !== server.url || isShortened !== server.isShortened) set(server);
  }

  storage.watchOtherTabs({ saved: adopt, forgotten: drop });
  apply();

  return {
    /** Each server with its status: now, then after each change. */
    list$: merge(hub.status$, changed$).pipe(
      map(() => [...servers.values()].map((server) => ({ ...server, ...NOT_IN_HUB, ...hub.snapshot()[server.name] }))),
    ),
    add(name, access) {
      if (!name) throw new Error('Give the server a name.');
      if (servers.has(name)) throw new Error(`There is a server "${name}" already. Edit it, or choose another name.`);
      put(name, access);
    },
    edit(name, access) {
      put(name, access);
      hub.reconnect(name);
    },
    remove(name) {
      storage.forgetServer(name);
      drop(name);
    },
    discardUnreadable() {
      const unsaved = storage.discardUnreadable().filter((name) => servers.has(name));
      for (const name of unsaved) storage.saveServer(servers.get(name));
    },
  };
}
