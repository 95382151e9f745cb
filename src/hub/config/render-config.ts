import { McpError } from '../../protocol/errors.js';
import { isObject, type JsonObject } from '../../support/objects.js';
import { concealer } from './conceal.js';
import { dialectOfFile, DIALECTS } from './dialects.js';
import { formatOfFile, writeDocument } from './document.js';
import { host } from './host.js';
import { originsOf, type Source } from './origin.js';
import { describeFault, readSource, surroundingsOf } from './parse-config.js';
import { entriesOf, lookUp, sectionsOf, SPRING, SPRING_GROUPS, type Section } from './sections.js';
import { isPlain, isTable, Literal, mapLeaves, put, valueOf } from './tree.js';
import type { ConfigFormat, ConfigOptions, McpConfig, ServerEntry } from './types.js';
import { writeEntry } from './write-entry.js';

export type SavableConfig = Pick<McpConfig, 'mcpServers'> & Partial<McpConfig>;

/** The new text of `file`, which now holds `present`, and what to call once it is written. */
export function renderConfig(config: SavableConfig, file: string, present: string): { text: string; saved(): void } {
  if (!isObject(config?.mcpServers)) throw new McpError('config', 'A config to save needs an "mcpServers" object.');
  const entries = Object.entries(config.mcpServers).filter(([, entry]) => entry !== undefined);
  const origins = [config, ...entries.map(([, entry]) => entry)].flatMap(originsOf);
  const sources = [...new Set(origins.map(({ source }) => source))];
  const [source] = sources;
  const isSameFile = source?.options.file !== undefined && host.resolve(source.options.file) === host.resolve(file);

  const format =
    (isSameFile ? source.document.format : undefined) ??
    formatOfFile(file) ??
    (present.trim() ? undefined : source?.document.format);
  const inherited =
    source && source.document.format === format && !present.trim() && (isSameFile || !dialectOfFile(file));
  const start = inherited ? source.document.text.replaceAll('\n', source.document.eol) : present;
  const dialect = isSameFile || inherited ? (source.options.dialect ?? undefined) : undefined;
  const options: ConfigOptions = { ...source?.options, file, format, dialect };
  const target = readSource(start, options).source;
  const tree = mapLeaves(target.document.tree);
  const adopt = <T>(value: T) => mapLeaves(value, (leaf) => fitFor(target.document.format, leaf));

  for (const [name] of target.entries) {
    const isForeign = isSameFile && !source.known.has(name);
    if (!isForeign && !entries.some(([kept]) => kept === name))
      for (const section of sectionsOf(tree)) place(section, name, undefined);
  }
  const everyOrigin = [target, ...sources].flatMap((each) => [...each.entries.values()]);
  const env = { ...host.env(), ...options.env };
  for (const [name, entry] of entries) {
    const origin = originsOf(entry)[0]?.entry ?? source?.entries.get(name) ?? target.entries.get(name);
    assertSavable(name, entry, origin !== undefined, file);
    const section = sectionFor(tree, name, entry, options, target.document.format);
    const raw = writeEntry(entry, origin, surroundingsOf(section, options), concealer(name, origin, everyOrigin, env));
    const isOwn = origin && (inherited || isSameFile || origin === target.entries.get(name));
    place(section, name, isOwn && source?.document.format === format ? raw : adopt(raw));
  }

  const { mcpServers, problems, ...added } = config;
  const conceal = concealer(undefined, undefined, everyOrigin, env);
  const carried = source && !inherited && !isSameFile ? otherSettings(source) : [];
  for (const [key, value] of carried) if (!Object.hasOwn(tree, key)) put(tree, key, adopt(value));
  for (const [key, value] of Object.entries(added)) {
    put(
      tree,
      key,
      mapLeaves(value, (leaf) => (typeof leaf === 'string' ? conceal(leaf) : leaf)),
    );
  }
  if (sectionsOf(tree).length === 0) createRoot(tree, options, target.document.format);

  return {
    text: writeDocument(target.document, tree, file),
    saved: () => void (isSameFile && entries.forEach(([name]) => source.known.add(name))),
  };
}

