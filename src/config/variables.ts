import { isObject, messageOf } from '../support/objects.js';
import { FieldFault } from './fields.js';
import type { Host } from './hosts/host.js';
import { machine } from './machine.js';
import { placeholder, type Placeholder } from './placeholders.js';
import { replaceReferences, spell, type Reference } from './references.js';
import { isBrokenPath } from './tidy.js';
import { own } from './tree.js';
import { CLEARLY_BARE, isCopilotSecret, PLUGIN_FOLDER, Unexpanded, VALUES, type Scope } from './unexpanded.js';

/** A template, a variable of Windows, or a command. */
const UNKNOWN_REFERENCE = /\{\{ *(\w[\w.-]{0,99}) *\}\}|%([A-Z_]\w{2,99})%|^(?:\w+ )?\$\((.+)\)$/g;
/** By its last word, since `KEY_FORMAT` and `SESSION_DIR` are none. */
export const SECRET = /(key|token|secret|pass(word|wd)?|credentials?|auth(orization)?|[^a-z](pat|pwd?))$/i;
/** Properties that refer to each other can stand for more text than there is memory. */
const MOST_PROPERTIES = 100;

export const NO_VARIABLES = {};

/** Expands the references of one entry, and remembers what it filled in, so that no save writes that. */
export class Variables extends Unexpanded {
  /** By `textKey` of each text that it filled in, the same with placeholders. */
  readonly texts = new Map<string, string>();
  /** By value, where it came from. */
  readonly values = new Map<string, Placeholder>();
  private propertiesRead = 0;

  constructor(
    scope: Scope,
    private readonly warn: (field: string, message: string) => void,
  ) {
    super(scope);
  }

  /** False where the application has given other variables than those of the process, or none. */
  override get mayInheritEnv(): boolean {
    return this.scope.env === machine.env();
  }

  override expand(text: string, field: string): string {
    if (isCopilotSecret(text, field)) return this.required(text, field);
    const rest = this.scripts.includes(text) ? '' : replaceReferences(text, () => '');
    for (const [, template, ofWindows, command] of rest.matchAll(UNKNOWN_REFERENCE)) {
      const name = template ?? ofWindows ?? command ?? '';
      // An argument may well be a template, or be meant for `cmd /c`.
      if (VALUES.test(field) || (template && SECRET.test(name))) {
        this.leave(name, field, 'holds a reference of a kind that is not filled in');
      }
    }
    this.propertiesRead = 0;
    const expanded = this.fill(text, field);
    if (expanded !== text) this.texts.set(textKey(field, expanded), super.expand(text, field));
    return expanded;
  }

  override optional(name: string): string | undefined {
    const value = own(this.scope.env, name) ?? own(this.fileEnv, name);
    if (value) this.note(value, { source: 'variable', name });
    return value;
  }

  /** A path from the home folder (`~/…`) or the workspace. */
  override path(path: string, base = this.scope.workspace): string {
    return /^([a-z]:[\\/]|\\\\)/i.test(path) ? path : machine.resolve(base, withHome(path));
  }

  override withHome(path: string): string {
    return withHome(path);
  }

  override loadEnvFile(path: string, field: string): void {
    const variables = this.readFile(machine.readEnvFile, this.path(path), field);
    for (const [name, value] of Object.entries(variables)) {
      if (isBrokenPath(value)) throw new FieldFault(field, `sets ${name} to a path in double quotes: use single ones`);
      this.note(value, { source: 'envFile', name });
    }
    Object.assign(this.fileEnv, variables);
  }

  /** Such a value may go into `env` under its own name, without a reference. */
  private note(value: string, origin: Placeholder): void {
    this.values.set(value, origin);
    this.texts.set(textKey(`env.${origin.name}`, value), placeholder(origin));
  }

  private required(name: string, field: string): string {
    const value = this.optional(name);
    if (value !== undefined) return value;
    const advice = this.scope.env === NO_VARIABLES ? 'Give parseConfig the option env' : undefined;
    throw new FieldFault(field, `needs the variable ${name}, which is not set`, { reason: 'missing-variable', advice });
  }

  private readFile<T>(read: (path: string) => T, path: string, field: string): T {
    const fault = (why: string) => new FieldFault(field, `needs the file ${path}, which ${why}`);
    if (!this.scope.readsFiles) throw fault('parseConfig does not read: use loadConfig');
    try {
      return read(path);
    } catch (error) {
      throw fault(isObject(error) && error.code ? `cannot be read (${error.code})` : messageOf(error));
    }
  }

  private fill(text: string, field: string): string {
    return replaceReferences(text, (reference) => {
      const value = this.valueFor(reference, text, field);
      const origin = this.placeholderOf(reference, text, field);
      if (value && origin) this.values.set(value, origin);
      return value;
    });
  }

