// What an entry says that is not followed here, and what is followed here but not by its host.
import { nearest } from '../support/matching.js';
import { fieldsOf, isObject, isSameJson, type JsonObject } from '../support/objects.js';
import type { Entry, Field } from './entry.js';
import { FieldFault, KEYS } from './fields.js';
import type { Layout } from './layout.js';
import { namesClient } from './registered-client.js';
import { foldKey, hasValue, isSet, placesOf, textOf } from './tree.js';

const TOOL_LISTS = ['includeTools', 'excludeTools', 'enabledTools', 'disabledTools', 'allowedTools', 'blockedTools'];
const SWITCHES = ['disabled', 'enabled', 'active', 'isActive'];

const BARS = /allow|block|den(y|ied)|disable|enable|include|exclude|only|hid|omit|filter|forbid|permit|restrict/.source;
const ON_TOOLS = `^tools?(list)?$|(${BARS}).*tool|tool.*(${BARS}|override|config|permission)|(allow|block|deny|white|black)list`;
const RESTRICTS = new RegExp(
  `${ON_TOOLS}|^(readonly|sandbox|permission|requireapproval|filter$|approve$|policy$|pinnedtools)`,
);
/** Whatever else a list under such a key may be, it is too likely to limit the tools. */
const NAMES_TOOLS = new RegExp(`tool|^(${BARS})`);
/** These say what may run without asking, which bars nothing. */
export const PREAPPROVES = /^(always|auto|trust)/;
/** Under such a key an empty list bars everything. Under any other it bars nothing. */
const LISTS_THE_ALLOWED =
  /^(?!dis|read|sandbox).*(allow|enable|include|only|permit|white|select|available|active|core|^tools?(list)?$)/;
const CREDENTIAL = /token(?!s$|cache)|secret|passw|apikey|auth(?!or$|ors$)|credential|bearer|headershelper|envkeys/;

/** Claude Code's and Zed's. They are mostly about the host's own tools. */
const PERMISSIONS = ['permissions.deny', 'agent.tool_permissions'];
const DENIES_MCP_TOOL = /^(?=.*deny).*"mcp(__|:)/;
const NOT_FOLLOWED = 'is a restriction that is not followed here, so the server is not used';

/** Each host has these in some form, so its row does not list them. */
const UNIVERSAL = /^(command|args|type|endpoint)$/;
/** These say how this library talks to a server. A host that passes over them runs the same server and tools. */
export const TUNING = /Timeouts?$|^(heartbeatInterval|inheritEnv|protocolVersion|maxConcurrency)$/;

/** The first key of an entry that restricts its server and is not read. */
export function restrictionIn({ unread }: Entry): FieldFault | undefined {
  const found = unread.find(({ key, value }) => {
    const meant = nearest(key, [...TOOL_LISTS, ...SWITCHES]);
    const name = foldKey(meant ?? key);
    // VS Code's `sandbox` has the details, which count only with `sandboxEnabled`.
    if (PREAPPROVES.test(name) || (isObject(value) && (name === 'sandbox' || isAboutApproval(value)))) return false;
    return (
      (meant || RESTRICTS.test(name) || (Array.isArray(value) && NAMES_TOOLS.test(name))) && takesEffect(name, value)
    );
  });
  return (
    found && new FieldFault(found.key, `${NOT_FOLLOWED}. The keys for that are includeTools, excludeTools and disabled`)
  );
}

/** The same for a setting that holds for all the servers of a file. */
export function restrictionAround({ tree, host }: Layout): FieldFault | undefined {
  const has = (path: string, test: (value: unknown) => boolean) =>
    placesOf(tree, path).some(({ value }) => test(value));
  const paths = [
    ...(host ? (host.unfollowed?.(tree) ?? []) : Object.keys(tree).filter((key) => nearest(key, TOOL_LISTS))),
    ...PERMISSIONS.filter((path) => has(path, (value) => DENIES_MCP_TOOL.test(path + JSON.stringify(value)))),
  ];
  const unfollowed = paths.find((path) => has(path, (value) => takesEffect(nearest(path, TOOL_LISTS) ?? path, value)));
  if (unfollowed) return new FieldFault(unfollowed, `in the file's settings ${NOT_FOLLOWED}`);
  const variable = host?.rules?.keys.find((path) => has(path, namesByVariable));
  return variable ? new FieldFault(variable, `has a variable, and so ${NOT_FOLLOWED}`) : undefined;
}

/** False for `disabled: false`, `allowedTools: ['*']` and the like. */
function takesEffect(key: string, value: unknown): boolean {
  if (!LISTS_THE_ALLOWED.test(foldKey(key))) return isSet(value) && value !== 'never';
  return hasValue({ value }) && ![value].flat().some((item) => /^(true|\*)$/i.test(textOf(item)));
}

/** As Codex's `tools.NAME.approval_mode`. Asking a person is the business of a host, and of a hub's `approve`. */
function isAboutApproval(tools: JsonObject): boolean {
  return Object.values(tools).every((tool) => Object.keys(fieldsOf(tool)).join() === 'approval_mode');
}

function namesByVariable(rules: unknown): boolean {
  const parts = isObject(rules) ? Object.entries(rules).flat() : [rules].flat();
  return parts.some((part) => /\$\{|\{(env|file):/.test(textOf(part)));
}

export function looksLikeCredential({ key, value }: Field): boolean {
  return isSet(value) && CREDENTIAL.test(foldKey(key)) && !/(url|uri|scopes?|port|method)$/i.test(key);
}

/**
 * The fields that are followed here, and that the host would pass over or take otherwise. Those with the values of
 * `former` are left out: a save adds none, but leaves what the file says already.
 */
export function foreignIn(entry: Entry, former: JsonObject = {}): FieldFault[] {
  const host = entry.reading.scope?.reader;
  if (!host) return [];
  return [...entry.names]
    .filter((name) => !UNIVERSAL.test(name))
    .flatMap((name) =>
      entry.all(name).flatMap(({ key, value }) => {
        const isOurs = key === name && TUNING.test(name) && !host.isStrict;
        if (isOurs || !takesEffect(key, value) || isSameJson(value, former[key])) return [];
        if (!entry.isHosts(name, key)) return new FieldFault(key, `is no key of ${host.name}`);
        const isPattern = name.endsWith('Tools') && JSON.stringify(value).includes('*');
        return isPattern ? new FieldFault(name, `has a *, which is part of a name to ${host.name}`) : [];
      }),
    );
}

/** Warns of what an entry says that means one thing here and another to its writer or its host. */
export function remarkOn(entry: Entry): void {
  const { warn, scope } = entry.reading;
  for (const field of entry.unread.filter(({ key }) => key.length <= 100)) {
    const meant = nearest(field.key, Object.values(KEYS).flat());
    if (meant) field.warn(`is not read. It may be a slip for "${meant}"`);
    else if (looksLikeCredential(field) && !namesClient(field))
      field.warn('looks like a credential, but is not read; use headers, or the option auth');
  }
  for (const { field, message } of foreignIn(entry)) warn(field, `${message}, though it is followed here`);
  const tools = entry.all('includeTools').find(({ key, value }) => key === 'tools' && takesEffect(key, value));
  if (!scope?.host) tools?.warn('was assumed to list the only tools that may be used, as for Copilot');
}
