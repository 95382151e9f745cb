import type { Reference } from './references.js';

/** What a reference stands for, however a host spells it. One that is `kept` is left for the server or the host. */
export interface Placeholder {
  source: Reference['source'] | 'kept' | 'envFile';
  name: string;
  fallback?: string;
  /** The host or the plugin folder outside which it means something else. */
  only?: string;
}

/** No command, variable or header can hold a NUL, so that sets a placeholder apart from the text around it. */
export const PLACEHOLDER = /\0([^\0]*)\0/g;

export function placeholder({ source, name, fallback, only }: Placeholder): string {
  return `\0${encodeURIComponent(JSON.stringify({ source, name, fallback, only }))}\0`;
}

export function readPlaceholder(inside: string): Placeholder {
  return JSON.parse(decodeURIComponent(inside)) as Placeholder;
}

export function hasPlaceholder(value: unknown): value is string {
  return typeof value === 'string' && value.includes('\0');
}
