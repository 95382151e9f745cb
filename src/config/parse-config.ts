import { checkOptions, FLAG, OBJECT, oneOf, TEXT, type Rules } from '../protocol/check-options.js';
import { configError } from '../protocol/errors.js';
import type { JsonObject } from '../support/objects.js';
import { formatOfFile, readDocument } from './document.js';
import { EntryFields, type Surroundings } from './entry-fields.js';
import { remember } from './expanded-values.js';
import { FieldFault } from './fields.js';
import { foldersOf } from './hosts/folders.js';
import type { Host } from './hosts/host.js';
import { bothOf, limitsIn } from './hosts/limits.js';
import { hostOfEntry } from './hosts/recognize.js';
import { HOSTS } from './hosts/table.js';
import { Layout } from './layout.js';
import { machine } from './machine.js';
import { markOrigin, type Source } from './origin.js';
import { readDisabled, readEntry } from './read-entry.js';
import { remarkOn, remarkOnFile } from './remarks.js';
import { restrictionAround, restrictionIn } from './restrictions.js';
import { entriesOf, type Section } from './sections.js';
import { isTable, mapLeaves, tableOf, valueAt } from './tree.js';
import type { ConfigOptions, ConfigProblem, McpConfig, ServerEntry } from './types.js';
import type { Scope } from './unexpanded.js';
import { ValueReader } from './value-reader.js';
import { NO_VARIABLES, Variables } from './variables.js';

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
  const problems: ConfigProblem[] = [];
  const warn = (message: string) => void problems.push({ level: 'warning', message: `${label}: ${message}` });
  const document = readDocument(text, label, options.format ?? formatOfFile(options.file), warn);
  const layout = explainingFaults(label, () => new Layout(document, options, warn));
  const path = options.file ? realPathOf(options.file) : undefined;
  const source: Source = { document, layout, options, path, entries: new Map() };
  remarkOnFile(layout, warn);

  const { tree } = layout;
  const limitsOf = limitsIn(tree, layout.scopes(tree), layout.host, path);
  const restrictionOfAll = restrictionAround(layout);
  const servers = new Map<string, ServerEntry>();
  for (const section of layout.sections(tree)) {
    const around = layout.surroundings(section);
    const scope = scopeOf(layout, around.host, options, section);
    for (const [server, raw] of entriesOf(section)) {
      if (servers.has(server)) {
        warn(`the server "${server}" is listed in two places; the first is used.`);
        continue;
      }
      const report = reporter(label, server, problems);
      const warnOf = (field: string, message: string) => void report('warning', field, message);
      const variables = new Variables(scope, warnOf);
      const values = new ValueReader(warnOf, options.expand === false ? undefined : variables, true);
      const fail = (fault: FieldFault) => report('error', fault.field, fault.message);
      const restriction = restrictionIn(tableOf(raw), around.host) ?? restrictionOfAll;
      const own = restriction ? failed(fail(restriction), raw, values, around) : readOrFail(raw, values, around, fail);
      const outside = limitsOf(server, warnOf);
      const { disabled, ...lists } = bothOf(own, outside);
      const entry = mapLeaves({ ...own, disabled, ...(!own.error && lists) });
      if (isTable(raw) && !restriction) remarkOn(raw, own, around.host, warnOf);
      const origin = { name: server, path, raw, around, variables, outside, restriction, entry: mapLeaves(entry) };
      markOrigin(entry, { source, entry: origin });
      remember(entry, variables);
      source.entries.set(server, origin);
      servers.set(server, entry);
    }
  }
  const config = { mcpServers: Object.fromEntries(servers), problems };
  markOrigin(config, { source });
  return { config, source };
}

/** For a file that is not there, its absolute path. */
export function realPathOf(file: string): string {
  try {
    return machine.realPath(file);
  } catch {
    return machine.resolve(file);
  }
}

export function describeFault(server: string, field: string, message: string): string {
  return `server "${server}"${field && `: "${field}"`} ${message}.`;
}

/** Gives what lists a problem of this server, once, and returns its message. */
function reporter(label: string, server: string, problems: ConfigProblem[]) {
  const told = new Set<string>();
  return (level: ConfigProblem['level'], field: string, what: string): string => {
    const message = `${label}: ${describeFault(server, field, what)}`;
    if (!told.has(message)) problems.push({ level, message, server, ...(field && { field }) });
    told.add(message);
    return message;
  };
}

export function readOrFail(
  raw: unknown,
  values: ValueReader,
  around: Surroundings,
  explain: (fault: FieldFault) => string,
): ServerEntry {
  try {
    return readEntry(raw, values, around);
  } catch (fault) {
    if (!(fault instanceof FieldFault)) throw fault;
    return mapLeaves({ ...failed(explain(fault), raw, values, around), ...fault.details });
  }
}

/** An entry that is switched off stays so, whatever else is wrong with it. */
function failed(error: string, raw: unknown, values: ValueReader, around: Surroundings): ServerEntry {
  try {
    return mapLeaves({ error, disabled: readDisabled(new EntryFields(tableOf(raw), values, around)) });
  } catch {
    return { error };
  }
}

function explainingFaults<T>(label: string, work: () => T): T {
  try {
    return work();
  } catch (fault) {
    if (!(fault instanceof FieldFault)) throw fault;
    throw configError(`${label}: "${fault.field}" ${fault.message}.`);
  }
}

export function scopeOf(layout: Layout, host: Host | undefined, options: ConfigOptions, section?: Section): Scope {
  const named = host === layout.named ? host : undefined;
  const declared = [layout.tree, (section ?? layout.sections(layout.tree)[0])?.place?.table].flatMap(
    (table) => valueAt(table, ['inputs']) ?? [],
  );
  const defaults = declared.filter(
    (input): input is JsonObject => isTable(input) && typeof input.id === 'string' && typeof input.default === 'string',
  );
  const isGeminis = ([, raw]: [string, unknown]) => hostOfEntry(tableOf(raw)) === HOSTS.gemini;
  return {
    ...foldersOf(options, named),
    env: options.env ?? NO_VARIABLES,
    // A text from nowhere, with variables of its own or none, may be a stranger's.
    readsFiles: options.env === machine.env() || Boolean(options.env && options.file),
    inputs: { ...Object.fromEntries(defaults.map((input) => [input.id, input.default])), ...options.inputs },
    declared: declared.map((input) => valueAt(input, ['id'])),
    host,
    isNamed: named !== undefined,
    hasBare: host ? host.forms.includes('$V') : section && entriesOf(section).some(isGeminis),
    properties: layout.properties,
  };
}
