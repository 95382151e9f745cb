import { nearest } from '../support/nearest.js';
import type { JsonObject } from '../support/objects.js';
import { unreadKeys } from './entry-keys.js';
import { FieldFault, foldKey, type Field } from './fields.js';
import type { Host } from './hosts/host.js';
import type { Layout } from './layout.js';
import { lookUp } from './sections.js';
import { isSet, isTable, valueAt, valueOf } from './tree.js';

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

/** Claude Code's and Zed's. They are mostly about the host's own tools. */
const PERMISSIONS = ['permissions.deny', 'agent.tool_permissions'];
const deniesMcp = (json: string) => /"mcp(__|:)/.test(json) && json.includes('deny');

const NOT_FOLLOWED = 'is a restriction that is not followed here, so the server is not used';

/** The first key of an entry that restricts its server and is not read. */
export function restrictionIn(raw: JsonObject, host: Host | undefined): FieldFault | undefined {
  for (const { key, value } of unreadKeys(raw, host)) {
    const meant = nearest(key, [...TOOL_LISTS, ...SWITCHES]);
    const name = foldKey(meant ?? key);
    // VS Code's `sandbox` has the details, which count only with `sandboxEnabled`.
    const isHarmless = PREAPPROVES.test(name) || isAboutApproval(value) || (name === 'sandbox' && isTable(value));
    const isList = Array.isArray(value) && NAMES_TOOLS.test(name);
    if (isHarmless || !(meant || isList || RESTRICTS.test(name)) || !barsSomething({ key: name, value })) continue;
    return new FieldFault(key, `${NOT_FOLLOWED}. The keys for that are includeTools, excludeTools and disabled`);
  }
  return undefined;
}

/** The same for a setting that holds for all the servers of a file. */
export function restrictionAround({ tree, host }: Layout): FieldFault | undefined {
  const paths = [
    ...(host ? (host.unfollowed?.(tree) ?? []) : Object.keys(tree).filter((key) => nearest(key, TOOL_LISTS))),
    ...PERMISSIONS.filter((path) => deniesMcp(JSON.stringify([path, valueAt(tree, path.split('.'))]))),
  ];
  const valuesAt = (path: string) => lookUp(tree, path).map(({ table, key }) => table[key]);
  const unfollowed = paths.find((path) =>
    valuesAt(path).some((value) => barsSomething({ key: foldKey(nearest(path, TOOL_LISTS) ?? path), value })),
  );
  if (unfollowed) return new FieldFault(unfollowed, `in the file's settings ${NOT_FOLLOWED}`);
  const variable = host?.rules?.keys.find((path) => valuesAt(path).some(namesByVariable));
  return variable === undefined ? undefined : new FieldFault(variable, `has a variable, and so ${NOT_FOLLOWED}`);
}

function barsSomething({ key, value }: Field): boolean {
  if ((valueOf(value) ?? '') === '') return false;
  if (!LISTS_THE_ALLOWED.test(key)) return isSet(value) && value !== 'never';
  return valueOf(value) !== true && ![value].flat().includes('*');
}

/** As Codex's `tools.NAME.approval_mode`. Asking a person is the business of a host, and of a hub's `approve`. */
function isAboutApproval(value: unknown): boolean {
  return (
    isTable(value) &&
    Object.values(value).every((tool) => isTable(tool) && Object.keys(tool).join() === 'approval_mode')
  );
}

function namesByVariable(rules: unknown): boolean {
  const parts = isTable(rules) ? Object.entries(rules).flat() : [rules].flat();
  return parts.some((part) => typeof part === 'string' && /\$\{|\{(env|file):/.test(part));
}
