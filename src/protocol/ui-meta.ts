// What the MCP Apps extension says of a tool, in its `_meta`.
import { fieldsOf } from '../support/objects.js';
import type { Tool } from './types.js';

export const APP_MIME_TYPE = 'text/html;profile=mcp-app';

export function isVisibleTo(audience: 'model' | 'app', { _meta }: Tool): boolean {
  const { visibility } = fieldsOf(_meta?.ui);
  return visibility == null || [visibility].flat().includes(audience);
}

/** Unchecked. The flat key is deprecated, and servers still send it. */
export function appUriOf({ _meta }: Tool): unknown {
  return fieldsOf(_meta?.ui).resourceUri ?? _meta?.['ui/resourceUri'];
}

export function isAppUri(uri: unknown): uri is string {
  return typeof uri === 'string' && uri.startsWith('ui://');
}