function assertSavable(name: string, entry: ServerEntry, hasOrigin: boolean, file: string): void {
  const refuse = (field: string, message: string) =>
    new McpError('config', `${file} was not saved: ${describeFault(name, field, message)}`);
  if (entry?.error && !entry.command && !entry.url && !hasOrigin)
    throw refuse('', 'could not be read, and this copy does not have its text: mend it or leave it out');
  if (!isObject(entry) || (!entry.command && !entry.url && !entry.error))
    throw refuse('', 'has neither "command" nor "url"');
  for (const [field, value] of Object.entries(entry)) {
    if (!isData(value) && !(field === 'url' && value instanceof URL))
      throw refuse(field, 'is code, which a file cannot hold');
  }
}

function isData(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return typeof value !== 'function';
  return (Array.isArray(value) || isPlain(value)) && Object.values(value).every(isData);
}

/** A literal from another format, such as YAML's `007` or `True`, becomes text unless every format reads it alike. */
function fitFor(format: ConfigFormat, leaf: unknown): unknown {
  if (!(leaf instanceof Literal)) return leaf;
  if (leaf.value === null) return format === 'toml' ? undefined : null;
  return /^(true|false|-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?)$/.test(leaf.text) ? leaf : leaf.text;
}

/** The top-level keys of a source that list no servers. */
function otherSettings({ document: { tree } }: Source): [string, unknown][] {
  if (sectionsOf(tree)[0]?.servers === tree) return [];
  return Object.entries(tree).filter(([key, value]) => {
    const alone = { [key]: value };
    return (
      !sectionsOf({ mcpServers: {}, ...alone }).some(({ servers }) => servers === value) &&
      sectionsOf(alone).every(({ servers }) => servers === alone)
    );
  });
}

/** Where a server is or belongs. In a Spring file, one whose transport has changed is taken out of its old group. */
function sectionFor(
  tree: JsonObject,
  name: string,
  entry: ServerEntry,
  options: ConfigOptions,
  format: ConfigFormat,
): Section {
  const sections = sectionsOf(tree);
  const type = entry.command ? 'stdio' : entry.type === 'sse' ? 'sse' : 'http';
  const fits = (section: Section) => !section.type || section.type === type || entry.error !== undefined;
  const holder = sections.find((section) => entriesOf(section).some(([listed]) => listed === name));
  if (holder && !fits(holder)) place(holder, name, undefined);
  const found = [holder ?? [], sections].flat().find(fits);
  if (found && isAttached(tree, found)) return found;

  if (sections.some((section) => section.type)) createPath(tree, `${SPRING}.${SPRING_GROUPS[type]}.connections`);
  else createRoot(tree, options, format);
  return sectionsOf(tree).find((section) => fits(section) && isAttached(tree, section)) as Section;
}

/** A key with no value, such as YAML's `mcpServers:`, gives a section whose table is not in the tree. */
function isAttached(tree: unknown, section: Section): boolean {
  return tree === section.servers || (isTable(tree) && Object.values(tree).some((value) => isAttached(value, section)));
}

function createRoot(tree: JsonObject, { dialect, file }: ConfigOptions, format: ConfigFormat): void {
  const empty = Object.values(DIALECTS).find(({ root }) =>
    lookUp(tree, root).some(({ table, key }) => valueOf(table[key]) === null),
  );
  createPath(
    tree,
    (empty ?? DIALECTS[dialect ?? dialectOfFile(file) ?? (format === 'toml' ? 'codex' : 'claude')]).root,
  );
}

function createPath(tree: JsonObject, path: string): JsonObject {
  const [found] = lookUp(tree, path);
  if (found && isTable(found.table[found.key])) return found.table[found.key] as JsonObject;
  const dot = path.lastIndexOf('.');
  const parent = found?.table ?? (dot < 0 ? tree : createPath(tree, path.slice(0, dot)));
  const table = {};
  parent[found?.key ?? path.slice(dot + 1)] = table;
  return table;
}

function place(section: Section, name: string, raw: unknown): void {
  const { servers } = section;
  if (!Array.isArray(servers)) return put(servers, name, raw);
  const index = entriesOf(section).findIndex(([listed]) => listed === name);
  const isNamed = !isTable(raw) || entriesOf({ servers: [raw] })[0]?.[0] === name;
  const items = raw === undefined ? [] : [isNamed ? raw : { ...raw, name }];
  servers.splice(index < 0 ? servers.length : index, 1, ...items);
}
