// What the hosts' files say of a server outside its entry: lists of servers, and rules for tools.
import { matches } from '../../support/matching.js';
import { fieldsOf, filterFields, isObject, type JsonObject, valueAt } from '../../support/objects.js';
import type { Warn } from '../fields.js';
import { isSet, put, putAt, textOf, textsAt } from '../tree.js';
import type { ServerEntry } from '../types.js';

export type Limits = Pick<ServerEntry, 'disabled' | 'includeTools' | 'excludeTools'>;

export interface HostRules {
  /** The dotted paths that hold them. */
  keys: string[];
  /** Gives the reader of each server's limits. That calls `warn` for a rule that it cannot follow. */
  read(tree: JsonObject, file: string): (server: string, warn: Warn) => Limits;
  /** Sets a server's tool lists, for a host that has none in an entry. */
  write?(tree: JsonObject, server: string, limits: Limits, file: string): void;
}

/** What passes both. */
export function bothOf(one: Limits, other: Limits): Limits {
  const within = (these: string[], those: string[]) =>
    these.filter((tool) => those.some((each) => matches(each, tool)));
  const [first, second] = [one.includeTools, other.includeTools];
  return {
    disabled: one.disabled || other.disabled || undefined,
    includeTools: first && second ? union(within(first, second), within(second, first)) : (first ?? second),
    excludeTools: other.excludeTools?.length ? union(one.excludeTools, other.excludeTools) : one.excludeTools,
  };
}

function union(one: string[] = [], other: string[]): string[] {
  return [...new Set([...one, ...other])];
}

/** Gemini CLI's and Claude Code's lists of the servers that are off. They mean the same in any file, so all are obeyed. */
const OFF = ['mcp.excluded', 'excludeMCPServers', 'disabledMcpServers', 'disabledMcpjsonServers'];
/** Gemini CLI's of the only ones that are on. An empty one bars none. */
const ONLY = ['mcp.allowed', 'allowMCPServers'];

export function isSwitchedOff(table: JsonObject, server: string): boolean {
  const lists = (paths: string[]) => paths.map((path) => textsAt(table, path) ?? []);
  return (
    lists(OFF).some((list) => list.includes(server) || list.includes('*')) ||
    lists(ONLY).some((list) => list.length > 0 && !list.includes(server))
  );
}

export function switchOn(table: JsonObject, server: string): void {
  for (const path of OFF) {
    const list = textsAt(table, path);
    if (list?.includes(server))
      putAt(
        table,
        path.split('.'),
        list.filter((each) => each !== server),
      );
  }
  for (const path of ONLY) if (textsAt(table, path)?.length) addTo(table, path, server);
}

export function addTo(table: JsonObject, path: string, server: string): void {
  putAt(table, path.split('.'), union(textsAt(table, path), [server]));
}

/** An agent of Amazon Q or Kiro has only the tools in its `tools`: `*`, `@server` and `@server/tool`. */
export const agentRules: HostRules = {
  keys: ['tools'],

  read(tree, file) {
    const listed = agentsTools(tree, file);
    return (server) => {
      const includeTools = listed.flatMap((item) => (item === '*' ? item : (toolOf(item, server) ?? [])));
      return includeTools.includes('*') ? {} : { includeTools };
    };
  },

  write(tree, server, { includeTools }, file) {
    const [name, listed] = [agentOf(file), agentsTools(tree, file)];
    if (name) tree.name ??= name;
    const others = listed.filter((item) => !toolOf(item, server));
    if (!listed.includes('*'))
      tree.tools = others.concat(includeTools?.map((tool) => `@${server}/${tool}`) ?? `@${server}`);
  },
};

function agentOf(file: string): string | undefined {
  return /agents[\\/]([^\\/]+)\.json$/i.exec(file)?.[1];
}

function agentsTools(tree: JsonObject, file: string): string[] {
  return textsAt(tree, 'tools') ?? (agentOf(file) ? [] : ['*']);
}

function toolOf(item: string, server: string): string | undefined {
  return `${item}/`.startsWith(`@${server}/`) ? item.slice(server.length + 2) || '*' : undefined;
}

/** Zed offers the tools that the agent's default profile allows. */
export const zedRules: HostRules = {
  keys: ['disable_ai'],

  read: (tree) => (server) => {
    const name = textOf(valueAt(tree, ['agent', 'default_profile'])) || 'write';
    const profile = fieldsOf(valueAt(tree, ['agent', 'profiles', name]));
    const allowsAll = Boolean(profile.enable_all_context_servers ?? name === 'write');
    const tools = fieldsOf(valueAt(profile, ['context_servers', server, 'tools']));
    const exceptions = Object.keys(filterFields(tools, (isOn) => isOn === !allowsAll));
    return { disabled: tree.disable_ai === true, [allowsAll ? 'excludeTools' : 'includeTools']: exceptions };
  },
};

