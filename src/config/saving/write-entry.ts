import { fieldsOf, isSameJson, itemsOf, type JsonObject, noop, raise, valueAt } from '../../support/objects.js';
import { Entry } from '../entry.js';
import { FIELD_NAMES, FieldFault, type FieldName, KEYS } from '../fields.js';
import { type Host, HOSTS, keysOf, transportOf } from '../hosts/table.js';
import type { Scope } from '../layout.js';
import { hasPlaceholder, type Meaning, placeholder, replacePlaceholders, spell } from '../references.js';
import { restrictionIn, TUNING } from '../restrictions.js';
import { scaleOf } from '../times.js';
import { diff, foldKey, isSet, lookUp, mapLeaves, placesOf, put, putAt } from '../tree.js';
import type { ServerEntry, Template } from '../types.js';

const CONNECTION = /^(command|args|env|cwd|url|type|headers)$/;
/** These have methods of their own. Any other key is written as it is. */
const CONVERTED = /^(command|args|env|url|type|headers|error)$/;

/** Writes one entry in its host's words. What is as it was read stays as it was written. Throws a `FieldFault`. */
export class EntryWriter {
  private readonly entry: Entry;
  private readonly host: Host | undefined;

  constructor(
    private raw: JsonObject,
    private readonly scope: Scope,
  ) {
    this.entry = new Entry(raw, { scope, warn: noop });
    this.host = scope.host;
  }

  update(before: Template, after: Template): JsonObject {
    const changed = Object.keys({ ...after, ...before }).filter(
      (key) => !isSameJson(valueAt(before, [key]), valueAt(after, [key])),
    );
    const hasChanged = (...fields: FieldName[]) => fields.some((field) => changed.includes(field));
    const isNew = !before.command && !before.url && !after.error;
    if (changed.some((key) => CONNECTION.test(key))) this.raw = this.entry.raw;
    if (hasChanged('type') || (isNew && hasChanged('command', 'url'))) this.type(after);
    if (hasChanged('command', 'args')) this.command(before, after);
    if (hasChanged('url', 'type')) this.url(before, after);
    for (const field of ['env', 'headers'] as const)
      if (hasChanged(field)) this.table(field, before[field], after[field]);
    for (const key of changed) if (!CONVERTED.test(key) && key !== 'disabled') this.setting(key, valueAt(after, [key]));
    if (hasChanged('disabled')) this.setting('disabled', after.disabled);

    const { local, entry: always } = this.host?.required ?? {};
    for (const [key, value] of Object.entries({ ...(after.command && local), ...always })) {
      if (isNew || hasChanged(key === 'args' ? key : 'includeTools')) this.raw[key] ??= mapLeaves(value);
    }
    return this.raw;
  }

  private setting(key: string, value: unknown): void {
    if (hasPlaceholder(value) && (key === 'disabled' || TUNING.test(key))) {
      throw new FieldFault(key, 'comes from a variable, and cannot be converted');
    }
    const field = FIELD_NAMES.find((name) => name === key);
    if (field === 'disabled') return this.switch(value === true);
    if (field?.match(/(Timeout|Interval)$/)) return this.time(field, value as number | undefined);
    const isOneFile = field === 'envFile' && itemsOf(value).length === 1;
    const written = this.spelled(key, isOneFile ? itemsOf(value)[0] : value);
    if (field) return this.set(field, written);
    // A key from code that is no field of an entry, such as a host's own.
    const restriction = restrictionIn(new Entry({ [key]: value }, this.entry.reading));
    if (restriction) throw restriction;
    put(this.raw, key, written);
  }

  private type(entry: ServerEntry): void {
    if (this.scope.type) return;
    const kind = entry.command || this.host?.needsType ? transportOf(entry) : entry.type;
    const usual = kind === 'stdio' ? entry.type : kind;
    this.set('type', ((kind && this.host?.types?.[kind]) ?? usual) || undefined);
  }

  /** Where the list of the host switches a server off, or nothing does, the entry needs no key. */
  private switch(isOff: boolean): void {
    const key = this.scope.switchKey ?? this.keyFor('disabled');
    const needsKey = isOff || !this.host || keysOf(this.host, 'disabled')[0];
    this.set('disabled', needsKey && (foldKey(key) === 'disabled') === isOff, key);
  }

  private command(before: ServerEntry, { command, args }: ServerEntry): void {
    const [written, writtenArgs] = [this.valueOf('command'), this.valueOf('args')];
    if (command && (Array.isArray(written) || this.host?.hasCommandList)) {
      this.set('command', this.spelled('args', [command, ...(args ?? [])]));
      return this.set('args', undefined);
    }
    const isCommandLine = !writtenArgs && before.args;
    if (command !== before.command || isCommandLine) this.set('command', this.spelled('command', command));
    // With `args` there, a command that has spaces is not taken for a command line.
    const list = args ?? (command?.match(/\s/) ? [] : undefined);
    this.set(
      'args',
      list?.map((arg) => itemsOf(writtenArgs)[before.args?.indexOf(arg) ?? -1] ?? this.spelled('args', arg)),
    );
  }

