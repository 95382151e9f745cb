// The SDK's `toolFilter` goes by the names that a server gave its tools. Those that we list may be safer ones.
import type { MCPServer } from '@openai/agents';
import { configError } from '../protocol/errors.js';
import type { Tool } from '../protocol/types/index.js';
import type { Menu } from './menu.js';
import type { SourceTool } from './options.js';

type SdkFilter = MCPServer['toolFilter'];

/** The application's filter behind each one that `forSdk` has made. */
const originals = new WeakMap<object, SdkFilter>();
const originalOf = (filter: SdkFilter) => filter && (originals.get(filter) ?? filter);

/** Whether a real tool passes the filter's lists, under any of its names. The SDK asks a function itself. */
export function admitterFor(current: SdkFilter, menu: Menu): (tool: Tool) => boolean {
  const filter = originalOf(current);
  if (typeof filter === 'function' && menu.hasStandIn) {
    throw configError('A toolFilter function cannot see the tools behind searchable(). Give mcpServer() a `filter`.');
  }
  if (!filter || typeof filter === 'function') return () => true;
  const [allowed, blocked] = [new Set(filter.allowedToolNames), new Set(filter.blockedToolNames)];
  return (tool) => {
    const { name, server, originalName = name } = tool as SourceTool;
    const fullNames = [name, menu.safeName(tool), ...(server ? [`${server}__${originalName}`] : [])];
    // A server must not get a tool allowed by naming it after another server's.
    const allowedAs = originalName.includes('__') ? fullNames : [...fullNames, originalName];
    const isAllowed = allowed.size === 0 || allowedAs.some((each) => allowed.has(each));
    return isAllowed && ![...fullNames, originalName].some((each) => blocked.has(each));
  };
}

/** The filter as the SDK has to see it, to come to the same verdicts on the `listed` names. */
export function forSdk(current: SdkFilter, listed: Map<string, Tool>): SdkFilter {
  const filter = originalOf(current);
  let made: SdkFilter;
  if (typeof filter === 'function') {
    made = (context, tool) => filter(context, { ...tool, name: listed.get(tool.name)?.name ?? tool.name });
  } else if (filter?.allowedToolNames?.length) {
    const allowed = new Set([...filter.allowedToolNames, ...listed.keys()]);
    if (allowed.size > filter.allowedToolNames.length) made = { ...filter, allowedToolNames: [...allowed] };
  }
  if (made) originals.set(made, filter);
  return made ?? filter;
}
