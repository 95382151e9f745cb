export { fingerprint } from '../hub/fingerprint.js';
export type { SearchableOptions } from './stand-in.js';
export { searchable, type Searchable } from './searchable.js';
export { ToolIndex, type SearchOptions } from './tool-index.js';
