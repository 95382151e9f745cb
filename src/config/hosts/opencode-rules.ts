import type { JsonObject } from '../../support/objects.js';
import { matches } from '../../support/wildcard.js';
import { isTable, put, tableOf, valueAt, valueOf } from '../tree.js';
import type { Limits, Rules } from './host.js';
import { indexed, patternsAfter, startsOf } from './patterns.js';

interface Rule {
  key: string;
  pattern: string;
  allows: boolean;
}

const prefixOf = (server: string) => `${server.replace(/[^\w-]/g, '_')}_`;

/** opencode matches `server_tool` with the patterns of `tools`, `permission` and its default agent. The last decides. */
export const opencodeRules: Rules = {
  keys: ['tools', 'permission'],

  read(tree) {
    const agent = valueAt(tree, ['agent', defaultAgentOf(tree)]);
    const rulesFor = indexed([tree, agent].filter(isTable).flatMap(rulesOf));
    return (server, warn) => {
      const prefix = prefixOf(server);
      return rulesFor(prefix).reduce<Limits>(
        (limits, rule) =>
          patternsAfter(prefix, rule.pattern).reduce(
            (each, tools) => (rule.allows ? allow(each, tools, (why) => warn(rule.key, why)) : bar(each, tools)),
            limits,
          ),
        {},
      );
    };
  },

  write(tree, servers) {
    const tools = tableOf(tree.tools);
    const prefixes = new Set([...servers.keys()].map(prefixOf));
    const others = new Set(Object.keys(tableOf(tree.mcp)).map(prefixOf));
    for (const pattern of Object.keys(tools)) {
      // `git_hub_push` is for the server git_hub if there is one, and not for git.
      const owner = startsOf(pattern).findLast((start) => prefixes.has(start) || others.has(start));
      if (owner && prefixes.has(owner)) delete tools[pattern];
    }
    for (const [server, { includeTools, excludeTools = [] }] of servers) {
      if (includeTools) put(tools, `${prefixOf(server)}*`, false);
      for (const tool of includeTools ?? []) put(tools, prefixOf(server) + tool.replace(/[^\w*-]/g, '_'), true);
      for (const tool of excludeTools) put(tools, prefixOf(server) + tool.replace(/[^\w*-]/g, '_'), false);
    }
    if (tree.tools || Object.keys(tools).length > 0) tree.tools = tools;
  },
};

export function defaultAgentOf(tree: JsonObject): string {
  return typeof tree.default_agent === 'string' ? tree.default_agent : 'build';
}

function rulesOf({ tools, permission }: JsonObject): Rule[] {
  const rules = new Map<string, Rule>();
  for (const [pattern, isOn] of Object.entries(tableOf(tools))) {
    rules.set(pattern, { key: `tools.${pattern}`, pattern, allows: valueOf(isOn) !== false });
  }
  const permissions = typeof permission === 'string' ? { '*': permission } : permission;
  for (const [pattern, action] of Object.entries(tableOf(permissions))) {
    rules.set(pattern, {
      key: `permission.${pattern}`,
      pattern,
      allows: (isTable(action) ? action['*'] : action) !== 'deny',
    });
  }
  return [...rules.values()];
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