/** Gemini CLI bars a tool by its own name on every server, or as `mcp_server_tool`; earlier, as `server__tool`. */
export const geminiRules: HostRules = {
  keys: ['mcp.allowed', 'mcp.excluded', 'tools.exclude', 'excludeTools', 'allowMCPServers', 'excludeMCPServers'],

  read(tree) {
    const prefixesOf = (server: string) => [`mcp_${server.replace(/[^\w.:-]/g, '_')}_`, `${server}__`];
    const barred = ['tools.exclude', 'excludeTools'].flatMap((path) => textsAt(tree, path) ?? []);
    const prefixes = barred.length > 0 ? Object.keys(fieldsOf(tree.mcpServers)).flatMap(prefixesOf) : [];
    const everywhere = barred.filter((name) => !name.includes('*') && !prefixes.some((each) => name.startsWith(each)));
    return (server) => ({
      excludeTools: everywhere.concat(
        ...prefixesOf(server).flatMap((prefix) => barred.map((pattern) => patternsAfter(prefix, pattern))),
      ),
    });
  },
};

/** opencode matches `server_tool` with the patterns of `tools`, `permission` and its default agent. The last decides. */
export const opencodeRules: HostRules = {
  keys: ['tools', 'permission'],

  read(tree) {
    const rules = [tree, fieldsOf(valueAt(tree, ['agent', defaultAgentOf(tree)]))].flatMap(rulesOf);
    return (server, warn) => {
      const prefix = opencodesPrefix(server);
      let limits: Limits = {};
      for (const { key, pattern, allows } of rules) {
        for (const tools of patternsAfter(prefix, pattern)) {
          limits = allows ? allow(limits, tools, (why) => warn(`${key}.${pattern}`, why)) : bar(limits, tools);
        }
      }
      return limits;
    };
  },

  write(tree, server, { includeTools, excludeTools = [] }) {
    const prefix = opencodesPrefix(server);
    // `git_hub_push` is for the server git_hub if there is one, and not for git.
    const longer = Object.keys(fieldsOf(tree.mcp))
      .map(opencodesPrefix)
      .filter((other) => other.length > prefix.length);
    const tools = filterFields(
      fieldsOf(tree.tools),
      (_, pattern) => !pattern.startsWith(prefix) || longer.some((other) => pattern.startsWith(other)),
    );
    const set = (tool: string, isOn: boolean) => put(tools, prefix + tool.replace(/[^\w*-]/g, '_'), isOn);
    if (includeTools) set('*', false);
    for (const tool of includeTools ?? []) set(tool, true);
    for (const tool of excludeTools) set(tool, false);
    if (tree.tools || isSet(tools)) tree.tools = tools;
  },
};

function opencodesPrefix(server: string): string {
  return `${server.replace(/[^\w-]/g, '_')}_`;
}

export function defaultAgentOf(tree: JsonObject): string {
  return textOf(tree.default_agent) || 'build';
}

/** A permission takes the place of a rule with the same pattern in `tools`. */
function rulesOf({ tools, permission }: JsonObject) {
  const permissions = typeof permission === 'string' ? { '*': permission } : fieldsOf(permission);
  return Object.entries({ ...fieldsOf(tools), ...permissions }).map(([pattern, rule]) => ({
    key: Object.hasOwn(permissions, pattern) ? 'permission' : 'tools',
    pattern,
    allows: rule !== false && (isObject(rule) ? rule['*'] : rule) !== 'deny',
  }));
}

/** A hub's lists have no `?`, so a pattern with one bars a little more. */
function bar({ includeTools, excludeTools = [] }: Limits, tools: string): Limits {
  if (tools === '*') return { includeTools: [] };
  return { includeTools, excludeTools: [...excludeTools, tools.replaceAll('?', '*')] };
}

function allow({ includeTools, excludeTools = [] }: Limits, tools: string, warn: (why: string) => void): Limits {
  if (tools === '*') return {};
  const stillBarred = excludeTools.filter((barred) => !matches(tools, barred));
  if (stillBarred.some((barred) => matches(barred, tools)) || (includeTools && tools.includes('?'))) {
    warn('makes an exception that cannot be followed, so those tools stay barred');
  }
  return { includeTools: includeTools && [...includeTools, tools], excludeTools: stillBarred };
}

/** The patterns for what may follow `prefix`, in a name that `pattern` matches. `*` is any text, and `?` one character. */
function patternsAfter(prefix: string, pattern: string): string[] {
  if (!/[*?]/.test(pattern) && !pattern.startsWith(prefix)) return [];
  let rests = [pattern.replace(/\*+/g, '*')];
  for (const character of prefix) {
    const starred = rests.filter((rest) => rest.startsWith('*'));
    const fitting = rests
      .map((rest) => rest.replace(/^\*/, ''))
      .filter(([first]) => first === character || first === '?');
    rests = union(
      starred,
      fitting.map((rest) => rest.slice(1)),
    );
  }
  return rests.includes('*') ? ['*'] : rests.filter(Boolean);
}
