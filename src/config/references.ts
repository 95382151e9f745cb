// How the hosts write a reference, and what one stands for.

/** With up to two levels of defaults inside. */
const BODY = /(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*/.source;
/** Within a longer text, `$env:V` is more likely PowerShell's. */
const WHOLE_ENV = /(?<=^|^Bearer )\$env:\w+$/.source;
const REFERENCE = new RegExp(
  `\\$?\\$\\{${BODY}\\}|\\{(?:env|file):[^{}]+\\}|${WHOLE_ENV}|\\$(?!env:)[A-Za-z_]\\w*`,
  'g',
);

/**
 * Each shape captures a name and perhaps a default. After it come the source of its value, and its form, in which `V` is
 * the name and `D` the default. `${folder}` is any of the editors' own, `elsewhere` is what only its host can supply, and
 * `escape` is `$${V}`.
 */
const SHAPES = [
  [/^\$\{\s*(workspace(?:Folder(?:Basename)?|Root(?:FolderName)?)|userHome|cwd)\s*\}$/, 'folder', '${folder}'],
  [/^\$\{\s*(pathSeparator|\/)\s*\}$/, 'folder', '${/}'],
  [/^\$\{\s*(user\.(?:home|dir))\s*\}$/, 'folder', '${user.home}'],
  [/^\$\{\s*(CLAUDE_PLUGIN_ROOT)\s*\}$/, 'folder', '${CLAUDE_PLUGIN_ROOT}'],
  [/^\$\{\s*(extensionPath|workspacePath)\s*\}$/, 'folder', '${extensionPath}'],
  [/^\$\{\s*([A-Za-z_][\w.()-]*)\s*\}$/, 'variable', '${V}'],
  [/^\$(\$\{.*)$/s, 'escape'],
  [/^\$\{input:(.*)\}$/s, 'input', '${input:V}'],
  [/^\$\{file:(.*)\}$/s, 'file', '${file:V}'],
  [/^\{file:(.*)\}$/s, 'file', '{file:V}'],
  [/^\$\{\{\s*secrets\.([\w.-]+)\s*\}\}$/, 'variable', '${{ secrets.V }}'],
  [/^\$\{\{\s*inputs\.([\w.-]+)\s*\}\}$/, 'input', '${{ inputs.V }}'],
  [/^\$\{\{\s*(\w+\.\S+)\s*\}\}$/, 'elsewhere'],
  [/^\$\{((?:command|config|workspaceFolder|localEnv|containerEnv):.*)\}$/s, 'elsewhere'],
  [/^\$\{\s*env:([A-Za-z_][\w.()-]*?)\s*(?::-?(.*))?\}$/s, 'variable', '${env:V}'],
  [/^\{env:([A-Za-z_][\w.()-]*?)\s*(?::-?(.*))?\}$/s, 'variable', '{env:V}'],
  [/^\$\{\s*([A-Za-z_][\w.()-]*)\s*:-(.*)\}$/s, 'variable', '${V:-D}'],
  // A shell's `:?` has a message in place of a default, and its `:+` stands for no variable.
  [/^\$\{\s*([A-Za-z_][\w.()-]*)\s*:(?:\?.*|(?!\+)=?(.*))\}$/s, 'variable', '${V:D}'],
  [/^\$env:(\w+)$/, 'variable', '$env:V'],
  [/^\$(\w+)$/, 'variable', '$V'],
] as const;

type Shape = (typeof SHAPES)[number];
export type Form = Shape[2];

/** What a host fills in. */
export interface Expansion {
  /** The references that it expands. */
  forms: Form[];
  /** The only fields in which it does. */
  expandsIn?: RegExp;
}

/** What a reference stands for, however a host spells it. One that is `kept` is left for the server or the host. */
export interface Meaning {
  source: Shape[1] | 'kept' | 'envFile';
  name: string;
  fallback?: string;
  /** The host or the plugin folder outside which it means something else. */
  only?: string;
}

export interface Reference extends Meaning {
  /** As it was written. */
  text: string;
  form: Form;
}

/** Where `change` gives undefined, the reference stays. So does text that is none, such as a shell's `${1}`. */
export function replaceReferences(text: string, change: (reference: Reference) => string | undefined): string {
  return text.replace(REFERENCE, (match) => {
    const reference = referenceOf(match);
    return (reference && change(reference)) ?? match;
  });
}

function referenceOf(text: string): Reference | undefined {
  for (const [shape, source, form] of SHAPES) {
    const [, name, fallback] = shape.exec(text) ?? [];
    if (name !== undefined) return { text, source, form, name, fallback };
  }
}

/** Whether the host fills in this form in this field. A file that is no host's has them all. */
export function hasForm(host: Expansion | undefined, form: Form, field: string): boolean {
  return !host || (host.forms.includes(form) && (host.expandsIn?.test(field) ?? true));
}

/** The reference in the first of the host's forms that can say it. */
export function spell(
  { source, name, fallback }: Meaning,
  host: Expansion | undefined,
  field: string,
): string | undefined {
  if (source === 'escape') return host ? undefined : `$${name}`;
  if (source === 'folder') return hasForm(host, referenceOf(`\${${name}}`)?.form, field) ? `\${${name}}` : undefined;
  const [, , form] =
    SHAPES.find(
      ([, its, form]) =>
        its === source && hasForm(host, form, field) && form?.includes('D') === (fallback !== undefined),
    ) ?? [];
  return form?.replace(/[VD]/g, (letter) => (letter === 'V' ? name : (fallback ?? '')));
}

/** No command, variable or header can hold a NUL, so that sets a placeholder apart from the text around it. */
export function placeholder({ source, name, fallback, only }: Meaning): string {
  return `\0${encodeURIComponent(JSON.stringify({ source, name, fallback, only }))}\0`;
}

export function replacePlaceholders(text: string, change: (meaning: Meaning) => string): string {
  return text.replace(/\0([^\0]*)\0/g, (_, inside) => change(JSON.parse(decodeURIComponent(inside))));
}

export function hasPlaceholder(value: unknown): value is string {
  return typeof value === 'string' && value.includes('\0');
}
