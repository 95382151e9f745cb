import { attempt, mapStrings, remembered } from './objects.js';

/** Shorter values, such as "true" or "en", would blot out ordinary words. */
const SHORTEST = 6;
/**
 * Tokens rotate, so of those that nothing holds only the first, which are the configured ones, and the latest are kept.
 * The latest have room for each user whose connection is kept: a header counts with and without its scheme.
 */
const KEPT = { first: 64, latest: 2048 };
/** For so few spellings, the engine's own search rules them all out sooner. */
const FEW = 32;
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

/**
 * The credentials a client has been given, so that text from a server that echoes one can be shown without it.
 * A text is read once, however many there are: its places are looked up by the characters that end there.
 */
export class Secrets {
  readonly #first = new Set<string>();
  readonly #latest = new Set<string>();
  /** How many reasons there are to hide each value, and each spelling. */
  readonly #values = new Map<string, number>();
  readonly #spellings = new Map<string, number>();
  /** For the hash of an ending: the lengths of the spellings that have it, with their numbers. */
  readonly #lengths = new Map<number, Map<number, number>>();

  constructor(values: string[] = []) {
    for (const value of values) this.add(value);
  }

  get areAny(): boolean {
    return this.#values.size > 0;
  }

  /** Hides a value until many newer ones have come. */
  add(value: string): void {
    if (value.length < SHORTEST || this.#first.has(value)) return;
    if (!this.#latest.delete(value)) this.#count(value, 1);
    (this.#first.size < KEPT.first ? this.#first : this.#latest).add(value);
    if (this.#latest.size <= KEPT.latest) return;
    const [oldest = ''] = this.#latest;
    this.#latest.delete(oldest);
    this.#count(oldest, -1);
  }

  /** Hides values for certain until the returned function is called, and then as `add` does. */
  hold(values: readonly string[]): () => void {
    const held = values.filter((value) => value.length >= SHORTEST && !this.#first.has(value));
    for (const value of held) this.#count(value, 1);
    return () => {
      for (const value of held.splice(0)) {
        this.add(value);
        this.#count(value, -1);
      }
    };
  }

  redact(text: string): string {
    let redacted = '';
    let done = 0;
    for (const [start, end] of this.#placesIn(text).sort(([one], [other]) => one - other)) {
      // Secrets that overlap become one blot.
      if (start >= done) redacted += text.slice(done, start) + BLOT;
      done = Math.max(done, end);
    }
    return redacted + text.slice(done);
  }

  /** Those that the strings of a JSON text hold. */
  foundIn(json: string): string[] {
    const found = new Set(this.#placesIn(json).map((place) => json.slice(...place)));
    return [...found].map((escaped) => attempt(() => JSON.parse(`"${escaped}"`) as string) ?? escaped);
  }

  #placesIn(text: string): [start: number, end: number][] {
    const spellings = this.#spellings;
    if (spellings.size <= FEW && ![...spellings.keys()].some((spelling) => text.includes(spelling))) return [];
    const places: [number, number][] = [];
    for (let end = 1, hash = 0; end <= text.length; end++) {
      hash = withCharacter(hash, text[end - 1]!);
      const lengths = this.#lengths.get(hash);
      if (!lengths) continue;
      for (const length of lengths.keys())
        if (length <= end && spellings.has(text.slice(end - length, end))) places.push([end - length, end]);
    }
    return places;
  }

  #count(value: string, change: 1 | -1): void {
    const wasHidden = this.#values.has(value);
    if (count(this.#values, value, change) > 0 && wasHidden) return;
    for (const spelling of spellingsOf(value)) {
      count(this.#spellings, spelling, change);
      const hash = spelling.slice(-SHORTEST).split('').reduce(withCharacter, 0);
      const lengths = remembered(this.#lengths, hash, () => new Map<number, number>());
      count(lengths, spelling.length, change);
      if (lengths.size === 0) this.#lengths.delete(hash);
    }
  }
}

/** Thirty bits, five for each character, so only the last `SHORTEST` count. Many tokens begin alike, and few end so. */
function withCharacter(hash: number, character: string): number {
  return ((hash << 5) ^ character.charCodeAt(0)) & 0x3fffffff;
}

function count<Key>(counts: Map<Key, number>, key: Key, change: number): number {
  const total = (counts.get(key) ?? 0) + change;
  if (total > 0) counts.set(key, total);
  else counts.delete(key);
  return total;
}

/** A copy of JSON data with its keys and strings redacted. */
export const redactData = mapStrings;

/** A secret may come back inside JSON, a URL or a form, and one of several lines comes back line by line. */
function spellingsOf(secret: string): Iterable<string> {
  if (/^[\w.-]+$/.test(secret)) return [secret];
  const inJson = (text: string) => JSON.stringify(text).slice(1, -1);
  const lines = secret.split(/[\r\n]+/).map((line) => line.trim());
  const inUrl = attempt(() => encodeURIComponent(secret)) ?? secret;
  const inForm = String(new URLSearchParams({ '': secret })).slice(1);
  const spellings = [secret, inJson(secret), inUrl, inForm, ...lines].flatMap((each) => [each, inJson(each)]);
  return new Set(spellings.filter(({ length }) => length >= SHORTEST));
}

/** A URI without its query, its fragment, and the user's name and password. */
export function withoutCredentials(uri: string): string {
  return uri.replace(/[?#].*/s, '').replace(/^([^/]*\/\/)[^/]*@/, '$1');
}
