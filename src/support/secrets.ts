import { mapStrings } from './objects.js';
import { Recent } from './recent.js';

/** Shorter values, such as "true" or "en", would blot out ordinary words. */
const SHORTEST = 6;
/** Tokens rotate, so of those that nothing holds only the first, which are the configured ones, and the latest are kept. */
const KEPT = { first: 64, latest: 256 };
const SECRET_NAME =
  /key|token|secret|pass|pwd|auth|credential|cookie|signature|session|(^|[^a-z])(pat|sig|dsn)([^a-z]|$)/i;

export const BLOT = '[redacted]';

/** Whether a variable or flag of this name is likely to hold a credential. */
export function namesSecret(name: string): boolean {
  return SECRET_NAME.test(name);
}

/** Of `Bearer abc`, a server may echo the whole or `abc` alone. */
export function withAndWithoutScheme(credential: string): string[] {
  return [credential, credential.replace(/^\w+ /, '')];
}

/** The credentials a client has been given, so that text from a server that echoes one can be shown without it. */
export class Secrets {
  /** With the number of holders. */
  readonly #held = new Map<string, number>();
  readonly #recent = new Recent<string, unknown>(KEPT.latest);
  readonly #first = new Set<string>();
  #spellings: string[] | undefined;

  constructor(values: string[] = []) {
    for (const value of values) this.add(value);
  }

  get areAny(): boolean {
    return this.#first.size + this.#held.size > 0;
  }

  /** Hides a value until many newer ones have come. */
  add(value: string): void {
    if (value.length < SHORTEST || this.#first.has(value)) return;
    if (!this.#recent.has(value)) this.#spellings = undefined;
    if (this.#first.size < KEPT.first) this.#first.add(value);
    else this.#recent.set(value, true);
  }

  /** Hides values for certain until the returned function is called, and then as `add` does. */
  hold(values: string[]): () => void {
    const held = values.filter((value) => value.length >= SHORTEST && !this.#first.has(value));
    for (const value of held) {
      if (!this.#held.has(value) && !this.#recent.has(value)) this.#spellings = undefined;
      this.#held.set(value, (this.#held.get(value) ?? 0) + 1);
    }
    return () => held.splice(0).forEach((value) => this.#release(value));
  }

  redact(text: string): string {
    for (const spelling of this.#spell()) text = text.replaceAll(spelling, BLOT);
    return text;
  }

  /** Those that the strings of a JSON text hold. */
  foundIn(json: string): string[] {
    return this.#spell().filter((spelling) => json.includes(JSON.stringify(spelling).slice(1, -1)));
  }

  /** Longest first, or a secret that holds another would be blotted out only in part. */
  #spell(): string[] {
    if (this.#spellings) return this.#spellings;
    const values = [...this.#first, ...this.#held.keys(), ...this.#recent.keys()];
    this.#spellings = [...new Set(values.flatMap(spellingsOf))].sort((one, other) => other.length - one.length);
    return this.#spellings;
  }

  #release(value: string): void {
    const holders = (this.#held.get(value) ?? 0) - 1;
    if (holders > 0) this.#held.set(value, holders);
    else this.#held.delete(value);
    this.add(value);
  }
}

/** A copy of JSON data with its keys and strings redacted. */
export const redactData = mapStrings;

/** A secret may come back inside JSON or a URL, and one of several lines comes back line by line. */
function spellingsOf(secret: string): string[] {
  const lines = secret.split(/[\r\n]+/).map((line) => line.trim());
  const encoded = secret.replace(/[!-~ ]+/g, encodeURIComponent);
  return [secret, JSON.stringify(secret).slice(1, -1), encoded, ...lines].filter(({ length }) => length >= SHORTEST);
}
