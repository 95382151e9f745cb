import { fieldsOf, isObject, itemsOf, type JsonObject, mapValues, noop, valueAt } from '../support/objects.js';
import type { Warn } from './fields.js';
import type { ConfigDocument } from './formats/document.js';
import { bothOf, geminiRules, isSwitchedOff, type Limits } from './hosts/rules.js';
import { activeDocuments, isSpring, layered, propertiesOf, relayer } from './hosts/spring.js';
import { type Host, hostOfEntry, HOSTS, SPRING, type Transport } from './hosts/table.js';
import { machine } from './machine.js';
import { looksLikeServer, type Section, sectionsAt, sectionsOf, springsRoot } from './sections.js';
import { isSet, lookUp, mapLeaves, placesOf, putAt, textOf, textsAt } from './tree.js';
import type { ConfigOptions } from './types.js';

const HOST_FOLDER =
  /[\\/]\.(vscode|cursor|gemini|zed|codex|roo|github|amazonq|kiro|continue|opencode|devcontainer)([\\/](settings|(cli-)?agents|mcpServers))?$/i;

const UNREAD_KINDS: Record<string, (tree: JsonObject) => unknown> = {
  'a config of Goose': (tree) =>
    Object.values(fieldsOf(tree.extensions)).some((it) => isObject(it) && (it.cmd ?? it.uri ?? it.type)),
  'a config of Amp': (tree) => tree['amp.mcpServers'],
  'an older config of Continue': (tree) => fieldsOf(tree.experimental).modelContextProtocolServers,
  "a catalog of Docker's": (tree) => isObject(tree.registry),
  "a server's entry for the MCP registry": (tree) => tree.name && Array.isArray(tree.packages ?? tree.remotes),
  'the manifest of an MCP bundle': (tree) => fieldsOf(tree.server).mcp_config,
  "a server's description for Smithery": (tree) => tree.startCommand,
  'an OpenAPI description': (tree) => tree.openapi,
};

/** A section, with all that its file says about the entries there. */
export type Scope = ReturnType<Layout['scopeOf']>;

/** A file as its host sees it: whose it is, the one tree that counts, and where the servers are in that tree. */
export class Layout {
  readonly tree: JsonObject;
  /** The host that the path or an option names, or that the settings leave no doubt of. */
  readonly named?: Host;
  readonly host?: Host;
  /** The tables that list servers and switch them off. Claude Code has one for each project, which goes first. */
  readonly tables: JsonObject[];
  readonly sections: Scope[];
  /** What the file is, if it lists no servers and is of a kind that is not read. */
  readonly unreadKind?: string;
  /** In a Spring file, the documents that make up the tree. */
  private readonly layers?: JsonObject[];
  private readonly env: ConfigOptions['env'];
  /** With `/`, also at its start, and in lower case, since Windows and macOS take any. */
  private readonly path: string;

  constructor(
    readonly document: ConfigDocument,
    readonly options: ConfigOptions,
    warn: (message: string) => void,
  ) {
    const { trees, format } = document;
    const { file, dialect, workspaceFolder } = options;
    this.env = options.expand === false ? {} : options.env;
    this.path = file ? `/${machine.resolve(file).replaceAll('\\', '/').toLowerCase()}` : '';
    this.named = dialect ? HOSTS[dialect] : Object.values(HOSTS).find(({ path }) => path.test(this.path));
    if (trees.some(isSpring)) this.named ??= HOSTS.spring;

    if (this.named === HOSTS.spring) this.layers = activeDocuments(trees, this.env, warn);
    const listing =
      this.layers || trees.length === 1 ? [] : trees.filter((tree) => sectionsOf(tree, format, false)[0]?.place);
    if (listing.length > 1) warn('several YAML documents list servers; only the first is read.');
    const tree = this.layers ? layered(this.layers) : (listing[0] ?? trees.find(isSet) ?? (trees[0] as JsonObject));
    this.tree = tree;

    if (!this.named && sectionsOf(tree, format, true).length === 0) {
      this.unreadKind = Object.entries(UNREAD_KINDS).find(([, isIt]) => isIt(tree))?.[0];
    }
    const project =
      workspaceFolder && valueAt(tree, ['projects', machine.resolve(workspaceFolder).replaceAll('\\', '/')]);
    this.tables = [project, tree].filter(isObject);
    const sections = this.tables.flatMap((table) =>
      sectionsOf(table, format, table !== tree || Boolean(this.layers ?? this.unreadKind)),
    );
    this.host = this.named ?? sections.find(({ host }) => host)?.host ?? hostOfSettings(tree);
    this.sections = sections.map((section) => this.scopeOf(section));
  }

  /** Whether the top level was taken for a list of servers, though it has other things too. */
  get isDoubtful(): boolean {
    return this.sections[0]?.servers === this.tree && !Object.values(this.tree).every(looksLikeServer);
  }

  /** Whether a section has the servers of one of Claude Code's projects, which hide the user's own. */
  isProjects({ place }: Section): boolean {
    return place !== undefined && place.table === this.tables.at(-2);
  }

  /** Gives the reader of all that the tree now says of a server outside its entry. */
  limits(): (server: string, warn?: Warn) => Limits {
    const rules = this.host?.rules?.read(this.tree, this.path);
    return (server, warn = noop) =>
      bothOf({ disabled: this.tables.some((table) => isSwitchedOff(table, server)) }, rules?.(server, warn) ?? {});
  }

