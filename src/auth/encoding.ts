import { filterFields } from '../support/objects.js';

function base64url(bytes: Uint8Array): string {
  return btoa(String.fromCharCode(...bytes))
    .replaceAll('+', '-')
    .replaceAll('/', '_')
    .replaceAll('=', '');
}

/** 256 bits that nobody can guess. */
export function randomToken(): string {
  return base64url(crypto.getRandomValues(new Uint8Array(32)));
}

export async function sha256(text: string): Promise<string> {
  return base64url(new Uint8Array(await crypto.subtle.digest('SHA-256', new TextEncoder().encode(text))));
}

/** Whether a token can go in a header as it is. A fetch that refuses one puts it in its error. */
export function fitsHeader(token: unknown): token is string {
  return typeof token === 'string' && /^[\x21-\x7e][\x20-\x7e]*$/.test(token);
}

/** Leaves out the fields that are undefined or empty. */
export function encodeForm(fields: Record<string, string | undefined>): URLSearchParams {
  return new URLSearchParams(filterFields(fields, Boolean) as Record<string, string>);
}

export function textOf(value: unknown): string | undefined {
  return typeof value === 'string' && value !== '' ? value : undefined;
}

export function textsOf(value: unknown): string[] | undefined {
  return Array.isArray(value) ? value.filter(textOf) : undefined;
}
