import { Recent } from '../../support/recent.js';
import { namesSecret } from '../../support/secrets.js';
import { FieldFault } from './fields.js';
import { machine } from './machine.js';
import { type Placeholder, placeholder } from './placeholders.js';
import type { ServerEntry } from './types.js';
import { textKey, type Variables } from './variables.js';

/** A shorter value, such as a port, turns up by chance in text that has nothing to do with its variable. */
const SHORTEST = 6;
const UNMISTAKABLE = 16;
const MOST_REMEMBERED = 10_000;
/** So does a word, a number or a path. */
const COMMON = /^([a-z]{0,15}|[\d.]{0,15}|([a-z]:)?[\\/][\w\\/. -]*)$/i;
/** These sound secret, but hold paths and plain words. */
const NO_SECRET = /^(OLD)?PWD$|_SOCK$|^(XDG|DESKTOP|DBUS|GDM)|AUTHOR(_|ITY|$)/;

// A deep copy of an entry has lost its origin, so only what this process has filled in can tell it.
const values = new Recent<string, Placeholder>(MOST_REMEMBERED);
/** Whole texts with placeholders, by `placeOf` what they became. */
const texts = new Recent<string, string>(MOST_REMEMBERED);

const placeOf = ({ command, url }: ServerEntry, field: string, text: string) =>
  [command ?? url, field, text].join('\0');

export function remember(entry: ServerEntry, variables: Variables): void {
  // A folder is no secret, and a default is in the file already.
  const hidden = [...variables.values].filter(
    ([value, { source, fallback }]) => source !== 'folder' && source !== 'escape' && value !== fallback,
  );
  for (const [value, origin] of hidden) {
    if (value.length >= SHORTEST && (isSecret(origin) || !COMMON.test(value))) values.set(value, origin);
  }
  for (const [field, text] of hidden.length > 0 ? textsOf(entry) : []) {
    const template = variables.texts.get(textKey(field, text));
    if (template && hidden.some(([value]) => text.includes(value))) texts.set(placeOf(entry, field, text), template);
  }
}

function textsOf({ command, url, cwd, args = [], env = {}, headers = {} }: ServerEntry): [field: string, string][] {
  return Object.entries({ command, url, cwd, args, env, headers }).flatMap(([field, value = {}]) =>
    typeof value === 'string'
      ? [[field, value]]
      : Object.entries(value).map(([key, text]): [string, string] => [`${field}.${key}`, String(text)]),
  );
}

function isSecret({ source, name }: Placeholder): boolean {
  return source === 'input' || source === 'file' || (namesSecret(name) && !NO_SECRET.test(name));
}

/** Finds the values of variables in the texts that the caller of one save has written, and puts placeholders there. */
export class Concealer {
  private readonly known: [spelling: string, origin: Placeholder][];

  /** `fileText` is what the file holds already, and so need not be kept from it. */
  constructor(private readonly fileText: string) {
    const secrets = Object.entries(machine.env())
      .map(([name, value = '']): [string, Placeholder] => [value, { source: 'variable', name }])
      .filter(([value, origin]) => value.trim().length > SHORTEST + 1 && isSecret(origin));
    this.known = withSpellings([...secrets, ...values]);
  }

  /**
   * `own` is what expanded this entry, and `former` the template whose place the text takes. Throws a `FieldFault` for
   * a value that may or may not be a variable's.
   */
  conceal(text: string, field: string, entry: ServerEntry, own: Variables[], former: string): string {
    const copied = texts.get(placeOf(entry, field.replace(/\[(\d+)\]$/, '.$1'), text));
    if (copied) return copied;

    const found = new Map<string, string | Placeholder>();
    for (const [value, origin] of this.known) {
      if (!text.includes(value)) continue;
      if (value.length >= UNMISTAKABLE || isSecret(origin)) found.set(value, placeholder(origin));
      else if (!this.fileText.includes(value)) found.set(value, origin);
    }
    for (const [value, origin] of withSpellings(own.flatMap((variables) => [...variables.values]))) {
      const isLikely = value.length >= SHORTEST || former.includes(placeholder(origin));
      if (value && isLikely && text.includes(value)) found.set(value, placeholder(origin));
    }
    const longestFirst = [...found.keys()].sort((one, other) => other.length - one.length);
    // References that the text has already are matched too, so that nothing inside them is replaced.
    const pattern = new RegExp([...longestFirst.map(patternOf), /\$\{[^{}]*\}/.source].join('|'), 'g');
    return text.replace(pattern, (match) => {
      const replacement = found.get(match) ?? match;
      if (typeof replacement === 'string') return replacement;
      throw new FieldFault(field, `holds the value of ${replacement.name}: write a reference to that in its place`);
    });
  }
}

/** A value that went through `URL` or `URLSearchParams` comes back escaped. */
function withSpellings(known: [string, Placeholder][]): [string, Placeholder][] {
  const asQuery = (pairs: string | Record<string, string>) => new URLSearchParams(pairs).toString().slice(2);
  return known.flatMap(([value, origin]) => {
    const escaped = asQuery({ v: value });
    const spellings = new Set([
      value,
      escaped,
      escaped.replaceAll('+', '%20'),
      asQuery(`v=${value.replaceAll('&', '%26')}`),
    ]);
    return [...spellings].map((spelling): [string, Placeholder] => [spelling, origin]);
  });
}

/** A short value counts only where it stands alone: the port 80 is not in 8080. */
function patternOf(value: string): string {
  const escaped = value.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  return value.length < SHORTEST ? `(?<!\\w)${escaped}(?!\\w)` : escaped;
}
