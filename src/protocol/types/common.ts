/** Any protocol object may carry `_meta`. Fields that this library does not know are handed over too. */
export interface Extensible {
  _meta?: Record<string, unknown>;
}

export interface Result extends Extensible {
  [field: string]: unknown;
}

export interface PaginatedResult extends Result {
  nextCursor?: string;
}

export interface Icon {
  src: string;
  mimeType?: string;
  sizes?: string[];
  theme?: 'light' | 'dark';
}

export interface Described extends Extensible {
  name: string;
  title?: string;
  description?: string;
  icons?: Icon[];
}

export type JsonSchema = Record<string, unknown>;
export type Role = 'user' | 'assistant';
