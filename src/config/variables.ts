import { isObject, messageOf, valueAt } from '../support/objects.js';
import { BROKEN_PATH, FieldFault, type Warn } from './fields.js';
import type { Scope } from './layout.js';
import { machine } from './machine.js';
import {
  type Form,
  hasForm,
  type Meaning,
  placeholder,
  type Reference,
  replaceReferences,
  spell,
} from './references.js';
import { foldKey, mapLeaves, own, textOf } from './tree.js';
import type { Template } from './types.js';

/** Where the host has no `$V`, a `$` may be part of a password or a script, so `$V` counts only in these shapes. */
const CLEARLY_BARE = /^((Bearer|Basic|Token) |--?[\w-]+=)?\$[A-Z_][A-Z0-9_]*(\/[^$]*)?$/;
const VALUES = /^(env|environment|(http_)?headers)\./i;
const OF_SHELLS: Form[] = ['${V}', '${V:-D}', '${V:D}', '$V', '$env:V'];
const PLUGIN_FOLDER = /^(CLAUDE_PLUGIN_ROOT|extensionPath)$/;
/** A template, a variable of Windows, or a command. */
const UNKNOWN_REFERENCE = /\{\{ *(\w[\w.-]{0,99}) *\}\}|%([A-Z_]\w{2,99})%|^(?:\w+ )?\$\((.+)\)$/g;
/** By its last word, since `KEY_FORMAT` and `SESSION_DIR` are none. */
export const SECRET = /(key|token|secret|pass(word|wd)?|credentials?|auth(orization)?|[^a-z](pat|pwd?))$/i;
/** Properties that refer to each other can stand for more text than there is memory. */
const MOST_PROPERTIES = 100;

/** Reads the references of one entry as placeholders. So a save works on what the file says, and never on values. */
export class References {
  private serverEnv: unknown;
  protected scripts: unknown[] = [];

  constructor(readonly scope: Scope) {}

  /** Takes the entry's own `env`, and finds the scripts among the words of its command, as in `sh -c SCRIPT`. */
  noteServer(env: unknown, words: unknown[]): void {
    const texts = words.map(textOf);
    const shell = texts.findIndex((word) => /(^|[\\/])((ba|z|da|k|fi|a|pw)?sh|powershell)(\.exe)?$/.test(word));
    this.scripts = texts.filter(
      (_, index) => shell >= 0 && index > shell && /^-([a-z]*c|command)$/i.test(texts[index - 1] ?? ''),
    );
    this.serverEnv = env;
  }

  /** `given` is the text before a save has put placeholders in it. */
  expand(text: string, field: string, given = text): string {
    if (isCopilotSecret(text, field)) return placeholder({ source: 'variable', name: text });
    return replaceReferences(text, (reference) => {
      const meaning = this.meaningOf(reference, given, field);
      return meaning && placeholder(meaning);
    });
  }

  /** The value of a variable that a key names, or undefined. */
  optional(name: string): string | undefined {
    return placeholder({ source: 'variable', name });
  }

  readEnvFile(_path: string): Record<string, string> {
    return {};
  }

  /** Undefined for what is plain text to the host. */
  protected meaningOf(reference: Reference, text: string, field: string): Meaning | undefined {
    const { host, isLiteral, hasBare, options, folder, plugin, properties } = this.scope;
    const { source, form, name } = reference;
    const isHosts = host && hasForm(host, form, field);
    if (form === '$V' && !hasBare) {
      return !isLiteral && CLEARLY_BARE.test(text) && own(options.env, name) !== undefined ? reference : undefined;
    }
    if (!isHosts && this.isServers(reference, text, field)) return { source: 'kept', name: reference.text };
    if (isLiteral) return undefined;
    const isProperty = source === 'variable' && properties && (this.propertyText(name) ?? /[.-]/.test(name));
    if (source === 'elsewhere' || isProperty) return { source: 'kept', name: reference.text, only: host?.name };
    if (source === 'file') return { source, name: name.startsWith('~') ? name : machine.resolve(folder, name) };
    return PLUGIN_FOLDER.test(name) ? { source, name, only: plugin } : reference;
  }

  /** As in `--header "Authorization: ${AUTH}"` for mcp-remote, or a script for `sh -c`. */
  protected isServers({ form, name }: Reference, text: string, field: string): boolean {
    if (this.scripts.includes(text)) return OF_SHELLS.includes(form);
    // A variable that is only passed on is the same for the server as for us.
    const isSetForIt = !textOf(valueAt(this.serverEnv, [name]) ?? name).includes(name);
    return isSetForIt && field.startsWith('args[') && (form === '${V}' || form === '$V');
  }

