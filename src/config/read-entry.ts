import { attempt, fieldsOf, isObject, isSameJson } from '../support/objects.js';
import type { Entry, Field } from './entry.js';
import { FieldFault, unlessFault } from './fields.js';
import { bothOf, type Limits } from './hosts/rules.js';
import { HOSTS, type Transport } from './hosts/table.js';
import { hasPlaceholder } from './references.js';
import { namesClient } from './registered-client.js';
import { readTime, readToolTimeouts } from './times.js';
import { foldKey, isSet, mapLeaves, own, textOf } from './tree.js';
import type { ServerEntry, Template } from './types.js';

/** `remote` leaves the transport to be detected. */
const TYPES: Record<string, Transport | 'remote'> = {
  stdio: 'stdio',
  local: 'stdio',
  http: 'http',
  streamablehttp: 'http',
  streamable: 'http',
  httpstream: 'http',
  sse: 'sse',
  remote: 'remote',
  url: 'remote',
};

/** What `read` makes of an entry, or else its `error`. One that is switched off stays so, whatever else is wrong with it. */
export function readOrFail(entry: Entry, explain: (fault: FieldFault) => string, read = readEntry): Template {
  const failed = (fault: FieldFault) => ({
    error: explain(fault),
    ...fault.details,
    disabled: attempt(() => readDisabled(entry)),
  });
  return mapLeaves(unlessFault(() => read(entry), failed));
}

/** The fields of an entry in any dialect. Throws a `FieldFault`. */
export function readEntry(entry: Entry): Template {
  if (!isObject(entry.original)) throw new FieldFault('', 'must be an object with "command" or "url"');
  // opencode's way to switch off a server of another file.
  if (entry.likelyHost === HOSTS.opencode && isSameJson(entry.raw, { enabled: false })) return { disabled: true };
  return { ...readConnection(entry), ...readSettings(entry) };
}

function readConnection(entry: Entry): Template {
  const { scope, references } = entry.reading;
  const why = scope ? 'names a variable or a file, and none is read' : 'works only through loadConfig or parseConfig';
  if (!references)
    for (const name of ['envFile', 'envVars', 'envHeaders', 'bearerVariable'] as const) entry.find(name)?.fail(why);

  const typeField = entry.find('type');
  const type = typeField
    ? (own(TYPES, foldKey(typeField.text())) ?? typeField.fail('must be "stdio", "http" or "sse"'))
    : scope?.type;
  const command = entry.find('command');
  const url = entry.find('url') ?? entry.find('endpoint');
  if (!type && command) url?.fail('stands beside "command": remove one, or set "type"');
  if (command && (type ?? 'stdio') === 'stdio') return readLocal(entry, command);
  if (url && type !== 'stdio') return readRemote(entry, url, type === 'remote' ? undefined : type);

  if (type) throw new FieldFault(type === 'stdio' ? 'command' : 'url', 'is missing, though the type needs it');
  if (entry.raw.uses) throw new FieldFault('uses', "names one of Continue's blocks, which is not read");
  if (entry.raw.settings) throw new FieldFault('settings', "is for one of Zed's extensions, which only Zed can start");
  throw new FieldFault('command', 'is missing, and so is "url"');
}

function readLocal(entry: Entry, commandField: Field): Template {
  const { scope, references } = entry.reading;
  const [envFileField, envField, argsField] = [entry.find('envFile'), entry.find('env'), entry.find('args')];
  const envFile = envFileField?.oneOrMore();
  const fileEnv = envFile?.map((path) => references?.readEnvFile(path)) ?? [];
  const env = envField?.table();
  references?.noteServer(envField?.value, [commandField.value, argsField?.value].flat());

  const splits = scope?.host?.splitsCommand;
  const mayBeLine = scope && (!argsField || (splits && !isSet(argsField.value)));
  const [command = '', ...args] = (mayBeLine && wordsOf(commandField, splits)) || commandField.oneOrMore();
  if (!command.trim()) commandField.fail('is empty');
  if (argsField) {
    // Spring takes any list as text with commas.
    const { value } = argsField;
    args.push(
      ...argsField.with(scope?.type && typeof value === 'string' ? value.trim().split(/\s*,\s*/) : value).list(),
    );
  }
  const passed = variableNames(entry.find('envVars')).map((name) => ({ [name]: references?.optional(name) }));
  return {
    command: references ? command.trim() : command,
    args: argsField || args.length > 0 ? args : undefined,
    env: merged(...fileEnv, ...passed, env),
    envFile,
    inheritEnv: entry.find('inheritEnv')?.flag() || undefined,
    cwd: entry.find('cwd')?.text() || undefined,
  };
}

