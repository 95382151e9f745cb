import { remembered } from '../../support/objects.js';
import { textsAt } from '../tree.js';
import type { Rules } from './host.js';

/** An agent of Amazon Q or Kiro has only the tools in its `tools`: `*`, `@server` and `@server/tool`. */
export const agentRules: Rules = {
  keys: ['tools'],

  read(tree, file) {
    const listed = textsAt(tree, 'tools') ?? (agentOf(file) ? [] : ['*']);
    if (listed.includes('*')) return () => ({});
    const tools = new Map<string, Set<string>>();
    for (const item of listed) {
      const [server, tool] = partsOf(item);
      if (server) remembered(tools, server, () => new Set()).add(tool || '*');
    }
    return (server) => {
      const includeTools = [...(tools.get(server) ?? [])];
      return includeTools.includes('*') ? {} : { includeTools };
    };
  },

  write(tree, servers, file) {
    const name = agentOf(file);
    if (name) tree.name ??= name;
    const listed = textsAt(tree, 'tools') ?? (name ? [] : undefined);
    if (!listed || listed.includes('*')) return;
    const added = [...servers].flatMap(
      ([server, { includeTools }]) => includeTools?.map((tool) => `@${server}/${tool}`) ?? `@${server}`,
    );
    tree.tools = [...listed.filter((item) => !servers.has(partsOf(item)[0] ?? '')), ...added];
  },
};

function agentOf(file: string): string | undefined {
  return /agents[\\/]([^\\/]+)\.json$/i.exec(file)?.[1];
}

function partsOf(item: string): [server?: string, tool?: string] {
  const [, server, tool] = /^@([^/]+)\/?(.*)$/s.exec(item) ?? [];
  return [server, tool];
}
