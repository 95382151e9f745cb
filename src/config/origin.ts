// Where an entry came from, so that a save can write its references: by a mark on it, or else by its values.
import { Recent } from '../support/collections.js';
import { isObject } from '../support/objects.js';
import type { Entry } from './entry.js';
import { FieldFault } from './fields.js';
import type { Limits } from './hosts/rules.js';
import type { Layout, Scope } from './layout.js';
import { machine } from './machine.js';
import { type Meaning, placeholder } from './references.js';
import type { ServerEntry, Template } from './types.js';
import { SECRET, textKey, type Variables } from './variables.js';

/** The text that a config was read from. */
export interface Source {
  layout: Layout;
  /** The real path of the file, if there is one. */
  path?: string;
  /** Each server as the holder of this config had it at the load, or at the last save into the same file. */
  entries: Map<string, EntryOrigin>;
}

export interface EntryOrigin extends Pick<Source, 'path'> {
  name: string;
  scope: Scope;
  written: Entry;
  /** A copy of the entry as it was handed out. */
  entry: ServerEntry;
  /** The switches and tool lists that stand outside it. */
  outside: Limits;
  /** One that is not followed, and so fails it. */
  restriction?: FieldFault;
  variables: Variables;
  /** That of `entry`, once a save has needed it. */
  template?: Template;
  /** After a save: that of the file, as far as the holder has seen it. */
  read?: Template;
}

export interface Origin {
  source: Source;
  entry?: EntryOrigin;
}

const ORIGIN = Symbol.for('rx-mcp.configOrigin');

/**
 * Hides the origin on an object and on those inside it, so that some still have it after a copy by spreading.
 * It holds every variable, so it is behind a function, where no inspection finds it.
 */
export function markOrigin(object: object, origin: Origin): void {
  for (const part of [object, ...Object.values(object)]) {
    if (typeof part === 'object' && !(ORIGIN in part)) Object.defineProperty(part, ORIGIN, { value: () => origin });
  }
}

/** The origins of an object and of those inside it, its own first. */
export function originsOf(object: unknown): Origin[] {
  if (!isObject(object)) return [];
  return [object, ...Object.values(object)].flatMap(
    (part) => (part as { [ORIGIN]?(): Origin } | undefined)?.[ORIGIN]?.() ?? [],
  );
}

/** What tells one server from another: its URL's origin, or its command with the package or script that this runs. */
export function programOf({ command, args, url }: ServerEntry): string {
  return JSON.stringify([command, args?.find((arg) => !arg.startsWith('-')), url?.split(/[/?]/, 3)]);
}

/** A shorter value, such as a port, turns up by chance in text that has nothing to do with its variable. */
const SHORTEST = 6;
const UNMISTAKABLE = 16;
const MOST_REMEMBERED = 10_000;
/** So does a word, a region, an address or a path. */
const COMMON = /^([a-z\d.-]{0,15}|([a-z]:)?[\\/][\w\\/. -]*)$/i;
const WORD = /^[a-z]{0,15}$/i;

// A deep copy of an entry has lost its origin, so only what this process has filled in can tell it.
const values = new Recent<string, Meaning>(MOST_REMEMBERED);
/** Whole texts with placeholders, by the program that they were for and their `textKey`. */
const texts = new Recent<string, string>(MOST_REMEMBERED);

export function remember(entry: ServerEntry, variables: Variables): void {
  // A folder is no secret, and a default is in the file already.
  const hidden = [...variables.values].filter(
    ([value, { source, fallback }]) => source !== 'folder' && source !== 'escape' && value !== fallback,
  );
  for (const [value, origin] of hidden) {
    if (value.length >= SHORTEST && (isSecret(origin) || !COMMON.test(value))) values.set(value, origin);
  }
  for (const [key, template] of variables.texts) {
    const origins = hidden.flatMap(([value, origin]) => (key.includes(value) ? origin : []));
    // A secret under its name in `env` or `headers` is no chance, whatever the program.
    const isForAny = !key.startsWith('\0') && origins.some(isSecret);
    if (origins.length > 0) texts.set(isForAny ? key : programOf(entry) + key, template);
  }
}

function isSecret({ source, name }: Meaning): boolean {
  return source === 'input' || source === 'file' || SECRET.test(name);
}

/** Finds the values of variables in the texts that the caller of one save has written, and puts placeholders there. */
export class Concealer {
  private readonly known: [spelling: string, origin: Meaning][];

  /** `fileText` is what the file holds already, and so need not be kept from it. */
  constructor(private readonly fileText: string) {
    const secrets = Object.entries(machine.env())
      .map(([name, value = '']): [string, Meaning] => [value, { source: 'variable', name }])
      .filter(([value, origin]) => value.trim().length > SHORTEST && isSecret(origin) && !WORD.test(value));
    this.known = withSpellings([...secrets, ...values]);
  }

  /**
   * `own` is what expanded this entry, and `former` the template whose place the text takes. Throws a `FieldFault` for
   * a value that may or may not be a variable's.
   */
  conceal(text: string, field: string, entry: ServerEntry, own: Variables[], former: string): string {
    const key = textKey(field, text);
    const copied = texts.get(programOf(entry) + key) ?? texts.get(key);
    if (copied) return copied;

    const found = new Map<string, string | Meaning>();
    for (const [value, origin] of this.known.filter(([value]) => text.includes(value))) {
      const isCertain = isSecret(origin) ? !WORD.test(value) : value.length >= UNMISTAKABLE;
      if (isCertain) found.set(value, placeholder(origin));
      else if (!this.fileText.includes(value)) found.set(value, origin);
    }
    for (const [value, origin] of withSpellings(own.flatMap((variables) => [...variables.values]))) {
      const isMoved = value === text && value.length >= SHORTEST;
      if (isMoved || (value && former.includes(placeholder(origin)))) found.set(value, placeholder(origin));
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
function withSpellings(known: [string, Meaning][]): [string, Meaning][] {
  const asQuery = (pairs: string | Record<string, string>) => new URLSearchParams(pairs).toString().slice(2);
  return known.flatMap(([value, origin]) => {
    const escaped = asQuery({ v: value });
    const spellings = new Set([
      value,
      escaped,
      escaped.replaceAll('+', '%20'),
      asQuery(`v=${value.replaceAll('&', '%26')}`),
    ]);
    return [...spellings].map((spelling): [string, Meaning] => [spelling, origin]);
  });
}

/** A short value counts only where it stands alone: the port 80 is not in 8080. */
function patternOf(value: string): string {
  const escaped = value.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  return value.length < SHORTEST ? `(?<!\\w)${escaped}(?!\\w)` : escaped;
}
