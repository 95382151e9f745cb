import { homedir } from 'node:os';
import { join } from 'node:path';
import { HOSTS, type Host } from '../../config/hosts/table.js';
import type { ConfigOptions } from '../../hub/index.js';

const { env, platform } = process;
const home = homedir();
export const configHome = env.XDG_CONFIG_HOME || join(home, '.config');
const roaming = env.APPDATA || join(home, 'AppData/Roaming');
const appData = { darwin: join(home, 'Library/Application Support'), win32: roaming }[platform as string] ?? configHome;
const FOLDERS: Record<string, string> = { '~': home, APP: appData, CONFIG: configHome };

export interface HostFile extends Pick<ConfigOptions, 'dialect'> {
  file: string;
}

/** Where the hosts keep their servers: for the user, or relative to a project. Of two with one name, the earlier is used. */
export function placesOf(scope: 'user' | 'project'): HostFile[] {
  const hosts = Object.entries(HOSTS) as [ConfigOptions['dialect'], Host][];
  if (scope === 'user')
    return hosts.flatMap(([dialect, host]) => host.user.map((place) => ({ dialect, file: pathOf(place, host) })));
  return [...hosts.flatMap(([, { project = [] }]) => project), 'mcp.json'].map((file) => ({ file }));
}

function pathOf(place: string, { movedBy }: Host): string {
  const moved = movedBy && env[movedBy[0]];
  if (movedBy && moved) return join(moved, place.slice(movedBy[1].length));
  const [start = '', ...rest] = place.split('/');
  return join(FOLDERS[start] ?? start, ...rest);
}