/** Cursor takes a whole command line for `command`. A path with spaces is told from one by its first word. */
function wordsOf(command: Field, isHostsWay?: boolean): string[] | undefined {
  const line = textOf(command.value);
  if (!/^\s*([\w.-]+\s+\S|"[^"]+"(\s|$))/.test(line) && !(isHostsWay && /^\S+ +-/.test(line))) return undefined;
  if (!isHostsWay)
    command.warn('has spaces and no "args", so it was assumed to be a command line and split into words');
  const words = line.match(/(?:"[^"]*"|'[^']*'|\$\{[^}]*\}|\S)+/g);
  return words?.map((word) => command.with(word.replace(/"([^"]*)"|'([^']*)'/g, '$1$2')).text());
}

/** Codex takes a name, or `{ name, source }`. */
function variableNames(field: Field | undefined): string[] {
  if (!Array.isArray(field?.value)) return field?.list() ?? [];
  const local = field.value.filter((item) => item?.source !== 'remote');
  if (local.length < field.value.length) field.warn('names a variable of a remote machine, which is left out');
  return field.with(local.map((item) => item?.name ?? item)).list();
}

function readRemote(entry: Entry, urlField: Field, type: Transport | undefined): Template {
  const isSprings = entry.reading.scope?.type;
  const base = urlField.text().trim();
  if (isSprings && /\/\/[^/]+\/[^?]/.test(base)) {
    urlField.warn("has a path, which is kept here; Spring's default client puts the endpoint in its place");
  }
  const usual = !isSprings || /\/(sse|mcp)\/?(\?|$)/.test(base) ? '' : type === 'sse' ? '/sse' : '/mcp';
  const path = entry.find('url') && (entry.find('endpoint')?.text().trim() ?? usual);
  const url =
    !path || /^https?:\/\//i.test(path) ? path || base : `${base.replace(/\/$/, '')}/${path.replace(/^\//, '')}`;
  // A page may name a server relative to itself.
  const isHttp = /^https?:/.test(attempt(() => new URL(url, globalThis.location?.href).href) ?? '');
  if (!isHttp && !hasPlaceholder(url)) urlField.fail('must be a URL that starts with http:// or https://');
  return {
    url,
    type: type ?? (foldKey(urlField.key) === 'httpurl' ? 'http' : undefined),
    headers: readHeaders(entry),
    oauth: readOAuth(entry),
  };
}

/** It stays in its host's words, and among the keys that a save does not convert. */
function readOAuth({ unread }: Entry): Template['oauth'] {
  const field = unread.find(namesClient);
  return (
    field && mapLeaves(fieldsOf(field.value), (leaf) => (typeof leaf === 'string' ? field.with(leaf).text() : leaf))
  );
}

function readHeaders(entry: Entry): Record<string, string> | undefined {
  const { references, warn } = entry.reading;
  const named = Object.entries(entry.find('envHeaders')?.table() ?? {}).map(([header, name]) => {
    const value = name && references?.optional(name);
    if (name && value === undefined) warn(`env_http_headers.${header}`, `${lacking(name)}, so the header is left out`);
    return { [header]: value };
  });
  const variable = entry.find('bearerVariable');
  const token = variable ? references?.optional(variable.text()) : entry.find('bearer')?.text();
  if (variable && !token) throw new FieldFault(variable.key, lacking(variable.text()), { reason: 'missing-variable' });
  // Continue's `requestOptions.headers` count beside the first table of another spelling.
  const tables = entry.all('headers').filter(({ key }, index) => index === 0 || key === 'headers');
  return merged(
    ...[...tables, ...entry.defaults('headers')].reverse().map((field) => field.table()),
    ...named,
    token ? { Authorization: token.replace(/^(Bearer )?/, 'Bearer ') } : {},
  );
}

/** A token that was pasted where its variable's name belongs must not be shown. */
function lacking(name: string): string {
  const isName = name.split('_').every((word) => /^([A-Z]*|[a-z]*)\d{0,3}[A-Z]?$/.test(word));
  return isName ? `needs the variable ${name}, which is not set` : 'must name a variable that is set';
}

/** A later table wins, and takes a name out with undefined. */
function merged(...tables: (Record<string, string | undefined> | undefined)[]): Record<string, string> | undefined {
  const all = mapLeaves(Object.fromEntries(tables.flatMap((table) => Object.entries(table ?? {}))));
  return isSet(all) ? (all as Record<string, string>) : undefined;
}

/** The fields that do not say how to reach the server. */
export function readSettings(entry: Entry): ServerEntry {
  // An entry may have a list under each spelling, and all of them hold.
  const limits = (['includeTools', 'excludeTools'] as const).flatMap((name) =>
    entry.all(name).map((field) => ({
      [name]: readTools(field, name === 'includeTools' && entry.reading.scope?.host === HOSTS.gemini),
    })),
  );
  return {
    ...limits.reduce<Limits>((all, more) => bothOf(more, all), { disabled: readDisabled(entry) }),
    requestTimeout: readTime(entry, 'requestTimeout'),
    toolTimeouts: readToolTimeouts(entry.find('toolTimeouts')),
    initializationTimeout: readTime(entry, 'initializationTimeout'),
    heartbeatInterval: readTime(entry, 'heartbeatInterval'),
    protocolVersion: entry.find('protocolVersion')?.text().trim(),
    maxConcurrency: entry.find('maxConcurrency')?.settled((field) => field.count()),
  };
}

/** To Gemini CLI, `run(ls)` allows `run`. */
function readTools(field: Field, hasArguments: boolean): string[] | undefined {
  if (/,|^\[/.test(textOf(field.value))) field.fail('must be a list');
  const tools = field.oneOrMore().map((tool) => (hasArguments ? tool.replace(/\(.*/s, '') : tool));
  // Copilot needs a list, and this is its way to set no limit.
  return field.key === 'tools' && tools.includes('*') ? undefined : tools;
}

function readDisabled(entry: Entry): boolean | undefined {
  const switches = [...entry.all('disabled'), ...entry.defaults('disabled')];
  return switches.map((each) => each.settled(() => each.flag() === (foldKey(each.key) === 'disabled'))).find(Boolean);
}
