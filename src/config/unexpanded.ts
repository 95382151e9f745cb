import { foldKey } from './fields.js';
import type { Folders } from './hosts/folders.js';
import type { Host } from './hosts/host.js';
import { machine } from './machine.js';
import { placeholder, type Placeholder } from './placeholders.js';
import { replaceReferences, type Form, type Reference } from './references.js';
import { own, valueAt, valueOf } from './tree.js';

/** Where the host has no `$V`, a `$` may be part of a password or a script, so `$V` counts only in these shapes. */
export const CLEARLY_BARE = /^((Bearer|Basic|Token) |--?[\w-]+=)?\$[A-Z_][A-Z0-9_]*(\/[^$]*)?$/;
export const VALUES = /^(env|environment|(requestOptions\.|http_)?headers)\./i;
const OF_SHELLS: Form[] = ['${V}', '${V:-D}', '${V:D}', '$V', '$env:V'];

export interface Scope extends Folders {
  env: Record<string, string | undefined>;
  inputs: Record<string, string>;
  /** The ids of the inputs that the file declares. */
  declared: unknown[];
  readsFiles: boolean;
  host?: Host;
  /** Whether the path or an option names that host. */
  isNamed?: boolean;
  /** Whether `$V` is a variable anywhere in a text. */
  hasBare?: boolean;
  /** Spring's, by folded name. */
  properties?: Map<string, string>;
}

/** Reads the references of one entry as placeholders. So a save works on what the file says, and never on values. */
export class Unexpanded {
  readonly envFiles: string[] = [];
  /** What those files set. */
  readonly fileEnv: Record<string, string> = {};
  /** The entry's own `env`, unexpanded. */
  serverEnv: unknown;
  /** The arguments that a shell will run. */
  scripts: unknown[] = [];

  constructor(readonly scope: Scope) {}

  get mayInheritEnv(): boolean {
    return true;
  }

  expand(text: string, field: string): string {
    if (isCopilotSecret(text, field)) return placeholder({ source: 'variable', name: text });
    return replaceReferences(text, (reference) => {
      const meant = this.placeholderOf(reference, text, field);
      return meant && placeholder(meant);
    });
  }

  /** The value of a variable that a key names, or undefined. */
  optional(name: string): string | undefined {
    return placeholder({ source: 'variable', name });
  }

  path(path: string): string {
    return path;
  }

  withHome(path: string): string {
    return path;
  }

  loadEnvFile(path: string, _field: string): void {
    this.envFiles.push(path);
  }

  /** Undefined for what is plain text to the host. */
  protected placeholderOf(reference: Reference, text: string, field: string): Placeholder | undefined {
    const { host, isNamed, hasBare, env, folder, plugin, properties } = this.scope;
    const { source, form, name } = reference;
    const isHosts = host !== undefined && this.isHosts(reference, field);
    const isLiteral = host?.isLiteral && isNamed;
    if (form === '$V' && !(host ? isHosts : hasBare)) {
      return !isLiteral && CLEARLY_BARE.test(text) && own(env, name) !== undefined ? reference : undefined;
    }
    if (!isHosts && this.isServers(reference, text, field)) return { source: 'kept', name: reference.text };
    if (isLiteral) return undefined;
    if (
      source === 'elsewhere' ||
      (source === 'variable' && properties && (this.propertyText(name) ?? /[.-]/.test(name)))
    ) {
      return { source: 'kept', name: reference.text, only: host?.name };
    }
    if (source === 'file') return { source, name: name.startsWith('~') ? name : machine.resolve(folder, name) };
    return PLUGIN_FOLDER.test(name) ? { source, name, only: plugin } : reference;
  }

  protected isHosts({ form }: Reference, field: string): boolean {
    const { host } = this.scope;
    return !host || (form !== undefined && host.forms.includes(form) && (host.expandsIn?.test(field) ?? true));
  }

  /** As in `--header "Authorization: ${AUTH}"` for mcp-remote, or a script for `sh -c`. */
  protected isServers({ form, name }: Reference, text: string, field: string): boolean {
    if (this.scripts.includes(text)) return OF_SHELLS.includes(form as Form);
    // A variable that is only passed on is the same for the server as for us.
    const isSetForIt = () => !String(valueOf(valueAt(this.serverEnv, [name])) ?? name).includes(name);
    return field.startsWith('args[') && (form === '${V}' || form === '$V') && isSetForIt();
  }

  protected propertyText(name: string): string | undefined {
    const text = this.scope.properties?.get(foldKey(name));
    // `api-key: ${API_KEY}` means the variable, though the two names fold to one.
    return text?.includes(`\${${name}}`) || text?.includes(`\${${name}:`) ? undefined : text;
  }
}

export const PLUGIN_FOLDER = /^(CLAUDE_PLUGIN_ROOT|extensionPath)$/;

/** Copilot's agent takes the bare name of one of its secrets. */
export function isCopilotSecret(text: string, field: string): boolean {
  return VALUES.test(field) && /^COPILOT_MCP_\w+$/.test(text);
}
