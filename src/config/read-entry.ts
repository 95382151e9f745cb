import { attempt, fieldsOf, isObject, mapValues } from '../support/objects.js';
import type { Entry, Field } from './entry.js';
import { FieldFault, unlessFault, type FieldName } from './fields.js';
import { bothOf, type Limits } from './hosts/rules.js';
import { HOSTS, type Host, type Transport } from './hosts/table.js';
import { hasPlaceholder } from './references.js';
import { namesClient } from './registered-client.js';
import { foldKey, isSet, mapLeaves, own, same, textOf } from './tree.js';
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

/** In ms. Under a key that the host ignores: with a known unit, and with a guessed one. Under its own: without a warning. */
const LEAST_TIME = { known: 1000, guessed: 10_000, plausible: 200 };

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
  if (entry.likelyHost === HOSTS.opencode && same(entry.raw, { enabled: false })) return { disabled: true };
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
    maxConcurrency: settled(entry.find('maxConcurrency'), (field) => field.count()),
  };
}

/** In a template, a switch or a number that a variable gives stands as its placeholder. */
function settled<T>(field: Field | undefined, read: (field: Field) => T): T | undefined {
  const text = typeof field?.value === 'string' && field.text();
  return hasPlaceholder(text) ? (text as T) : field && read(field);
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
  return switches.map((each) => settled(each, () => each.flag() === (foldKey(each.key) === 'disabled'))).find(Boolean);
}

function readTime(entry: Entry, name: FieldName): number | undefined {
  const host = entry.reading.scope?.host;
  const field = entry.find(name);
  // Under this library's own name, a time means the same in every file.
  if (!host || field?.key === name) return settled(field, (each) => timeOf(each, entry.likelyHost));
  return (
    settled(field, (each) => timeForHost(each, host, entry.isHosts(name, each.key))) ??
    settled(entry.defaults(name)[0], (each) => timeForHost(each, host, true))
  );
}

function readToolTimeouts(field: Field | undefined): Record<string, number> | undefined {
  if (!field) return undefined;
  const times = isObject(field.value) ? field.value : field.fail('must be an object of tool names and times');
  return mapValues(times, (time, tool) => settled(field.with(time, `.${tool}`), (each) => each.duration()) as number);
}

/** Milliseconds to a unit of the time under `key`; undefined where nothing settles it. */
export function unitOf(key: string, host: Host | undefined): number | undefined {
  if (foldKey(key) === 'timeout') return host?.timeout?.unit;
  return foldKey(key).endsWith('sec') ? 1000 : 1;
}

function guessedUnit(amount: number): number {
  return amount < 1000 ? 1000 : 1;
}

/** A time in ms, where the keys beside it point to a host at most. */
function timeOf(field: Field, likely?: Host): number {
  const amount = field.number();
  const unit = unitOf(field.key, amount > (likely?.timeout?.most ?? Infinity) ? undefined : likely);
  if (!unit && amount > 0) {
    const assumed = guessedUnit(amount) === 1 ? 'milliseconds' : 'seconds';
    field.warn(`is ${amount}, which was assumed to be ${assumed}; write "${amount}s" or "${amount}ms" to be sure`);
  }
  return field.duration(unit ?? guessedUnit(amount));
}

/** A time in the file of a known host, in ms. One that the host would pass over must not fail every call. */
function timeForHost(field: Field, host: Host, isHostsKey: boolean): number | undefined {
  function read(): number {
    const amount = field.number();
    if (!(amount > 0)) return field.duration();
    const unit = unitOf(field.key, host);
    const ms = field.duration(unit ?? guessedUnit(amount));
    if (!isHostsKey) {
      return ms < LEAST_TIME[unit ? 'known' : 'guessed']
        ? field.fail(`is very short and no key of ${host.name}`)
        : timeOf(field);
    }
    const { least = 0, most = Infinity } = (foldKey(field.key) === 'timeout' && host.timeout) || {};
    if (amount < least) field.fail(`is below ${least}, the least that ${host.name} takes`);
    if (ms < LEAST_TIME.plausible) field.warn(`is in milliseconds for ${host.name}, and very short`);
    if (amount <= most) return ms;
    field.warn(`is above ${most}, the most that ${host.name} takes, so that was used`);
    return field.with(most).duration(unit);
  }
  return unlessFault<number | undefined>(read, ({ message }) => field.warn(`${message}, so it was passed over`));
}
