// Servers in localStorage. Each has a key of its own, so no tab writes over what another has added.
import { isHttpUrl } from './checks.js';
import { $ } from './dom.js';

const PREFIX = 'rx-mcp-dashboard:server:';
const VERSION = 1;
/** Some hosts put a key in the path, so a segment is stored only if it is a version or a short name in lower case. */
const PLAIN_SEGMENT = /^(v\d{1,2}|[a-z._-]{0,16})$/;
const LEFT_OUT = '...';

/** What is stored of a server's address. Any parameter may be a token, whatever its name, so the whole query goes. */
export function storedAddress({ url, isShortened }) {
  const { origin, pathname, href } = new URL(url);
  const segments = pathname.split('/').map((segment) => (PLAIN_SEGMENT.test(segment) ? segment : LEFT_OUT));
  const safeUrl = origin + segments.join('/');
  return { url: safeUrl, isShortened: isShortened || safeUrl !== href.split('#')[0] };
}

export function loadServers() {
  const servers = withStorage(() => storedNames().map(read)) ?? [];
  return servers.filter(Boolean).sort((one, other) => one.added - other.added);
}

export function saveServer(server) {
  const { name, token, lacksToken, added } = server;
  const { url, isShortened } = storedAddress(server);
  const omitted = [(token || lacksToken) && 'token', isShortened && 'address'].filter(Boolean);
  const record = JSON.stringify({ version: VERSION, url, added, omitted });
  withStorage(() => isUnreadable(name) || localStorage.setItem(PREFIX + name, record));
}

export function forgetServer(name) {
  withStorage(() => isUnreadable(name) || localStorage.removeItem(PREFIX + name));
}

/** Returns the names that are free again. */
export function discardUnreadable() {
  const names = withStorage(unreadableNames) ?? [];
  withStorage(() => names.forEach((name) => localStorage.removeItem(PREFIX + name)));
  return names;
}

/** Tells of a server that another tab has saved or forgotten. */
export function watchOtherTabs({ saved, forgotten }) {
  addEventListener('storage', ({ key }) => {
    if (!key?.startsWith(PREFIX)) return;
    const name = key.slice(PREFIX.length);
    const server = withStorage(() => read(name));
    if (server) saved(server);
    else if (server === null) forgotten(name);
  });
}

/** `null` if nothing is stored under the name, and `undefined` if it is damaged or of another version. */
function read(name) {
  const text = localStorage.getItem(PREFIX + name);
  if (text === null) return null;
  try {
    const { version, url, added, omitted } = JSON.parse(text);
    const isSound = version === VERSION && isHttpUrl(url) && Number.isFinite(added) && Array.isArray(omitted);
    if (!isSound) return undefined;
    // An earlier dashboard could save a shortened address again as if it were whole.
    const isShortened = omitted.includes('address') || url.split('/').includes(LEFT_OUT);
    return { name, url, added, isShortened, lacksToken: omitted.includes('token') };
  } catch {
    return undefined;
  }
}

const isUnreadable = (name) => read(name) === undefined;
const unreadableNames = () => storedNames().filter(isUnreadable);
const storedNames = () =>
  Object.keys(localStorage).flatMap((key) => (key.startsWith(PREFIX) ? key.slice(PREFIX.length) : []));

/** Storage may be blocked, full or unreadable. The page then says so, and goes on without it. */
function withStorage(work) {
  try {
    const outcome = work();
    const names = unreadableNames()
      .map((name) => `"${name}"`)
      .join(', ');
    const advice = 'It is left as it is, and nothing is saved in its place until you discard it.';
    warn(names && `What is stored for ${names} is damaged, or from a newer dashboard. ${advice}`, true);
    return outcome;
  } catch (error) {
    warn(`The browser's storage is blocked or full (${error.name}), so changes last only until a reload.`, false);
  }
}

function warn(message, canDiscard) {
  $('#storage').hidden = !message;
  $('#storage span').textContent = message;
  $('#discard').hidden = !canDiscard;
}
