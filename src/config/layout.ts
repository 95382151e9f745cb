import type { JsonObject } from '../support/objects.js';
import type { ConfigDocument } from './document.js';
import type { Surroundings } from './entry-fields.js';
import { nestedHeaders } from './entry-keys.js';
import type { Host } from './hosts/host.js';
import { hostOfFile, hostOfSettings, unreadKindOf } from './hosts/recognize.js';
import { activeDocuments, isSpring, propertiesOf, SpringLayers } from './hosts/spring.js';
import { HOSTS, SPRING } from './hosts/table.js';
import { machine } from './machine.js';
import { lookUp, sectionsOf, type Section } from './sections.js';
import { isTable, mapLeaves, valueAt } from './tree.js';
import type { ConfigFormat, ConfigOptions } from './types.js';

/** A file as its host sees it: whose it is, the one tree that counts, and where the servers are in such a tree. */
export class Layout {
  readonly tree: JsonObject;
  readonly format: ConfigFormat;
  /** The host that the path or an option names, or that the settings leave no doubt of. */
  readonly named: Host | undefined;
  readonly host: Host | undefined;
  /** Spring's, by folded name. */
  readonly properties?: Map<string, string>;
  /** What the file is, if it lists no servers and is of a kind that is not read. */
  readonly unreadKind?: string;
  /** In a Spring file, the documents that make up the tree. */
  private readonly active: JsonObject[] = [];
  private readonly trees: JsonObject[];
  private readonly env: Record<string, string | undefined>;

  constructor(
    { parts, format }: ConfigDocument,
    private readonly options: ConfigOptions,
    warn: (message: string) => void,
  ) {
    this.format = format;
    this.env = options.expand === false ? {} : (options.env ?? {});
    this.trees = parts.map(({ tree }) => tree);
    this.named = options.dialect
      ? HOSTS[options.dialect]
      : (hostOfFile(options.file && machine.resolve(options.file)) ??
        (this.trees.some(isSpring) ? HOSTS.spring : undefined));
    if (this.named === HOSTS.spring) {
      this.active = activeDocuments(this.trees, this.env, warn);
      this.tree = new SpringLayers(this.active).tree;
      this.properties = propertiesOf(this.active);
    } else {
      const listing = this.trees.filter((tree) => sectionsOf(tree, format, false).some(({ place }) => place));
      if (listing.length > 1) warn('several YAML documents list servers; only the first is read.');
      this.tree =
        listing[0] ?? this.trees.find((tree) => Object.keys(tree).length > 0) ?? (this.trees[0] as JsonObject);
    }
    if (!this.named && sectionsOf(this.tree, format, true).length === 0) this.unreadKind = unreadKindOf(this.tree);
    this.host = this.named ?? this.sections(this.tree).find(({ host }) => host)?.host ?? hostOfSettings(this.tree);
  }

  /** The tables that list servers and switch them off. Claude Code has one for each project, which goes first. */
  scopes(tree: JsonObject): JsonObject[] {
    const { workspaceFolder } = this.options;
    const project =
      workspaceFolder && valueAt(tree, ['projects', machine.resolve(workspaceFolder).replaceAll('\\', '/')]);
    return isTable(project) ? [project, tree] : [tree];
  }

  sections(tree: JsonObject): Section[] {
    const isApplication = (scope: JsonObject) => scope !== tree || this.named === HOSTS.spring || !!this.unreadKind;
    return this.scopes(tree).flatMap((scope) => sectionsOf(scope, this.format, isApplication(scope)));
  }

  surroundings({ host: ofPlace, type, place }: Section): Surroundings {
    const { tree } = this;
    // A root key of another host's outweighs the path, but not an option.
    const host = this.options.dialect
      ? this.named
      : (ofPlace ?? this.named ?? (this.host?.root === 'mcpServers' ? this.host : undefined));
    const at = (path: string) => lookUp(tree, path).map(({ table, key }) => table[key])[0];
    const defaults = {
      ...(type && {
        enabled: this.env.SPRING_AI_MCP_CLIENT_ENABLED ?? at(`${SPRING}.enabled`),
        'request-timeout': at(`${SPRING}.request-timeout`),
      }),
      timeout: host?.timeout?.forAll && at(host.timeout.forAll),
      requestOptions: nestedHeaders(tree, host) && tree.requestOptions,
    };
    const switchKey = host === HOSTS.opencode && place?.key.endsWith('servers') ? 'disabled' : undefined;
    return { host, type, switchKey, defaults: mapLeaves(defaults) };
  }

  /** The trees of the document's parts, once the tree that counts is `after`. */
  treesFor(after: JsonObject): JsonObject[] {
    if (this.named !== HOSTS.spring) return this.trees.map((tree) => (tree === this.tree ? after : tree));
    const copies = new Map(this.active.map((tree) => [tree, mapLeaves(tree)]));
    new SpringLayers([...copies.values()]).apply(after);
    return this.trees.map((tree) => copies.get(tree) ?? tree);
  }
}