  /** Undefined keeps the reference as text. */
  private valueFor(reference: Reference, text: string, field: string): string | undefined {
    const { host, isNamed, hasBare } = this.scope;
    const { form, name } = reference;
    const isHosts = this.isHosts(reference, field);
    const isServers = this.isServers(reference, text, field);
    // It may be part of a password.
    const isDoubtful = form === '$V' && !SECRET.test(name);
    if (host?.isLiteral && isNamed) {
      if (isServers || (form === '$V' && !CLEARLY_BARE.test(text))) return undefined;
      if (isDoubtful) return void this.warn(field, `has a $, but ${host.name} expands nothing, so it was kept as text`);
      return this.leave(name, field, `has a reference to ${name}, but ${host.name} expands nothing`);
    }
    if (isServers && /^\$\{\w+:[=?]/.test(reference.text)) return undefined;
    if (form === '$V' && !(host ? isHosts : hasBare)) return this.doubtful(name, text, field);

    const value = this.resolve(reference, field);
    if (value !== undefined) {
      if (host && !isHosts && reference.source !== 'escape') this.warnOfForeign(reference, field, host);
      return value;
    }
    if (isServers) this.warn(field, `has \${${name}}, which is not set here, so it was left for the server to expand`);
    else if (isDoubtful && !CLEARLY_BARE.test(text)) return this.doubtful(name, text, field);
    else this.required(name, field);
    return undefined;
  }

  private resolve({ text, source, name, form, fallback }: Reference, field: string): string | undefined {
    if (source === 'escape') return name;
    if (source === 'folder') return this.folder(name);
    if (source === 'file') return this.readFile(machine.readText, this.path(name, this.scope.folder), field).trim();
    if (source === 'elsewhere') throw new FieldFault(field, `needs ${text}, which only the editor or host can supply`);
    if (source === 'input') {
      const input = own(this.scope.inputs, name);
      if (input !== undefined) return input;
      throw new FieldFault(field, `needs the input "${name}"`, {
        reason: 'missing-input',
        advice: 'Pass it in the option inputs',
      });
    }
    const value = this.variable(name) ?? this.property(name, field);
    if (fallback === undefined) return value;
    const countsEmpty = form === '${V:-D}' || text.includes(`${name}:-`);
    return value === undefined || (countsEmpty && !value) ? this.fill(fallback, field) : value;
  }

  /** Spring finds the property `my.api-key` in MY_API_KEY or MY_APIKEY. */
  private variable(name: string): string | undefined {
    if (!/[.-]/.test(name)) return this.optional(name) ?? (this.scope.properties && this.optional(name.toUpperCase()));
    const upper = name.toUpperCase().replaceAll('.', '_');
    return this.optional(name) ?? this.optional(upper.replaceAll('-', '_')) ?? this.optional(upper.replaceAll('-', ''));
  }

  private property(name: string, field: string): string | undefined {
    const text = this.propertyText(name);
    if (text === undefined) return undefined;
    if (++this.propertiesRead > MOST_PROPERTIES) {
      throw new FieldFault(
        field,
        `needs the property ${name}, which leads to itself or to over ${MOST_PROPERTIES} others`,
      );
    }
    return this.fill(text, field);
  }

  private doubtful(name: string, text: string, field: string): string | undefined {
    const isClear = CLEARLY_BARE.test(text);
    const value = isClear ? this.optional(name) : undefined;
    if (value !== undefined)
      this.warn(field, `has $${name}, which was assumed to be a variable; write \${${name}} to be sure`);
    // The name is left out: it may be a password.
    else if (isClear || this.scope.hasBare)
      this.warn(field, 'has a $ before a name that is no variable here, so it was kept as text');
    return value;
  }

  /** A server would take the text for the secret that it stands for, so then the entry fails. */
  private leave(name: string, field: string, cause: string): undefined {
    if (SECRET.test(name) || SECRET.test(field)) throw new FieldFault(field, `${cause}, and it stands for a secret`);
    this.warn(field, `${cause}, so it was kept as text`);
  }

  private warnOfForeign(reference: Reference, field: string, host: Host): void {
    const better = (host.expandsIn?.test(field) ?? true) && spell({ ...reference, fallback: undefined }, host.forms);
    const advice = better ? `; it takes ${better}` : '';
    this.warn(field, `has a reference to ${reference.name} that is filled in here, but not by ${host.name}${advice}`);
  }

  private folder(name: string): string | undefined {
    if (PLUGIN_FOLDER.test(name)) return this.optional(name) ?? this.scope.plugin;
    if (/^workspace(Folder|Root|Path)$/.test(name)) return this.scope.workspace;
    if (name.startsWith('workspace')) return this.scope.workspace.split(/[\\/]/).findLast(Boolean);
    if (name === 'userHome' || name === 'user.home') return machine.home();
    return name === 'cwd' || name === 'user.dir' ? machine.resolve() : machine.separator;
  }
}

/** A text with the name that it has in `env` or `headers`, which is the same for every host. */
export function textKey(field: string, text: string): string {
  return `${VALUES.test(field) ? field.replace(VALUES, '') : ''}\0${text}`;
}

export function withHome(path: string): string {
  return path.replace(/^~(?=$|[\\/])/, () => machine.home() ?? '~');
}
