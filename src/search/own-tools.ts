// These are part of each prompt, so a change of a word here costs every user their prompt cache once.
import type { Tool } from '../protocol/types.js';

export const SEARCH_TOOLS: Tool = {
  name: 'search_tools',
  title: 'Search for tools',
  description:
    'Finds tools for a task. You have many more tools than are listed here, so search before you say that something ' +
    'cannot be done. Each hit has a name, a description and an input schema; run it with call_tool. ' +
    'Search once for each step of a task, and try other words if no hit fits.',
  inputSchema: {
    type: 'object',
    properties: { query: { type: 'string', description: 'What the tool should do, in a few words, or its name.' } },
    required: ['query'],
  },
  annotations: { readOnlyHint: true, openWorldHint: false },
};

export const CALL_TOOL: Tool = {
  name: 'call_tool',
  title: 'Call a tool',
  description: 'Runs a tool that search_tools has found, and gives its result.',
  inputSchema: {
    type: 'object',
    properties: {
      name: { type: 'string', description: 'The name of the tool, exactly as search_tools gave it.' },
      arguments: {
        type: 'object',
        description: "The tool's arguments, as its input schema describes them.",
        additionalProperties: true,
      },
    },
    required: ['name'],
  },
  // It can do whatever any tool can, and a rule that goes by annotations has to know.
  annotations: { readOnlyHint: false, destructiveHint: true, openWorldHint: true },
};
