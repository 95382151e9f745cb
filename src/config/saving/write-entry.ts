import type { JsonObject } from '../../support/objects.js';
import type { Surroundings } from '../entry-fields.js';
import { flattened, spellingsFor } from '../entry-keys.js';
import { FieldFault, fieldIn, foldKey, KEYS, keysIn, type FieldName, type Spellings } from '../fields.js';
import type { Host, Transport } from '../hosts/host.js';
import { hostOfEntry } from '../hosts/recognize.js';
import { HOSTS } from '../hosts/table.js';
import type { Template } from '../origin.js';
import { hasPlaceholder, PLACEHOLDER, readPlaceholder } from '../placeholders.js';
import { restrictionIn } from '../restrictions.js';
import { unitOf } from '../times.js';
import { isTable, mapLeaves, own, put, putAt, same, tableOf, valueAt } from '../tree.js';
import type { ServerEntry } from '../types.js';
import type { Scope } from '../unexpanded.js';
import { withReferences } from './write-references.js';

const AS_THEY_ARE = ['inheritEnv', 'cwd', 'includeTools', 'excludeTools', 'protocolVersion', 'maxConcurrency'] as const;
const TIMES = ['requestTimeout', 'initializationTimeout', 'heartbeatInterval'] as const;
const CONNECTION = ['command', 'args', 'env', 'cwd', 'url', 'type', 'headers'] as const;
const FIELDS = new Set<string>([...CONNECTION, ...AS_THEY_ARE, ...TIMES, 'envFile', 'disabled', 'error']);
/** These say how this library talks to a server. A host that passes over them runs the same server and tools. */
const TUNING: FieldName[] = [...TIMES, 'inheritEnv', 'protocolVersion', 'maxConcurrency'];

/** For a host that must be told. Servers of the older transport are nearly always at `/sse`. */
export function transportOf({ command, type, url }: ServerEntry): Transport {
  return command ? 'stdio' : (type ?? (/\/sse\/?(\?|$)/.test(url ?? '') ? 'sse' : 'http'));
}

/** Writes one entry in its host's words. What is as it was read stays as it was written. Throws a `FieldFault`. */
export class EntryWriter {
  private readonly host: Host | undefined;
  /** The host that will read the file. Any TOML gets Codex's keys, though it may be for this library alone. */
  private readonly reader: Host | undefined;
  private readonly keys: Spellings;

  constructor(
    private raw: JsonObject,
    private readonly around: Surroundings,
    private readonly scope: Scope,
  ) {
    this.host = around.host;
    this.reader = around.host?.isLiteral && !scope.isNamed ? undefined : around.host;
    this.keys = spellingsFor(raw, around.host);
  }

  update(before: Template, entry: Template): JsonObject {
    const changed = (...fields: (keyof Template)[]) => fields.some((field) => !same(before[field], entry[field]));
    const isNew = !before.command && !before.url && !entry.error;
    if (changed(...CONNECTION)) this.raw = flattened(this.raw);
    if (changed('type') || (isNew && changed('command', 'url'))) this.type(entry);
    if (changed('command', 'args')) this.command(entry, before);
    if (changed('url', 'type')) this.url(entry, before);
    if (changed('env')) this.table('env', before.env, entry.env);
    if (changed('envFile')) this.state('envFile', entry.envFile?.length === 1 ? entry.envFile[0] : entry.envFile);
    if (changed('headers')) this.table('headers', before.headers, entry.headers);
    for (const field of AS_THEY_ARE) if (changed(field)) this.state(field, entry[field]);
    for (const field of TIMES) if (changed(field)) this.time(field, entry[field]);
    if (changed('disabled')) this.switch(entry.disabled);
    for (const [key, value] of Object.entries(entry)) if (!FIELDS.has(key)) this.other(key, value);

    const { local, entry: always } = this.host?.required ?? {};
    for (const [key, value] of Object.entries({ ...(entry.command && local), ...always })) {
      if (isNew || changed(key === 'args' ? key : 'includeTools')) this.raw[key] ??= mapLeaves(value);
    }
    return this.raw;
  }

