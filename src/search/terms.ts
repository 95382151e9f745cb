// From text to the terms that tools and queries are compared by.
import { stemmer } from 'stemmer';
import { eng } from 'stopword';
import { Recent } from '../support/collections.js';

const STOP_WORDS = new Set(eng);
/** No other term can start with it. */
const STOP_MARK = '!';
/** Anything longer is no English, and would be slow to stem. */
const LONGEST_WORD = 64;
const MOST_REMEMBERED = 50_000;

const CJK = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}ー`;
const STARTS_WITH_CJK = new RegExp(`^[${CJK}]`, 'u');
const WORDS = new RegExp(String.raw`[${CJK}]+|(?:(?![${CJK}])[\p{L}\p{N}\p{M}])+`, 'gu');
/** In this order: `URLs`, the `HTTP` of `HTTPServer`, `Server` or `server`, and `64`. */
const PARTS = /\p{Lu}{2,}s(?!\p{Ll})|\p{Lu}+(?!\p{Ll})|\p{Lu}?[^\p{Lu}\p{N}]+|\p{N}+/gu;
const ACCENTS = /[\u0300-\u036f]/g;

export class Terms {
  /** By the text between two spaces. Most of it comes again and again, and stemming is slow. */
  private readonly known = new Recent<string, string[]>(MOST_REMEMBERED);

  of(text: string): string[] {
    const terms: string[] = [];
    for (const piece of text.split(' '))
      for (const term of this.known.get(piece) ?? this.learn(piece)) terms.push(term);
    return terms;
  }

  private learn(piece: string): string[] {
    const plain = piece.normalize('NFKD').replace(ACCENTS, '').normalize('NFC');
    // MiniSearch scans the first characters of all terms for each one that it adds, so those must be few.
    const terms = (plain.match(WORDS) ?? []).flatMap(termsOfWord).map(encodeURIComponent);
    this.known.set(piece, terms);
    return terms;
  }
}

export function isStopWord(term: string): boolean {
  return term.startsWith(STOP_MARK);
}

/** Whether longer terms count too, as `repository` does for `repo`. A shorter start would fit too many. */
export function mayBePrefix(term: string): boolean {
  return /^[a-z]{4}/.test(term);
}

/** `GitHub` is to be found by `github`, and `readFile` by `read file`. */
function termsOfWord(word: string): string[] {
  if (STARTS_WITH_CJK.test(word)) return singlesAndPairs([...word]);
  const parts = word.match(PARTS) ?? [];
  return (parts.length > 1 ? [word, ...parts] : [word]).map((part) => termOf(part.toLowerCase()));
}

function termOf(word: string): string {
  if (STOP_WORDS.has(word)) return STOP_MARK + word;
  return word.length > LONGEST_WORD ? word : stemmer(word);
}

/** These scripts do not mark where a word ends. */
function singlesAndPairs(characters: string[]): string[] {
  return [...characters, ...characters.slice(1).map((second, index) => characters[index] + second)];
}
