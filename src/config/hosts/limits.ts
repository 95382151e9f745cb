import { noop, type JsonObject } from '../../support/objects.js';
import { matches } from '../../support/wildcard.js';
import { putAt, textsAt } from '../tree.js';
import type { Host, Limits } from './host.js';
import { slashed } from './recognize.js';
import { HOSTS } from './table.js';

/** Such a list means the same in any file, so it is obeyed in all. */
const pathsOf = (kind: 'off' | 'only') => Object.values(HOSTS).flatMap(({ switches }) => switches?.[kind] ?? []);

/** Gives what tells whether the lists in these tables switch a server off. An empty list of the only ones bars none. */
function switchesIn(tables: JsonObject[]): (server: string) => boolean {
  const lists = (kind: 'off' | 'only') =>
    tables
      .flatMap((table) => pathsOf(kind).map((path) => new Set(textsAt(table, path))))
      .filter(({ size }) => size > 0);
  const [off, only] = [lists('off'), lists('only')];
  return (server) => off.some((list) => list.has(server) || list.has('*')) || only.some((list) => !list.has(server));
}

/** `isOff` is by server. */
export function writeSwitches(tables: JsonObject[], host: Host | undefined, isOff: Map<string, boolean>): void {
  const named = (wanted: boolean) => [...isOff].flatMap(([server, value]) => (value === wanted ? server : []));
  const extend = (table: JsonObject, path: string, servers: string[]) => {
    if (servers.length > 0) putAt(table, path.split('.'), [...new Set([...(textsAt(table, path) ?? []), ...servers])]);
  };
  for (const table of tables) {
    for (const path of pathsOf('off')) {
      const listed = textsAt(table, path) ?? [];
      const stillOff = listed.filter((server) => isOff.get(server) !== false);
      if (stillOff.length < listed.length) putAt(table, path.split('.'), stillOff);
    }
    for (const path of pathsOf('only')) if (textsAt(table, path)?.length) extend(table, path, named(false));
    if (host?.switches?.written) extend(table, host.switches.written, named(true));
  }
}

/** Gives the reader of all that a file says of a server outside its entry. `tables` are those with lists of servers. */
export function limitsIn(tree: JsonObject, tables: JsonObject[], host: Host | undefined, file = '') {
  const isOff = switchesIn(tables);
  const rules = host?.rules?.read(tree, slashed(file));
  return (server: string, warn: (key: string, message: string) => void = noop): Limits =>
    bothOf({ disabled: isOff(server) }, rules?.(server, warn) ?? {});
}

/** What passes both. */
export function bothOf(one: Limits, other: Limits): Limits {
  function within(these: string[], those: string[]): string[] {
    const [names, patterns] = [new Set(those), those.filter((each) => each.includes('*'))];
    return these.filter((each) => names.has(each) || patterns.some((pattern) => matches(pattern, each)));
  }
  const [first, second] = [one.includeTools, other.includeTools];
  const barred = other.excludeTools?.length
    ? [...new Set([...(one.excludeTools ?? []), ...other.excludeTools])]
    : undefined;
  return {
    disabled: one.disabled || other.disabled || undefined,
    includeTools:
      first && second ? [...new Set([...within(first, second), ...within(second, first)])] : (first ?? second),
    excludeTools: barred ?? one.excludeTools,
  };
}