  scopeOf(section: Section) {
    const { tree, named, options } = this;
    const { type, place, entries } = section;
    // A root key of another host's outweighs the path, but not an option.
    const host = options.dialect ? named : (section.host ?? named ?? (this.host?.root ? undefined : this.host));
    const inputs = [tree, place?.table].flatMap((table) => itemsOf(table?.inputs)).map(fieldsOf);
    const defaults = mapValues((type ? HOSTS.spring : host)?.defaults ?? {}, (path) => lookUp(tree, String(path)));
    if (type) defaults.enabled = this.env?.SPRING_AI_MCP_CLIENT_ENABLED ?? defaults.enabled;
    return {
      ...section,
      ...this.foldersFor(host === named ? host : undefined),
      options,
      host,
      /** The host that will read the file. Any TOML gets Codex's keys, though it may be for this library alone. */
      reader: host?.isLiteral && host !== named ? undefined : host,
      isLiteral: host?.isLiteral && host === named,
      /** Whether `$V` is a variable anywhere in a text. */
      hasBare: host
        ? host.forms.includes('$V')
        : entries.some(([, raw]) => hostOfEntry(fieldsOf(raw)) === HOSTS.gemini),
      /** opencode's group `mcp.servers` has another than the rest of its file. */
      switchKey: host === HOSTS.opencode && place?.key.endsWith('servers') ? 'disabled' : undefined,
      /** Settings for all of the file's servers, under the keys of an entry. */
      defaults,
      /** The inputs that the file declares, each with its default if any declaration has one. */
      inputs: new Map([
        ...inputs.map(({ id }) => [textOf(id), undefined] as const),
        ...inputs.flatMap(({ id, default: text }) =>
          typeof text === 'string' ? [[textOf(id), textOf(text)] as const] : [],
        ),
      ]),
      /** Spring's, by folded name. */
      properties: this.layers && propertiesOf(this.layers),
    };
  }

  /**
   * The `folder` of the file, its `workspace`, the `plugin` that it would be part of, and the `start` of a server
   * without `cwd`, if the host has a rule for that.
   */
  private foldersFor(host: Host | undefined): { folder: string; workspace: string; plugin?: string; start?: string } {
    const { file, workspaceFolder } = this.options;
    const folder = file ? machine.resolve(file, '..') : machine.resolve();
    const above = HOST_FOLDER.test(folder) ? folder.replace(HOST_FOLDER, '') || machine.separator : undefined;
    const workspace = workspaceFolder ?? above ?? folder;
    if (!host?.startsIn)
      return { folder, workspace, plugin: file && !above ? folder.replace(/[\\/]\.claude-plugin$/, '') : undefined };
    if (host.startsIn === 'folder of the file') return { folder, workspace: folder, start: file && folder };

    const isAt = (place: string) => this.path.endsWith(`/${place.replace(/^[A-Z]+\//, '').toLowerCase()}`);
    const isUsers = above === machine.home() || host.user.some(isAt);
    if (isUsers && host.startsIn === 'workspace or home') return { folder, workspace, start: machine.home() };
    const isProjects = !isUsers && (above ?? host.project?.some(isAt));
    return { folder, workspace, start: isProjects || workspaceFolder ? workspace : undefined };
  }

  /** Warns of servers that the file has, or may have, and that were not read. */
  remark(warn: (message: string) => void): void {
    const { tree, unreadKind } = this;
    const imports = placesOf(tree, ...(this.host?.imports ?? [])).filter(({ value }) => isSet(value));
    for (const { key } of imports)
      warn(`"${key}" may bring in servers from other files, which were not read; load those too.`);
    if (
      this.tables.length === 1 &&
      Object.values(fieldsOf(tree.projects)).some((project) => isSet(fieldsOf(project).mcpServers))
    ) {
      warn('"projects" has servers for single folders, which were not read; the option workspaceFolder chooses one.');
    }
    if (unreadKind) warn(`this is ${unreadKind}, a format that is not read.`);
    else if (this.sections.length + imports.length === 0 && isSet(tree)) {
      warn(`no servers were found under mcpServers, servers, context_servers, mcp, mcp_servers or ${SPRING}.`);
    } else if (this.isDoubtful)
      warn('no key such as "mcpServers" was found, so the top level was assumed to list servers.');
  }

  /** Adds the section that the host would look for. */
  addSection(transport: Transport = 'stdio'): Scope {
    const host = this.host ?? (this.document.format === 'toml' ? HOSTS.codex : undefined);
    for (const [key, value] of Object.entries(host?.required?.file ?? {})) this.tree[key] ??= mapLeaves(value);
    const type = this.layers && transport;
    const nested = host?.nestedRoots?.find(([pattern]) => pattern.test(this.path))?.[1];
    const root = type ? springsRoot(type) : (nested ?? host?.root ?? 'mcpServers');
    if (placesOf(this.tree, root).length === 0) putAt(this.tree, root.split('.'), {});
    const section = this.scopeOf(sectionsAt(this.tree, root, host, type)[0] as Section);
    this.sections.push(section);
    return section;
  }

  /** The text of the file, once `change` has changed `tree` in place. */
  textAfter(change: () => void): string {
    return this.document.textAfter(() => {
      change();
      if (this.layers) relayer(this.layers, this.tree);
      else if (this.sections.length === 0) this.addSection();
    });
  }
}

/** The host that the rest of a file with `mcpServers` points to. */
function hostOfSettings(tree: JsonObject): Host | undefined {
  const schema = textOf(tree.$schema);
  if (schema.includes('mcporter') || Array.isArray(tree.imports)) return HOSTS.mcporter;
  if (tree.schema === 'v1' && Array.isArray(tree.mcpServers)) return HOSTS.continue;
  const isAgent = textsAt(tree, 'tools')?.some((tool) => /^(@|fs_read$)/.test(tool));
  if (isAgent || schema.includes('amazon-q') || 'useLegacyMcpJson' in tree) return HOSTS.amazonq;
  return schema.includes('gemini') || geminiRules.keys.some((path) => textsAt(tree, path)) ? HOSTS.gemini : undefined;
}
