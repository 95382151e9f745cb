import { McpError } from '../../protocol/errors.js';
import type { AuthStore } from './store.js';

export function fileStore(_path: string): AuthStore {
  throw new McpError('unsupported', 'fileStore() needs Node. In a browser, use webStore(localStorage).');
}
