// Format 1 of a tool's fingerprint. Users store these: docs/hub.md describes it, and spec/hub/pinning.spec.ts pins it.
import { sha256 } from '@noble/hashes/sha2.js';
import { bytesToHex } from '@noble/hashes/utils.js';
import { badOption, checkValue, named } from '../protocol/check-options.js';
import type { Tool } from '../protocol/types.js';
import { isObject } from '../support/objects.js';

const TOOL = named('a tool, as listTools gives it');

/** Stands for what a model reads of a tool, and whether it may. The name is left out, since a hub changes it. */
export function fingerprint(tool: Tool): string {
  checkValue('tool', tool, TOOL);
  const { title, description, inputSchema, outputSchema, annotations, _meta } = tool;
  const visibility = isObject(_meta?.ui) ? _meta.ui.visibility : undefined;
  const json = sortedJson({ title, description, inputSchema, outputSchema, annotations, visibility });
  return `v1:${bytesToHex(sha256(new TextEncoder().encode(json)))}`;
}

/** JSON escapes half a surrogate pair, so no two texts become the same bytes. */
function sortedJson(data: unknown): string {
  try {
    return withSortedKeys(JSON.parse(JSON.stringify(data)));
  } catch {
    throw badOption('tool', 'plain JSON; it has a cycle or a BigInt, or is nested too deeply');
  }
}

function withSortedKeys(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(withSortedKeys).join(',')}]`;
  if (!isObject(value)) return JSON.stringify(value);
  const fields = Object.keys(value)
    .sort()
    .map((key) => `${JSON.stringify(key)}:${withSortedKeys(value[key])}`);
  return `{${fields.join(',')}}`;
}
