import { isObject } from './objects.js';

/** Shorter values, such as "true" or "en", would blot out ordinary words. */
const SHORTEST = 6;
/** Tokens rotate, so only the first, which are the configured ones, and the latest are kept. */
const KEPT = 64;
const SECRET_NAME =
  /key|token|secret|pass|pwd|auth|credential|cookie|signature|session|(^|[^a-z])(pat|sig|dsn)([^a-z]|$)/i;

/** Whether a variable or flag of this name is likely to hold a credential. */
export function namesSecret(name: string): boolean {
  return SECRET_NAME.test(name);
}

/** The credentials a client has been given, so that text from a server that echoes one can be shown without it. */
export class Secrets {
  private readonly values: string[] = [];
  /** Longest first, or a secret that holds another would be blotted out only in part. */
  private ordered: string[] | undefined;

  add(value: string): void {
    if (value.length < SHORTEST || this.values.includes(value)) return;
    if (this.values.push(value) > 2 * KEPT) this.values.splice(KEPT, 1);
    this.ordered = undefined;
  }

  redact(text: string): string {
    this.ordered ??= [...this.values].sort((one, other) => other.length - one.length);
    for (const value of this.ordered) text = text.replaceAll(value, '[redacted]');
    return text;
  }

  /** A copy of JSON data with its strings redacted. */
  redactData<T>(data: T): T {
    if (this.values.length === 0) return data;
    if (typeof data === 'string') return this.redact(data) as T;
    if (Array.isArray(data)) return data.map((item: unknown) => this.redactData(item)) as T;
    if (!isObject(data)) return data;
    return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, this.redactData(value)])) as T;
  }
}