  protected propertyText(name: string): string | undefined {
    const text = this.scope.properties?.get(foldKey(name));
    // `api-key: ${API_KEY}` means the variable, though the two names fold to one.
    return text?.includes(`\${${name}}`) || text?.includes(`\${${name}:`) ? undefined : text;
  }
}

/** Fills in the references of one entry, and remembers what it filled in, so that no save writes that. */
export class Variables extends References {
  /** What the entry's `envFile` sets. */
  readonly fileEnv: Record<string, string> = {};
  /** By `textKey` of each text that it filled in, the same with placeholders. */
  readonly texts = new Map<string, string>();
  /** By value, where it came from. */
  readonly values = new Map<string, Meaning>();
  private propertiesRead = 0;

  constructor(
    scope: Scope,
    private readonly warn: Warn,
  ) {
    super(scope);
  }

  override expand(text: string, field: string): string {
    const rest = this.scripts.includes(text) ? '' : replaceReferences(text, () => '');
    for (const [, template, ofWindows, command] of rest.matchAll(UNKNOWN_REFERENCE)) {
      const name = template ?? ofWindows ?? command ?? '';
      // An argument may well be a template, or be meant for `cmd /c`.
      if (VALUES.test(field) || (template && SECRET.test(name))) {
        this.leave(name, field, 'holds a reference of a kind that is not filled in');
      }
    }
    this.propertiesRead = 0;
    const expanded = isCopilotSecret(text, field)
      ? (this.optional(text) ?? this.missing(text, field))
      : this.fill(text, field);
    if (expanded !== text) this.texts.set(textKey(field, expanded), super.expand(text, field));
    return expanded;
  }

  override optional(name: string): string | undefined {
    const value = own(this.scope.options.env, name) ?? own(this.fileEnv, name);
    if (value) this.note(value, { source: 'variable', name });
    return value;
  }

  override readEnvFile(path: string): Record<string, string> {
    const variables = this.readFile(machine.readEnvFile, fullPath(path, this.scope.workspace), 'envFile');
    for (const [name, value] of Object.entries(variables)) {
      if (BROKEN_PATH.test(value))
        throw new FieldFault('envFile', `sets ${name} to a path in double quotes: use single ones`);
      this.note(value, { source: 'envFile', name });
    }
    return Object.assign(this.fileEnv, variables);
  }

  /** Such a value may go into `env` under its own name, without a reference. */
  private note(value: string, meaning: Meaning): void {
    this.values.set(value, meaning);
    this.texts.set(textKey(`env.${meaning.name}`, value), placeholder(meaning));
  }

  private readFile<T>(read: (path: string) => T, path: string, field: string): T {
    const { env, file } = this.scope.options;
    const fault = (why: string) => new FieldFault(field, `needs the file ${path}, which ${why}`);
    // A text from nowhere, with variables of its own or none, may be a stranger's.
    if (env !== machine.env() && !(env && file)) throw fault('parseConfig does not read: use loadConfig');
    try {
      return read(path);
    } catch (error) {
      throw fault(isObject(error) && error.code ? `cannot be read (${error.code})` : messageOf(error));
    }
  }

  private fill(text: string, field: string): string {
    return replaceReferences(text, (reference) => this.valueFor(reference, text, field));
  }

