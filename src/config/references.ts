/** The ways in which hosts write a reference. `V` is its name, and `D` a default. `${folder}` is any of the editors' own. */
export type Form =
  | '${V}'
  | '${V:-D}'
  | '${V:D}'
  | '${env:V}'
  | '{env:V}'
  | '$V'
  | '$env:V'
  | '${{ secrets.V }}'
  | '${input:V}'
  | '${{ inputs.V }}'
  | '${file:V}'
  | '{file:V}'
  | '${folder}'
  | '${/}'
  | '${user.home}'
  | '${CLAUDE_PLUGIN_ROOT}'
  | '${extensionPath}';

export interface Reference {
  /** As it was written. */
  text: string;
  /** Where its value comes from. `elsewhere` is what only its host can supply, and `escape` is `$${V}`. */
  source: 'variable' | 'input' | 'file' | 'folder' | 'elsewhere' | 'escape';
  form?: Form;
  name: string;
  fallback?: string;
}

const FOLDERS: [RegExp, Form][] = [
  [/^(workspace(Folder(Basename)?|Root(FolderName)?)|userHome|cwd)$/, '${folder}'],
  [/^(pathSeparator|\/)$/, '${/}'],
  [/^user\.(home|dir)$/, '${user.home}'],
  [/^CLAUDE_PLUGIN_ROOT$/, '${CLAUDE_PLUGIN_ROOT}'],
  [/^(extension|workspace)Path$/, '${extensionPath}'],
];

/** With up to two levels of defaults inside. */
const BODY = /(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*/.source;
/** Within a longer text, `$env:V` is more likely PowerShell's. */
const WHOLE_ENV = /(?<=^|^Bearer )\$env:\w+$/.source;
const REFERENCE = new RegExp(
  `\\$?\\$\\{${BODY}\\}|\\{(?:env|file):[^{}]+\\}|${WHOLE_ENV}|\\$(?!env:)[A-Za-z_]\\w*`,
  'g',
);

const SHAPES: [RegExp, Reference['source'], Form?][] = [
  [/^\$(\$\{.*)$/s, 'escape'],
  [/^\$\{\{\s*secrets\.([\w.-]+)\s*\}\}$/, 'variable', '${{ secrets.V }}'],
  [/^\$\{\{\s*inputs\.([\w.-]+)\s*\}\}$/, 'input', '${{ inputs.V }}'],
  [/^\$\{\{\s*(\w+\.\S+)\s*\}\}$/, 'elsewhere'],
  [/^\$\{input:(.*)\}$/s, 'input', '${input:V}'],
  [/^\$\{file:(.*)\}$/s, 'file', '${file:V}'],
  [/^\{file:(.*)\}$/s, 'file', '{file:V}'],
  [/^\$\{((?:command|config|workspaceFolder|localEnv|containerEnv):.*)\}$/s, 'elsewhere'],
  [/^\$\{\s*env:([A-Za-z_][\w.()-]*?)\s*(?::-?(.*))?\}$/s, 'variable', '${env:V}'],
  [/^\{env:([A-Za-z_][\w.()-]*?)\s*(?::-?(.*))?\}$/s, 'variable', '{env:V}'],
  [/^\$\{\s*([A-Za-z_][\w.()-]*)\s*\}$/, 'variable', '${V}'],
  [/^\$\{\s*([A-Za-z_][\w.()-]*)\s*:-(.*)\}$/s, 'variable', '${V:-D}'],
  // A shell's `:?` has a message in place of a default, and its `:+` stands for no variable.
  [/^\$\{\s*([A-Za-z_][\w.()-]*)\s*:(?:\?.*|(?!\+)=?(.*))\}$/s, 'variable', '${V:D}'],
  [/^\$env:(\w+)$/, 'variable', '$env:V'],
  [/^\$(\w+)$/, 'variable', '$V'],
];

/** Where `change` gives undefined, the reference stays. So does text that is none, such as a shell's `${1}`. */
export function replaceReferences(text: string, change: (reference: Reference) => string | undefined): string {
  return text.replace(REFERENCE, (match) => {
    const reference = referenceOf(match);
    return (reference && change(reference)) ?? match;
  });
}

function referenceOf(text: string): Reference | undefined {
  const inside = text.slice(2, -1).trim();
  const folder = text.startsWith('${') && folderForm(inside);
  if (folder) return { text, source: 'folder', form: folder, name: inside };
  for (const [shape, source, form] of SHAPES) {
    const [, name, fallback] = shape.exec(text) ?? [];
    if (name !== undefined) return { text, source, form, name, fallback };
  }
  return undefined;
}

function folderForm(name: string): Form | undefined {
  return FOLDERS.find(([names]) => names.test(name))?.[1];
}

/** The same reference in the first of `forms` that can say it. */
export function spell(
  { source, name, fallback }: { source: string; name: string; fallback?: string },
  forms: readonly Form[],
): string | undefined {
  if (source === 'folder') return forms.includes(folderForm(name) as Form) ? `\${${name}}` : undefined;
  const form = forms.find(
    (each) => referenceOf(each)?.source === source && each.includes('D') === (fallback !== undefined),
  );
  return form?.replace(/[VD]/g, (letter) => (letter === 'V' ? name : (fallback ?? '')));
}
