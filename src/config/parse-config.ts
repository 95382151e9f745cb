import { checkOptions, FLAG, OBJECT, oneOf, type Rules, TEXT } from '../protocol/check-options.js';
import { configError } from '../protocol/errors.js';
import { attempt, raise } from '../support/objects.js';
import { Entry } from './entry.js';
import { describeFault, FieldFault, unlessFault } from './fields.js';
import { ConfigDocument } from './formats/document.js';
import { bothOf } from './hosts/rules.js';
import { HOSTS } from './hosts/table.js';
import { Layout, type Scope } from './layout.js';
import { machine } from './machine.js';
import { markOrigin, remember, type Source } from './origin.js';
import { readEntry, readOrFail } from './read-entry.js';
import { remarkOn, restrictionAround, restrictionIn } from './restrictions.js';
import { mapLeaves, put } from './tree.js';
import type { ConfigOptions, ConfigProblem, McpConfig, ServerEntry } from './types.js';
import { Variables, withFullPaths } from './variables.js';

const CONFIG_RULES: Rules = {
  file: TEXT,
  format: oneOf('json', 'yaml', 'toml'),
  dialect: oneOf(...Object.keys(HOSTS)),
  expand: FLAG,
  env: OBJECT,
  inputs: OBJECT,
  workspaceFolder: TEXT,
};

/**
 * Reads a config in JSON, YAML or TOML, as its host does, with the variables in `options.env`. It throws only when the
 * text as a whole is unusable: a bad entry gets an `error`, and is listed in `problems`.
 */
export function parseConfig(text: string, options: ConfigOptions = {}): McpConfig {
  return readSource(text, options).config;
}

export function readSource(text: string, options: ConfigOptions): { config: McpConfig; source: Source } {
  if (typeof text !== 'string') throw configError('parseConfig takes the text of a config, as a string.');
  checkOptions(options, CONFIG_RULES);
  const label = options.file ?? 'The config';
  /** By message, since a field may be read more than once. */
  const problems = new Map<string, ConfigProblem>();
  function report(what: string, details?: Partial<ConfigProblem>): string {
    const message = `${label}: ${what}`;
    problems.set(message, { level: 'warning', message, ...details });
    return message;
  }
  const layout = unlessFault(
    () => new Layout(new ConfigDocument(text, label, options.format, report), options, report),
    ({ field, message }) => raise(configError(`${label}: "${field}" ${message}.`)),
  );
  layout.remark(report);
  const path = options.file && realPathOf(options.file);
  const source: Source = { layout, path, entries: new Map() };
  const mcpServers = {};
  const limitsOf = layout.limits();
  const restrictionOfAll = restrictionAround(layout);

  function readServer(name: string, raw: unknown, scope: Scope): ServerEntry {
    const warn = (field: string, what: string, level: ConfigProblem['level'] = 'warning') =>
      report(describeFault(name, field, what), { level, server: name, ...(field && { field }) });
    const variables = new Variables(scope, warn);
    const written = new Entry(raw, { scope, warn, references: options.expand === false ? undefined : variables });
    const restriction = restrictionIn(written) ?? restrictionOfAll;
    const explain = ({ field, message }: FieldFault) => warn(field, message, 'error');
    const own = readOrFail(written, explain, restriction ? () => raise(restriction) : readForStart);
    const outside = limitsOf(name, warn);
    const { disabled, ...lists } = bothOf(own, outside);
    const entry = mapLeaves({ ...own, disabled, ...(!own.error && lists) });
    if (!restriction) remarkOn(written);
    const refusal = !own.error && layout.named?.refuses?.(own, name);
    if (refusal) warn('', `is used here, but ${layout.named?.name} ${refusal}`);

    const origin = { name, path, scope, written, variables, outside, restriction, entry: mapLeaves(entry) };
    markOrigin(entry, { source, entry: origin });
    remember(entry, variables);
    source.entries.set(name, origin);
    return entry;
  }

  for (const section of layout.sections) {
    for (const [name, raw] of section.entries) {
      if (source.entries.has(name)) report(`the server "${name}" is listed in two places; the first is used.`);
      else put(mcpServers, name, readServer(name, raw, section));
    }
  }
  const config = { mcpServers, problems: [...problems.values()] };
  markOrigin(config, { source });
  return { config, source };
}

/** The entry as a server is started from it. */
function readForStart(written: Entry): ServerEntry {
  const { references } = written.reading;
  const { envFile, ...entry } = readEntry(written);
  // A file that may not read the variables of this process may not hand them to its server either.
  if (entry.inheritEnv && references?.scope.options.env !== machine.env()) {
    throw new FieldFault('inheritEnv', 'is not allowed, since this config may not read the environment of the process');
  }
  if (!references || !entry.command) return entry;
  return withFullPaths({ ...entry, cwd: entry.cwd ?? references.scope.start }, references.scope);
}

/** For a file that is not there, its absolute path. */
export function realPathOf(file: string): string {
  return attempt(() => machine.realPath(file)) ?? machine.resolve(file);
}
