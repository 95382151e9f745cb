import { isContainer, remembered, type JsonObject } from '../../support/objects.js';
import type { Transport } from '../hosts/host.js';
import { HOSTS, SPRING } from '../hosts/table.js';
import type { Layout } from '../layout.js';
import { entriesOf, lookUp, nameOf, SPRING_GROUPS, type Place, type Section } from '../sections.js';
import { append, isTable, mapLeaves, put, valueOf } from '../tree.js';

/** The lists of servers in a tree that is about to be saved. It finds each server's place, and writes them all at once. */
export class ServerLists {
  private readonly sections: Section[];
  private readonly holders = new Map<string, Section[]>();
  private readonly pending = new Map<Section, Map<string, unknown>>();

  constructor(
    private readonly tree: JsonObject,
    private readonly layout: Layout,
    private readonly file: string,
  ) {
    this.sections = layout.sections(tree);
    for (const section of this.sections) {
      for (const [name] of entriesOf(section)) append(this.holders, name, section);
    }
  }

  /** Where a server is or belongs. In a Spring file, one whose transport has changed leaves its old group. */
  sectionFor(name: string, transport: Transport | undefined, formerName = name): Section {
    const fits = ({ type }: Section) => !type || !transport || type === transport;
    const [holder] = this.holders.get(name) ?? this.holders.get(formerName) ?? [];
    if (holder && fits(holder)) return holder;
    if (holder) this.remove(name);
    return this.sections.find((section) => fits(section) && !this.isProjects(section)) ?? this.create(transport);
  }

  set(section: Section, name: string, raw: unknown): void {
    remembered(this.pending, section, () => new Map()).set(name, raw);
  }

  remove(name: string): void {
    const holders = this.holders.get(name) ?? [];
    const ofProject = holders.filter((section) => this.isProjects(section));
    for (const section of ofProject.length > 0 ? ofProject : holders) this.set(section, name, undefined);
  }

  write(): void {
    if (this.sections.length === 0 && this.layout.named !== HOSTS.spring) this.create(undefined);
    for (const [section, changes] of this.pending) {
      const { servers, place } = section;
      if (Array.isArray(servers)) section.servers = relisted(entriesOf(section), changes);
      else for (const [name, raw] of changes) put(servers, name, raw);
      // A key without a value, such as YAML's `mcpServers:`, has no table in the tree yet.
      if (place) put(place.table, place.key, section.servers);
    }
  }

  /** Claude Code's file has the servers of one project beside the user's own, which they hide. */
  private isProjects({ place }: Section): boolean {
    return place !== undefined && place.table === this.layout.scopes(this.tree).at(-2);
  }

  private create(transport: Transport = 'stdio'): Section {
    const { tree, layout } = this;
    const host = layout.host ?? (layout.format === 'toml' ? HOSTS.codex : undefined);
    for (const [key, value] of Object.entries(host?.required?.file ?? {})) tree[key] ??= mapLeaves(value);
    const type = host === HOSTS.spring ? transport : undefined;
    const nested = host?.nestedRoots?.find(([pattern]) => pattern.test(this.file))?.[1];
    const place = createPath(
      tree,
      type ? `${SPRING}.${SPRING_GROUPS[type]}.connections` : (nested ?? host?.root ?? 'mcpServers'),
    );
    const section = { servers: place.table[place.key] as Section['servers'], place, host, type };
    this.sections.push(section);
    return section;
  }
}

function createPath(tree: JsonObject, path: string): Place {
  const dot = path.lastIndexOf('.');
  const tableAt = ({ table, key }: Place) => table[key] as JsonObject;
  const place = lookUp(tree, path)[0] ?? {
    table: dot < 0 ? tree : tableAt(createPath(tree, path.slice(0, dot))),
    key: path.slice(dot + 1),
  };
  if (!isContainer(valueOf(place.table[place.key]))) place.table[place.key] = {};
  return place;
}

function relisted(entries: [string, unknown][], changes: Map<string, unknown>): unknown[] {
  const listed = new Set(entries.map(([name]) => name));
  const all = [...entries, ...[...changes].filter(([name]) => !listed.has(name))];
  const written = new Set<string>();
  return all.flatMap(([name, present]) => {
    const raw = changes.has(name) ? changes.get(name) : present;
    if (raw === undefined) return [];
    // Of two with one name, only the first was read.
    if (written.has(name)) return [present];
    written.add(name);
    return [changes.has(name) && isTable(raw) && nameOf(raw) !== name ? Object.assign({ name }, raw, { name }) : raw];
  });
}
