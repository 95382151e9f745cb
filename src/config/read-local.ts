import { merged, type EntryFields } from './entry-fields.js';
import { FieldFault, type Field } from './fields.js';
import { mapLeaves, valueAt } from './tree.js';
import type { ServerEntry } from './types.js';

export function readLocal(fields: EntryFields, commandField: Field): ServerEntry {
  const { values } = fields;
  const { variables } = values;
  const envFile = fields.find('envFile');
  if (envFile) for (const path of values.oneOrMore(envFile)) variables?.loadEnvFile(path, envFile.key);

  const env = fields.read('env', (field) => values.table(field));
  const argsField = fields.find('args');
  if (variables) {
    variables.serverEnv = fields.find('env')?.value;
    variables.scripts = scriptsIn([commandField.value, argsField?.value].flat());
  }

  const isEmpty = Array.isArray(argsField?.value) && argsField.value.length === 0;
  const [command = '', ...args] =
    (argsField && !(isEmpty && fields.around.host?.splitsCommand)) || !values.isFromFile
      ? values.oneOrMore(commandField)
      : commandLine(fields, commandField);
  if (argsField) args.push(...readArgs(fields, argsField));
  if (!command.trim()) throw new FieldFault(commandField.key, 'is empty');

  const passed = fields.read('envVars', (field) => variableNames(fields, field)) ?? [];
  const cwd = fields.read('cwd', (field) => values.text(field));
  return mapLeaves({
    command: variables?.withHome(command.trim()) ?? command,
    args: argsField || args.length > 0 ? args : undefined,
    env: merged(variables?.fileEnv, Object.fromEntries(passed.map((name) => [name, variables?.optional(name)])), env),
    inheritEnv: fields.read('inheritEnv', (field) => readInheritEnv(fields, field)),
    cwd: cwd ? (variables?.path(cwd.trim()) ?? cwd) : variables?.scope.start,
  });
}

function readArgs(fields: EntryFields, { key, value }: Field): string[] {
  // Spring takes any list as text with commas.
  const items = fields.around.type && typeof value === 'string' ? value.split(',').map((arg) => arg.trim()) : value;
  const args = fields.values.list({ key, value: items });
  const { variables } = fields.values;
  return variables && fields.around.host?.hasHomeInArgs ? args.map((arg) => variables.withHome(arg)) : args;
}

/** Codex takes a name, or `{ name, source }`. */
function variableNames(fields: EntryFields, { key, value }: Field): string[] {
  if (!Array.isArray(value)) return fields.values.list({ key, value });
  const local = value.filter((item) => valueAt(item, ['source']) !== 'remote');
  if (local.length < value.length) fields.values.warn(key, 'names a variable of a remote machine, which is left out');
  return fields.values.list({ key, value: local.map((item) => valueAt(item, ['name']) ?? item) });
}

/** A file that may not read the variables of this process may not hand them to its server either. */
function readInheritEnv(fields: EntryFields, field: Field): true | undefined {
  const { values } = fields;
  if (!values.flag(field)) return undefined;
  if (!values.isFromFile || values.variables?.mayInheritEnv) return true;
  throw new FieldFault(field.key, 'is not allowed, since this config may not read the environment of the process');
}

/** Cursor takes a whole command line for `command`. A path with spaces is told from one by its first word. */
function commandLine(fields: EntryFields, field: Field): string[] {
  const { key, value } = field;
  const splits = fields.around.host?.splitsCommand;
  if (
    typeof value !== 'string' ||
    !(/^\s*([\w.-]+\s+\S|"[^"]+"(\s|$))/.test(value) || (splits && /^\S+ +-/.test(value)))
  )
    return fields.values.oneOrMore(field);
  if (!splits)
    fields.values.warn(key, 'has spaces and no "args", so it was assumed to be a command line and split into words');
  const words = value.match(/(?:"[^"]*"|'[^']*'|\$\{[^}]*\}|\S)+/g) ?? [];
  return words.map((word) => fields.values.text({ key, value: word.replace(/"([^"]*)"|'([^']*)'/g, '$1$2') }));
}

/** The arguments that a shell among the words before them will run, as in `sh -c SCRIPT`. */
export function scriptsIn(words: unknown[]): unknown[] {
  const texts = words.map((word) => (typeof word === 'string' ? word : ''));
  const shell = texts.findIndex((word) => /(^|[\\/])((ba|z|da|k|fi|a|pw)?sh|powershell)(\.exe)?$/.test(word));
  return shell < 0
    ? []
    : words.filter((_, index) => index > shell && /^-([a-z]*c|command)$/i.test(texts[index - 1] ?? ''));
}