  private type(entry: ServerEntry): void {
    if (this.around.type) return;
    const kind = entry.command || this.host?.needsType ? transportOf(entry) : entry.type;
    const usual = kind === 'stdio' ? entry.type : kind;
    this.set('type', ((kind && this.host?.types?.[kind]) ?? usual) || undefined);
  }

  /** Where the list of the host switches a server off, or nothing does, the entry needs no key. */
  private switch(isOff: boolean | undefined): void {
    this.assertHostHas('disabled', isOff);
    const key = this.around.switchKey ?? this.keyFor('disabled');
    const isKnown = !this.host || this.host.keys.disabled !== undefined;
    this.set('disabled', isKnown ? (foldKey(key) === 'disabled') === Boolean(isOff) : undefined, key);
  }

  private state(field: FieldName, value: unknown): void {
    this.assertHostHas(field, value);
    if (this.reader && field.endsWith('Tools') && String(value).includes('*')) {
      throw new FieldFault(field, `has a *, which is part of a name to ${this.reader.name}`);
    }
    this.set(field, this.written(field, value));
  }

  /** A key from code that is no field of an entry, such as a host's own. */
  private other(key: string, value: unknown): void {
    const restriction = restrictionIn({ [key]: value }, this.host);
    if (restriction) throw restriction;
    const { reader } = this;
    const isAmong = (keys: object) => keysIn({ [key]: value }, Object.values(keys).flat()).length > 0;
    if (reader && isAmong(KEYS) && !isAmong(reader.keys)) throw noSuchKey(key, reader);
    put(this.raw, key, this.written(key, value));
  }

  private assertHostHas(field: FieldName, value: unknown): void {
    const { reader } = this;
    if (hasPlaceholder(value) && (field === 'disabled' || TUNING.includes(field))) {
      throw new FieldFault(field, 'comes from a variable, and cannot be converted');
    }
    if (value === undefined || !reader || reader.keys[field] || (TUNING.includes(field) && !reader.isStrict)) return;
    throw noSuchKey(field, reader);
  }

  private command({ command, args }: ServerEntry, before: ServerEntry): void {
    const word = (text: string) => this.written('args', text);
    const written = this.valueOf('command');
    const writtenArgs = this.valueOf('args');
    if (command && (Array.isArray(written) || this.host?.hasCommandList)) {
      this.set('command', [command, ...(args ?? [])].map(word));
      return this.set('args', undefined);
    }
    const isCommandLine = !writtenArgs && before.args;
    if (command !== before.command || isCommandLine) this.set('command', this.written('command', command));
    const asWritten = new Map(
      Array.isArray(writtenArgs) ? before.args?.map((arg, index) => [arg, writtenArgs[index]]) : [],
    );
    // With `args` there, a command that has spaces is not taken for a command line.
    const list = args ?? (command && /\s/.test(command) ? [] : undefined);
    this.set(
      'args',
      list?.map((arg) => asWritten.get(arg) ?? word(arg)),
    );
  }

