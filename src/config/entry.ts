import { fieldsOf, isObject, isSameJson, type JsonObject } from '../support/objects.js';
import { BROKEN_PATH, FIELD_NAMES, FieldFault, type FieldName, fieldOf, KEYS, type Warn } from './fields.js';
import { ODD_SPACE } from './formats/document.js';
import { type Host, hostOfEntry, HOSTS, keysOf } from './hosts/table.js';
import type { Scope } from './layout.js';
import { hasPlaceholder } from './references.js';
import { foldKey, hasValue, isPlain, placesOf, textOf } from './tree.js';
import type { References } from './variables.js';

/** How the values of one entry are read. */
export interface Reading {
  warn: Warn;
  /** Left out for an entry in code. */
  scope?: Scope;
  /** Left out where the text is final: in code, and in a file that is not expanded. */
  references?: References;
}

/** One value of an entry. Its methods give it as a type, or throw a `FieldFault`. */
export class Field {
  constructor(
    readonly key: string,
    readonly value: unknown,
    private readonly reading: Reading,
  ) {}

  /** Another value under the same key, or under one that goes on with `step`. */
  with(value: unknown, step = ''): Field {
    return new Field(this.key + step, value, this.reading);
  }

  fail(message: string): never {
    throw new FieldFault(this.key, message);
  }

  warn(message: string): undefined {
    this.reading.warn(this.key, message);
  }

  text(): string {
    const { value, reading } = this;
    const isScalar = /string|number|boolean|bigint/.test(typeof value) || value instanceof URL;
    const text = isScalar ? textOf(String(value)) : this.fail('must be text');
    if (!reading.scope) return text;
    if (hasPlaceholder(text)) this.fail('holds a NUL');
    if (BROKEN_PATH.test(text)) this.fail('is a path in which a backslash began an escape: write each backslash twice');
    if (ODD_SPACE.test(text)) this.warn('holds a no-break or invisible space, which was kept');
    return reading.references?.expand(text, this.key) ?? text;
  }

  list(): string[] {
    if (!Array.isArray(this.value)) this.fail('must be a list');
    return this.value.map((item, index) => this.with(item, `[${index}]`).text());
  }

  oneOrMore(): string[] {
    return Array.isArray(this.value) ? this.list() : [this.text()];
  }

  /** A null leaves its key out. */
  table(): Record<string, string | undefined> {
    if (isSameJson(this.value, [])) return {};
    if (!isObject(this.value)) this.fail('must be an object of names and values');
    return Object.fromEntries(
      Object.entries(this.value).map(([name, item]) => [
        name.trim(),
        (item ?? null) === null ? undefined : this.with(item, `.${name}`).text(),
      ]),
    );
  }

  /** What `read` gives. In a template, a switch or a number that a variable gives stands as its placeholder. */
  settled<T>(read: (field: Field) => T): T {
    const text = typeof this.value === 'string' && this.text();
    return hasPlaceholder(text) ? (text as T) : read(this);
  }

  flag(): boolean {
    const text = this.text().trim();
    if (!/^(true|yes|on|1|false|no|off|0)$/i.test(text)) this.fail('must be true or false');
    return /^(true|yes|on|1)$/i.test(text);
  }

  /** NaN for text that is no number. */
  number(): number {
    return Number(this.text().replaceAll('_', '').trim() || NaN);
  }

  count(): number {
    const count = this.number();
    return count >= 1 && Math.floor(count) === count ? count : this.fail('must be a whole number from 1 up');
  }
}

/** One server as it is written. It finds each field, under whichever keys the entry has it. */
export class Entry {
  /** `original` in the usual form. */
  readonly raw: JsonObject;
  /** The file's host, or else the one that the entry's own keys point to. That is enough to read those keys by. */
  readonly likelyHost?: Host;
  /** The keys that no field is read from. */
  readonly unread: Field[] = [];
  /** The fields that it has a key for. */
  readonly names = new Set<FieldName>();
  private readonly ownKeys: Host['ownKeys'];

  constructor(
    readonly original: unknown,
    readonly reading: Reading,
  ) {
    const { scope } = reading;
    this.raw = flattened(fieldsOf(original));
    this.likelyHost = scope && (scope.host ?? hostOfEntry(this.raw));
    // Copilot reads `.mcp.json` too, and its agent's config has no file name at all.
    const { tools } = this.raw;
    const mayBeCopilots = scope && (scope.host ?? HOSTS.claude) === HOSTS.claude;
    const isCopilots = mayBeCopilots && Array.isArray(tools) && tools.every((tool) => typeof tool === 'string');
    this.ownKeys = (isCopilots ? HOSTS.copilot : this.likelyHost)?.ownKeys;
    for (const [key, value] of Object.entries(this.raw)) {
      const name =
        fieldOf(key) ?? FIELD_NAMES.find((each) => this.ownKeys?.[each]?.some((path) => isStartOf(path, key)));
      if (name) this.names.add(name);
      else this.unread.push(new Field(key, value, reading));
    }
  }

  spellings(name: FieldName): string[] {
    return [...KEYS[name], ...(this.ownKeys?.[name] ?? [])];
  }

  /** Those that have a value, best first. */
  all(name: FieldName): Field[] {
    return this.names.has(name) ? this.within(this.raw, name) : [];
  }

  within(table: JsonObject, name: FieldName): Field[] {
    const places = placesOf(table, ...this.spellings(name)).filter(hasValue);
    return places.map(({ key, value }) => new Field(key, value, this.reading));
  }

  find(name: FieldName): Field | undefined {
    return this.all(name)[0];
  }

  /** The file's settings of that field for all its servers. */
  defaults(name: FieldName): Field[] {
    return this.within(this.reading.scope?.defaults ?? {}, name);
  }

  /** Whether the file's host has this key for the field. */
  isHosts(name: FieldName, key: string): boolean {
    return placesOf(this.raw, ...keysOf(this.reading.scope?.host, name)).some((place) => place.key === key);
  }
}

function isStartOf(path: string, key: string): boolean {
  return `${foldKey(path)}.`.startsWith(`${foldKey(key)}.`);
}

/** Zed's older `command: {path, args, env}` and the `transport: {type, …}` of Cline's command, in the usual form. */
function flattened(raw: JsonObject): JsonObject {
  const { transport, ...others } = raw;
  if (isPlain(transport) && typeof transport.type === 'string') return { ...transport, ...others };
  const { path, ...rest } = fieldsOf(raw.command);
  return path === undefined ? raw : { ...raw, command: path, ...rest };
}
