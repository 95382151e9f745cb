import { tableOf, textsAt } from '../tree.js';
import type { Rules } from './host.js';
import { indexed, patternsAfter, startsOf } from './patterns.js';

const prefixesOf = (server: string) => [`mcp_${server.replace(/[^\w.:-]/g, '_')}_`, `${server}__`];

/** Gemini CLI bars a tool by its own name on every server, or as `mcp_server_tool`; earlier, as `server__tool`. */
export const geminiRules: Rules = {
  keys: ['mcp.allowed', 'mcp.excluded', 'tools.exclude', 'excludeTools', 'allowMCPServers', 'excludeMCPServers'],

  read(tree) {
    const barred = [...(textsAt(tree, 'tools.exclude') ?? []), ...(textsAt(tree, 'excludeTools') ?? [])];
    const listed = new Set(Object.keys(tableOf(tree.mcpServers)).flatMap(prefixesOf));
    const everywhere = barred.filter(
      (name) => !name.includes('*') && !startsOf(name).some((start) => listed.has(start)),
    );
    const rulesFor = indexed(barred.map((pattern) => ({ pattern })));
    return (server) => ({
      excludeTools: [
        ...everywhere,
        ...prefixesOf(server).flatMap((prefix) =>
          rulesFor(prefix).flatMap(({ pattern }) => patternsAfter(prefix, pattern)),
        ),
      ],
    });
  },
};