  /** Undefined keeps the reference as text. */
  private valueFor(reference: Reference, text: string, field: string): string | undefined {
    const { host, isLiteral, hasBare } = this.scope;
    const { source, form, name } = reference;
    const meaning = this.meaningOf(reference, text, field);
    const isServers = this.isServers(reference, text, field);
    const isBare = form === '$V';
    const isClear = !isBare || CLEARLY_BARE.test(text);
    // The name after a `$` is not told: it may be part of a password.
    const keptAsText = () =>
      void this.warn(field, 'has a $ before a name that is no variable here, so it was kept as text');

    if (isServers && (isLiteral || /^\$\{\w+:[=?]/.test(reference.text))) return undefined;
    if (!meaning) {
      if (!isClear) return undefined;
      if (!isLiteral || (isBare && !SECRET.test(name))) return keptAsText();
      return this.leave(name, field, `has a reference to ${name}, but ${host?.name} expands nothing`);
    }
    const value = this.resolve(reference, field);
    if (value === undefined) {
      if (isServers)
        return void this.warn(field, `has \${${name}}, which is not set here, so it was left for the server to expand`);
      return isClear || SECRET.test(name) ? this.missing(name, field) : keptAsText();
    }
    if (isBare && !hasBare)
      this.warn(field, `has $${name}, which was assumed to be a variable; write \${${name}} to be sure`);
    else if (source !== 'escape' && !hasForm(host, form, field)) {
      const better = spell({ source, name }, host, field);
      this.warn(
        field,
        `has a reference to ${name} that is filled in here, but not by ${host?.name}${better ? `; it takes ${better}` : ''}`,
      );
    }
    if (value) this.values.set(value, meaning);
    return value;
  }

  private missing(name: string, field: string): never {
    const advice = this.scope.options.env ? undefined : 'Give parseConfig the option env';
    throw new FieldFault(field, `needs the variable ${name}, which is not set`, { reason: 'missing-variable', advice });
  }

  private resolve({ text, source, name, fallback }: Reference, field: string): string | undefined {
    if (source === 'escape') return name;
    if (source === 'folder') return this.folder(name);
    if (source === 'file') return this.readFile(machine.readText, fullPath(name, this.scope.folder), field).trim();
    if (source === 'elsewhere') throw new FieldFault(field, `needs ${text}, which only the editor or host can supply`);
    if (source === 'input') {
      const input = own(this.scope.options.inputs, name) ?? this.scope.inputs.get(name);
      if (input !== undefined) return input;
      throw new FieldFault(field, `needs the input "${name}"`, {
        reason: 'missing-input',
        advice: 'Pass it in the option inputs',
      });
    }
    const value = this.variable(name) ?? this.property(name, field);
    const isUnset = /^[^:]*(env:[^:]*)?:-/.test(text) ? !value : value === undefined;
    return isUnset && fallback !== undefined ? this.fill(fallback, field) : value;
  }

  /** Spring finds the property `my.api-key` in MY_API_KEY or MY_APIKEY. */
  private variable(name: string): string | undefined {
    const value = this.optional(name);
    if (!this.scope.properties && !/[.-]/.test(name)) return value;
    const upper = name.toUpperCase().replaceAll('.', '_');
    return value ?? this.optional(upper.replaceAll('-', '_')) ?? this.optional(upper.replaceAll('-', ''));
  }

  private property(name: string, field: string): string | undefined {
    const text = this.propertyText(name);
    if (!text || ++this.propertiesRead <= MOST_PROPERTIES) return text && this.fill(text, field);
    throw new FieldFault(
      field,
      `needs the property ${name}, which leads to itself or to over ${MOST_PROPERTIES} others`,
    );
  }

  /** A server would take the text for the secret that it stands for, so then the entry fails. */
  private leave(name: string, field: string, cause: string): undefined {
    if (SECRET.test(name) || SECRET.test(field)) throw new FieldFault(field, `${cause}, and it stands for a secret`);
    this.warn(field, `${cause}, so it was kept as text`);
  }

  private folder(name: string): string | undefined {
    const { plugin, workspace } = this.scope;
    if (PLUGIN_FOLDER.test(name)) return this.optional(name) ?? plugin;
    if (/^workspace(Folder|Root|Path)$/.test(name)) return workspace;
    if (name.startsWith('workspace')) return workspace.split(/[\\/]/).findLast(Boolean);
    if (/home$/i.test(name)) return machine.home();
    return /cwd|dir/.test(name) ? machine.resolve() : machine.separator;
  }
}

/** Copilot's agent takes the bare name of one of its secrets. */
function isCopilotSecret(text: string, field: string): boolean {
  return VALUES.test(field) && /^COPILOT_MCP_\w+$/.test(text);
}

/** A text with the name that it has in `env` or `headers`, which is the same for every host. */
export function textKey(field: string, text: string): string {
  return `${VALUES.test(field) ? field.replace(VALUES, '') : ''}\0${text}`;
}

export function withHome(path: string): string {
  return path.replace(/^~(?=$|[\\/])/, () => machine.home() ?? '~');
}

/** A path from the home folder (`~/…`) or from `base`. One of Windows, or one that starts with a placeholder, stays. */
function fullPath(path: string, base: string): string {
  return /^([a-z]:[\\/]|\\\\|\0)/i.test(path) ? path : machine.resolve(base, withHome(path));
}

/** The entry with paths that mean the same outside its file's workspace and host. */
export function withFullPaths(template: Template, { host, workspace }: Scope): Template {
  const { command, args, cwd, envFile } = template;
  return mapLeaves({
    ...template,
    command: command && withHome(command),
    args: host?.hasHomeInArgs ? args?.map(withHome) : args,
    cwd: cwd && fullPath(cwd.trim(), workspace),
    envFile: envFile?.map((path) => fullPath(path, workspace)),
  });
}