  private url(before: ServerEntry, after: ServerEntry): void {
    const { url, type } = after;
    const text = this.spelled('url', url);
    const usual = this.keyFor('url');
    const wasHttp = foldKey(usual) === 'httpurl';
    // Older releases of Gemini CLI tell the transport by the key alone, and take `url` for HTTP+SSE.
    const needsKey = this.host === HOSTS.gemini && (type !== before.type || !before.url);
    const isHttp = needsKey ? transportOf(after) === 'http' : wasHttp && type === 'http';
    const key = isHttp ? 'httpUrl' : wasHttp ? 'url' : usual;
    if (url === before.url && key === usual && this.valueOf('url')) return;

    // Spring keeps the path apart.
    const [, base, path] = (this.scope.type && text?.match(/^([^/]*\/\/[^/?]*|\$\{[^}]*\})([/?].*)?$/)) || [];
    const endpoint = path?.replace(/^\?/, '/?') ?? (base?.includes('//') ? '/' : undefined);
    this.set('url', base ?? text, key);
    this.set('endpoint', endpoint, this.scope.type === 'sse' ? 'sse-endpoint' : 'endpoint');
  }

  private table(
    field: 'env' | 'headers',
    before: Record<string, string> = {},
    after: Record<string, string> = {},
  ): void {
    const table = fieldsOf(this.valueOf(field));
    for (const {
      path: [name = ''],
      value,
    } of diff(before, after)) {
      const isNamed = this.nameVariable(field, name, value);
      put(table, name, isNamed ? undefined : this.spelled(`${field}.${name}`, value));
    }
    this.set(field, isSet(table) ? table : undefined);
  }

  /**
   * Codex expands nothing: it has keys that name a variable. This takes `name` out of such keys, and gives whether its
   * new value could be put there.
   */
  private nameVariable(field: 'env' | 'headers', name: string, value: unknown): boolean {
    const canName = this.host === HOSTS.codex && hasPlaceholder(value);
    const [, bearer = '', variable = ''] =
      /^(Bearer )?(.*)$/s.exec(canName ? replacePlaceholders(value, (meaning) => meaning.name) : '') ?? [];
    const isWhole = value === bearer + placeholder({ source: 'variable', name: variable });
    if (field === 'env') {
      const isPassed = isWhole && !bearer && variable === name;
      const others = itemsOf(this.valueOf('envVars')).filter((each) => (valueAt(each, ['name']) ?? each) !== name);
      if (isPassed || this.valueOf('envVars')) this.set('envVars', isPassed ? [...others, name] : others);
      return isPassed;
    }
    const named = fieldsOf(this.valueOf('envHeaders'));
    put(named, name, isWhole && !bearer ? variable : undefined);
    this.set('envHeaders', isSet(named) ? named : undefined);
    if (name !== 'Authorization') return isWhole && !bearer;
    this.set('bearer', undefined);
    this.set('bearerVariable', isWhole && bearer ? variable : undefined);
    return isWhole;
  }

  /** Under the host's key if it has one, unless the entry has this library's. */
  private time(field: FieldName, ms: number | undefined): void {
    const key = field in this.raw ? field : this.keyFor(field);
    const { unit = NaN, least = 1, most = Infinity } = scaleOf(key, this.entry.likelyHost);
    const amount = Number(ms) / unit;
    const fits =
      foldKey(key) === 'timeout' ? Number.isInteger(amount) && amount >= least && amount <= most : amount > 0;
    const isHosts = keysOf(this.host, field)[0] && key !== field;
    if (fits && (isHosts || !this.host)) return this.set(field, amount, key);
    if (ms !== undefined && isHosts && this.scope.reader)
      throw new FieldFault(field, `is no time that ${this.scope.reader.name} takes`);
    this.set(field, ms, field);
  }

  private valueOf(field: FieldName): unknown {
    return lookUp(this.raw, ...this.entry.spellings(field));
  }

  /** The key that the entry has for a field, unless the host needs another. */
  private keyFor(field: FieldName): string {
    const hosts = keysOf(this.host, field);
    const keys = hosts.length > 0 ? hosts : this.entry.spellings(field);
    return (
      placesOf(this.raw, ...keys).find(({ table }) => table === this.raw)?.key ??
      hosts[0] ??
      (field === 'url' ? field : (KEYS[field][0] ?? field))
    );
  }

  private set(field: FieldName, value: unknown, key = this.keyFor(field)): void {
    for (const place of placesOf(this.raw, ...this.entry.spellings(field)))
      if (place.key !== key) delete place.table[place.key];
    putAt(this.raw, key.split('.'), value);
  }

  /** The value with the host's references in place of its placeholders. */
  private spelled<T>(field: string, value: T): T {
    const { reader, inputs } = this.scope;
    function referenceFor(meaning: Meaning): string {
      const { source, name, fallback } = meaning;
      if (source === 'kept') return name;
      if (source === 'envFile') throw new FieldFault(field, `holds the value of ${name} from an envFile`);
      if (source === 'input' && reader === HOSTS.vscode && !inputs.has(name)) {
        throw new FieldFault(field, `needs the input "${name}", which the file's "inputs" do not declare`);
      }
      const what = `${source === 'escape' ? 'text' : source} ${name}${fallback === undefined ? '' : ' with a default'}`;
      return (
        spell(meaning, reader, field) ??
        raise(new FieldFault(field, `has the ${what}, which ${reader?.name} has no way to say there`))
      );
    }
    return mapLeaves(value, (leaf) => (hasPlaceholder(leaf) ? replacePlaceholders(leaf, referenceFor) : leaf));
  }
}