  private url(entry: ServerEntry, before: ServerEntry): void {
    const { url, type } = entry;
    const text = this.written('url', url);
    const usual = this.keyFor('url');
    // Older releases of Gemini CLI tell the transport by the key alone, and take `url` for HTTP+SSE.
    const needsKey = this.host === HOSTS.gemini && (type !== before.type || !before.url);
    const isHttp = needsKey ? transportOf(entry) === 'http' : foldKey(usual) === 'httpurl' && type === 'http';
    const key = isHttp ? 'httpUrl' : foldKey(usual) === 'httpurl' ? 'url' : usual;
    if (url === before.url && key === usual && this.valueOf('url')) return;
    if (!this.around.type || !text) {
      this.set('endpoint', undefined);
      return this.set('url', text, key);
    }
    const [, base = text, path = '/'] = /^([^/]*\/\/[^/?]*|\$\{[^}]*\})([/?].*)?$/.exec(text) ?? [];
    this.set('url', base);
    const endpoint = base === text && !text.includes('//') ? undefined : path.replace(/^\?/, '/?');
    this.set('endpoint', endpoint, this.around.type === 'sse' ? 'sse-endpoint' : 'endpoint');
  }

  private table(
    field: 'env' | 'headers',
    before: Record<string, string> = {},
    after: Record<string, string> = {},
  ): void {
    const path = this.keyFor(field).split('.');
    const present = this.valueOf(field) ?? valueAt(this.raw, path);
    const table = tableOf(present);
    this.assertHostHas(field, Object.values(after)[0]);
    for (const name of new Set([...Object.keys(before), ...Object.keys(after)])) {
      const value = own(after, name);
      if (value === own(before, name)) continue;
      this.dropIndirect(field, name);
      const isIndirect = this.host?.keys.envVars && value !== undefined && this.writeIndirect(field, name, value);
      put(table, name, isIndirect ? undefined : this.written(`${field}.${name}`, value));
    }
    for (const key of keysIn(this.raw, this.keys[field])) if (key !== path[0]) delete this.raw[key];
    putAt(this.raw, path, Object.keys(table).length > 0 ? table : undefined);
  }

  /** Codex expands nothing: it has keys that name a variable. */
  private writeIndirect(field: 'env' | 'headers', name: string, value: string): boolean {
    const [, bearer, inside] = new RegExp(`^(Bearer )?${PLACEHOLDER.source}$`).exec(value) ?? [];
    const reference = inside ? readPlaceholder(inside) : undefined;
    if (reference?.source !== 'variable' || reference.fallback !== undefined) return false;
    const variable = reference.name;
    const written = this.valueOf(field === 'env' ? 'envVars' : 'envHeaders');
    if (field === 'env' && !bearer && variable === name) this.set('envVars', [written ?? [], name].flat());
    else if (field === 'headers' && !bearer) this.set('envHeaders', { ...(written as JsonObject), [name]: variable });
    else if (field === 'headers' && name === 'Authorization') this.set('bearerVariable', variable);
    else return false;
    return true;
  }

  private dropIndirect(field: 'env' | 'headers', name: string): void {
    const written = this.valueOf(field === 'env' ? 'envVars' : 'envHeaders');
    if (Array.isArray(written))
      this.set(
        'envVars',
        written.filter((each) => (valueAt(each, ['name']) ?? each) !== name),
      );
    else if (isTable(written)) delete written[name];
    if (field !== 'headers' || name !== 'Authorization') return;
    for (const key of keysIn(this.raw, [...this.keys.bearerVariable, ...this.keys.bearer])) delete this.raw[key];
  }

  /** Under the host's key if it has one, unless the entry has this library's. */
  private time(field: (typeof TIMES)[number], ms: number | undefined): void {
    this.assertHostHas(field, ms);
    const key = field in this.raw ? field : this.keyFor(field);
    const host = this.host ?? hostOfEntry(this.raw);
    const amount = (ms ?? NaN) / (unitOf(key, host) ?? NaN);
    const { least = 1, most = Infinity } = host?.timeout ?? {};
    const fits =
      foldKey(key) === 'timeout' ? Number.isInteger(amount) && amount >= least && amount <= most : amount > 0;
    const isHosts = this.host?.keys[field] !== undefined && key !== field;
    if (fits && (isHosts || !this.host)) return this.set(field, amount, key);
    if (ms !== undefined && isHosts && this.reader)
      throw new FieldFault(field, `is no time that ${this.reader.name} takes`);
    this.set(field, ms, field);
  }

  private valueOf(field: FieldName): unknown {
    return fieldIn(this.raw, this.keys[field])?.value;
  }

  /** The key that the entry has for a field, unless the host needs another. */
  private keyFor(field: FieldName): string {
    const hosts = this.host?.keys[field];
    const [present] = keysIn(this.raw, hosts ?? this.keys[field]);
    return present ?? hosts?.[0] ?? (field === 'url' ? field : (KEYS[field][0] ?? field));
  }

  private set(field: FieldName, value: unknown, key = this.keyFor(field)): void {
    for (const other of keysIn(this.raw, this.keys[field])) if (other !== key) delete this.raw[other];
    put(this.raw, key, value);
  }

  private written<T>(field: string, value: T): T {
    return mapLeaves(value, (leaf) =>
      hasPlaceholder(leaf) ? withReferences(leaf, field, this.reader, this.scope) : leaf,
    );
  }
}

function noSuchKey(key: string, { name }: Host): FieldFault {
  return new FieldFault(key, `cannot be written, since ${name} has no such key`);
}
