/** OpenAI, Anthropic and Gemini all accept such a name. */
const SAFE_NAME = /^[a-zA-Z_][a-zA-Z0-9_-]{0,63}$/;
const LONGEST_NAME = 64;
const LONGEST_PREFIX = 30;
const SEPARATOR = '__';
const PLAIN_SERVER = /^[a-zA-Z][a-zA-Z0-9]*(-[a-zA-Z0-9]+)*$/;

/** Whether a name could be one that was made from another, perhaps folded since. */
export const endsLikeDigest = (name: string) => /[-_]\d[a-z0-9]{7}$/.test(name);

/** A name as it is after a framework has turned `-` into `_`. */
export function foldName(name: string): string {
  return name.replaceAll('-', '_');
}

/**
 * What the names of a server's tools start with. It depends on the server's name alone, so of `a-b` and `a_b` only
 * one spelling can go without a digest. Even folded, it has no `__` but at its end.
 */
export function serverPrefix(server: string): string {
  const plain = PLAIN_SERVER.test(server) && server.length <= LONGEST_PREFIX && !endsLikeDigest(server);
  return (plain ? server : withDigest(server, LONGEST_PREFIX)) + SEPARATOR;
}

/** The folded `serverPrefix` that a name starts with. */
export function prefixOf(name: string): string {
  const folded = foldName(name);
  return folded.slice(0, folded.indexOf(SEPARATOR) + SEPARATOR.length);
}

/** Safe names for the tools of one server, distinct even when folded. A name once given is never changed or reused. */
export class ToolNames {
  private readonly safeNames = new Map<string, string>();
  /** By folded safe name. */
  private readonly originals = new Map<string, string>();

  constructor(private readonly prefix = '') {}

  /** Names the tools that are new. Give it a whole list: the outcome then does not depend on the list's order. */
  add(tools: readonly { name: string }[]): this {
    const fresh = tools.map(({ name }) => name).filter((name) => !this.safeNames.has(name));
    // `_` sorts after `-`, so of two twins the one that folding leaves alone keeps its name.
    const unfit = fresh
      .sort()
      .reverse()
      .filter((name) => name === '' || !this.claim(name, this.prefix + name));
    const room = LONGEST_NAME - this.prefix.length;
    for (const name of unfit) {
      let salt = 0;
      while (!this.claim(name, this.prefix + withDigest(name, room, salt))) salt++;
    }
    return this;
  }

  safeName(original: string): string {
    if (!this.safeNames.has(original)) this.add([{ name: original }]);
    return this.safeNames.get(original) as string;
  }

  /** The tool that was given this name, which may have been folded since. */
  originalName(safeName: string): string | undefined {
    return this.originals.get(foldName(safeName));
  }

  private claim(original: string, candidate: string): boolean {
    if (this.safeNames.has(original)) return true;
    if (!SAFE_NAME.test(candidate) || this.originals.has(foldName(candidate))) return false;
    this.safeNames.set(original, candidate);
    this.originals.set(foldName(candidate), original);
    return true;
  }
}

/** What is legible of a name, and a digest of all of it. */
function withDigest(name: string, room: number, salt = 0): string {
  const suffix = `_${digest(name, salt)}`;
  const words = name
    .normalize('NFKD')
    .replace(/\p{M}/gu, '')
    .match(/[a-zA-Z0-9]+/g);
  const legible = (words?.join('_') ?? 'x').replace(/^\d/, 'x$&');
  return legible.slice(0, room - suffix.length).replace(/_$/, '') + suffix;
}

/** A digit and seven letters or digits, from 64-bit FNV-1a. Names are stored in conversations: never change this. */
function digest(text: string, salt: number): string {
  let hash = 0xcbf29ce484222325n + BigInt(salt);
  for (let index = 0; index < text.length; index++) {
    hash = BigInt.asUintN(64, (hash ^ BigInt(text.charCodeAt(index))) * 0x100000001b3n);
  }
  return (hash % (10n * 36n ** 7n)).toString(36).padStart(8, '0');
}
